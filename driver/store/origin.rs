//! Names for records that are shown side by side.

use latfloor::record::{Record, UNKNOWN};
use std::collections::HashMap;
use std::path::Path;

/// Where a record came from. A record holds no host name, so its label or its file name is used.
#[derive(Clone, Default)]
pub struct RecordOrigin {
    label: Option<String>,
    stem: String,
    /// What the runs of one machine share. `None` if the boot is not known.
    machine: Option<String>,
}

impl RecordOrigin {
    pub fn of(path: &Path, record: &Record) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = Path::new(name.trim_end_matches(".gz")).file_stem();
        // Containers share their host's boot, and a label or a set-up says that the user means another machine.
        let host = &record.host;
        let run = record.run.clone().unwrap_or_default();
        let set_up = (
            (&record.label, &host.cpu, &host.kernel),
            (run.load, run.wrapper, run.wrapper_arguments),
            (
                &host.cpu_quota,
                &host.process.speculation,
                &host.process.seccomp,
            ),
        );
        Self {
            machine: (host.boot_id != UNKNOWN).then(|| format!("{} {set_up:?}", host.boot_id)),
            label: record
                .label
                .clone()
                .filter(|label| !label.trim().is_empty()),
            stem: stem.unwrap_or_default().to_string_lossy().into(),
        }
    }

    pub fn name(&self) -> String {
        self.label.clone().unwrap_or(self.stem.clone())
    }

    /// Puts what belongs to the runs of one boot together, under a name that no other machine has.
    pub fn by_machine<T>(runs: Vec<(Self, T)>) -> Vec<(String, Vec<T>)> {
        let numbered = |stem: &str| {
            stem.trim_end_matches(|c: char| c.is_ascii_digit())
                .to_owned()
        };
        let mut origins = Vec::<Self>::new();
        let mut machines = Vec::<Vec<T>>::new();
        let mut places = HashMap::new();
        for (origin, run) in runs {
            let place = match origin.machine.clone() {
                Some(machine) => *places.entry(machine).or_insert(origins.len()),
                None => origins.len(),
            };
            let Some(first) = origins.get_mut(place) else {
                origins.push(origin);
                machines.push(vec![run]);
                continue;
            };

            // The files web-1 and web-2 of one machine make it "web".
            let series = numbered(&first.stem);
            if series == numbered(&origin.stem) && series.len() > 1 && series.ends_with(['-', '_'])
            {
                first.stem = series[..series.len() - 1].into();
            }
            machines[place].push(run);
        }
        Self::names(&origins).into_iter().zip(machines).collect()
    }

    /// Gives each record a name that no other has. A folder's name may identify a user, so it is
    /// never part of one.
    pub fn names<'a>(origins: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        let origins: Vec<&Self> = origins.into_iter().collect();
        let mut names = Vec::from_iter(origins.iter().map(|origin| origin.name()));
        for position in repeated(&names) {
            let stem = &origins[position].stem;
            if *stem != names[position] {
                names[position] = format!("{stem} ({})", names[position]);
            }
        }
        for position in repeated(&names) {
            names[position] += &format!(" #{}", position + 1);
        }
        names
    }
}

/// The positions of the names that occur more than once.
fn repeated(names: &[String]) -> Vec<usize> {
    let mut uses = HashMap::<_, usize>::new();
    for name in names {
        *uses.entry(name).or_default() += 1;
    }
    Vec::from_iter((0..names.len()).filter(|position| uses[&names[*position]] > 1))
}

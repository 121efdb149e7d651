//! A campaign's folder: `campaign.json`, and a folder of records for each configuration. Those
//! files are the campaign's whole state, so it can go on after any interruption.

use crate::refusal::{Checked, cannot, newer_format};
use crate::store::read::{self, Unreadable};
use crate::store::{folders, save};
use latfloor::error::cause;
use latfloor::record::Record;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub const TERMS: &str = "campaign.json";
/// The version of that file's layout. A new key with a default needs no new version.
const FORMAT: u64 = 1;
/// The folder of the programs and the kernel that unattended boots run.
pub const SUITE: &str = "suite";

/// The arguments of `boots start`, as `campaign.json` keeps them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// The kernel parameters of the two sides, if these are not simply mitigations on and off.
    pub a: Option<String>,
    pub b: Option<String>,
    /// Whether to also turn off each active mitigation in turn.
    pub each: bool,
    /// How many boots each configuration gets.
    pub boots: u32,
    pub way: Way,
    /// The kernel's command line when the campaign began. Empty for a guest.
    pub began_with: String,
    /// The arguments of `latfloor run`, and the folder that it runs in.
    pub arguments: Vec<String>,
    pub working_folder: PathBuf,
    /// How long one boot's measuring may take.
    pub patience_s: u64,
    pub cancelled: bool,
}

/// How the campaign gets from one boot to the next.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    #[default]
    ByHand,
    Guest(Guest),
    Kexec(Kexec),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Guest {
    pub kernel: PathBuf,
    pub b_kernel: Option<PathBuf>,
    pub kvm: bool,
}

/// How the machine was booted before the campaign, so that it can be booted that way again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Kexec {
    pub kernel: PathBuf,
    pub initrd: Option<PathBuf>,
    pub command_line: String,
}

fn parse_terms(text: &str) -> Checked<Terms> {
    // The format comes first, because a later one may give the other keys another shape.
    let file: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    // Campaigns from before this key was added have format 1.
    match file.get("format").map_or(Some(1), Value::as_u64) {
        Some(1..=FORMAT) => {}
        Some(0) | None => return Err("its \"format\" is not a whole number above 0".into()),
        Some(newer) => return Err(newer_format(newer, FORMAT)),
    }

    let terms: Terms = serde_json::from_str(text).map_err(|error| error.to_string())?;
    if !(1..=1000).contains(&terms.boots) {
        return Err("it has an impossible number of boots".into());
    }
    Ok(terms)
}

/// The command for a campaign's folder, such as `latfloor boots step DIR`, fit to be pasted into a shell.
pub fn command(action: &str, folder: &Path) -> String {
    format!(
        "latfloor boots {action} {}",
        shell_words::quote(&folder.to_string_lossy())
    )
}

pub struct Folder {
    pub path: PathBuf,
    pub terms: Terms,
}

impl Folder {
    pub fn create(path: &Path, terms: Terms, mode: u32) -> Checked<Self> {
        let is_taken = || {
            format!(
                "{} holds a campaign already; go on with {}",
                path.display(),
                command("step", path)
            )
        };
        if path.join(TERMS).exists() {
            return Err(is_taken());
        }
        save::check_folder("boots start", path)?;

        let folder = Self {
            path: path.canonicalize().unwrap_or(path.into()),
            terms,
        };
        if path.join(SUITE).exists() || !folders::folders_in(path).is_empty() {
            return Err(format!(
                "{} holds records or a suite already; name a new folder",
                path.display()
            ));
        }

        // Of two starts at once, only one can make the file.
        match save::create(&folder.path.join(TERMS), &folder.terms_text()?, mode) {
            Ok(()) => Ok(folder),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(is_taken()),
            Err(error) => Err(cannot("write in", path)(error)),
        }
    }

    pub fn open(path: &Path) -> Checked<Self> {
        let file = path.join(TERMS);
        let text = fs::read_to_string(&file).map_err(|error| {
            format!(
                "there is no campaign in {}: {}",
                path.display(),
                cause(&error)
            )
        })?;
        let terms =
            parse_terms(&text).map_err(|why| format!("can't read {}: {why}", file.display()))?;
        Ok(Self {
            path: path.canonicalize().unwrap_or(path.into()),
            terms,
        })
    }

    fn write(&self, name: &str, text: &str) -> Checked {
        let path = self.path.join(name);
        save::replace(&path, text).map_err(cannot("write", &path))
    }

    fn terms_text(&self) -> Checked<String> {
        let mut file = serde_json::to_value(&self.terms)
            .map_err(|error| format!("can't save the campaign: {error}"))?;
        file["format"] = FORMAT.into();
        Ok(format!("{file:#}"))
    }

    pub fn save_terms(&self) -> Checked {
        self.write(TERMS, &self.terms_text()?)
    }

    /// Locks the folder until the result is dropped, so that two steps can't measure at once.
    pub fn lock(&self) -> Checked<File> {
        let folder = File::open(&self.path).map_err(|error| cause(&error))?;
        folder
            .try_lock()
            .map_err(|_| format!("another step is at work in {}", self.path.display()))?;
        Ok(folder)
    }

    /// Saves a boot's record in the folder of its configuration.
    pub fn file(&self, configuration: &str, record: &Record) -> Checked<PathBuf> {
        let folder = self.path.join(configuration);
        let number = folders::files_in(&folder).map_or(0, |files| {
            files.iter().filter(|file| file.is_file()).count()
        });
        let saved = save::create_under_new_name(
            &folder,
            &format!("boot-{}", number + 1),
            &record.to_json(),
        );
        saved.map_err(cannot("save the record in", &folder))
    }

    /// The records so far, by the name of their configuration. A crash or a full disk can leave an empty file, whose
    /// boot is then simply due again. A damaged record is an error, because leaving it out could change the result,
    /// but nothing may keep a cancelled campaign from saying how to get the mitigations back.
    pub fn records(&self, warns: bool) -> Checked<BTreeMap<String, Vec<Record>>> {
        let mut records = BTreeMap::<_, Vec<_>>::new();
        for (name, files) in folders::folders_in(&self.path) {
            for file in files {
                match read::file(&file) {
                    Ok(record) => records.entry(name.clone()).or_default().push(record),
                    Err(fault @ Unreadable::Damaged(_)) if !self.terms.cancelled => {
                        return Err(fault.explain(&file));
                    }
                    Err(fault) if warns => fault.warn_left_out(&file),
                    Err(_) => {}
                }
            }
        }
        Ok(records)
    }

    /// Why an unattended campaign last stopped early. It is kept in a file because nobody was
    /// watching the console.
    pub fn trouble(&self) -> Option<String> {
        fs::read_to_string(self.path.join("trouble"))
            .ok()
            .filter(|text| !text.is_empty())
            // People post reports, so the message must not reveal the folder's path.
            .map(|text| text.replace(&*self.path.to_string_lossy(), "DIR"))
    }

    pub fn note_trouble(&self, text: &str) -> Checked {
        self.write("trouble", text)
    }
}

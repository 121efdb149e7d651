//! `latfloor ab`.

use super::judging::{Judging, Naming};
use super::measuring::Measuring;
use crate::jobs::compare::compare_chosen;
use crate::jobs::compare::naming::{self, Traits};
use crate::measure::load::Load;
use crate::measure::own_cases::{OwnCases, files_named_by};
use crate::measure::request::{Configuration, Question};
use crate::measure::suite::{Suite, read_wrapper};
use crate::refusal::Checked;
use clap::Args;
use latfloor::system::exit::Exit;
use latfloor::term;
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// The first of two commands, to find which is faster
    #[arg(long, value_name = "CMD", requires = "b_command", conflicts_with_all = ["filters", "command", "call", "a_call"])]
    a_command: Option<String>,
    /// The second of the two commands
    #[arg(long, value_name = "CMD", requires = "a_command")]
    b_command: Option<String>,
    /// The first of two functions, to find which is faster
    #[arg(long, value_name = "LIBRARY:FUNCTION", requires = "b_call", conflicts_with_all = ["filters", "command", "call"])]
    a_call: Option<String>,
    /// The second of the two functions
    #[arg(long, value_name = "LIBRARY:FUNCTION", requires = "a_call")]
    b_call: Option<String>,
    /// A command to run side A's probes under
    #[arg(long, value_name = "CMD")]
    a_wrap: Option<String>,
    /// A command to run side B's probes under, such as 'unshare -r'
    #[arg(long, value_name = "CMD")]
    b_wrap: Option<String>,
    /// A folder with another build of the probes, for side A
    #[arg(long, value_name = "DIR")]
    a_dir: Option<PathBuf>,
    /// A folder with another build of the probes, for side B
    #[arg(long, value_name = "DIR")]
    b_dir: Option<PathBuf>,
    /// A background load for side A only
    #[arg(long, value_name = "KIND")]
    a_load: Option<Load>,
    /// A background load for side B only
    #[arg(long, value_name = "KIND")]
    b_load: Option<Load>,
    #[command(flatten)]
    names: Naming,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    judging: Judging,
}

impl Arguments {
    /// What was given for each side, apart from a command or function.
    fn traits(&self) -> [Traits<'_>; 2] {
        let sides = [
            (&self.a_wrap, &self.a_dir, self.a_load),
            (&self.b_wrap, &self.b_dir, self.b_load),
        ];
        sides.map(|(wrapper, folder, load)| Traits {
            own_case: None,
            wrapper: wrapper.as_deref().filter(|text| !text.trim().is_empty()),
            folder: folder.as_deref(),
            load: load.or(self.measuring.load),
        })
    }

    /// Each side's own command or function, if the question is which is faster.
    fn pair(&self) -> Checked<Option<[OwnCases; 2]>> {
        let given = &self.measuring.own_cases;
        let mut all = given.clone();
        all.command
            .extend(self.a_command.iter().chain(&self.b_command).cloned());
        all.call
            .extend(self.a_call.iter().chain(&self.b_call).cloned());

        let [a, b] = self.traits();
        if self.a_command.is_none() && self.a_call.is_none() {
            // With nothing to tell the sides apart, each of several would only be compared with itself.
            if a != b
                || given.command.len().max(given.call.len()) < 2
                || !self.measuring.filters.is_empty()
            {
                return Ok(None);
            }
            if given.command.len() + given.call.len() > 2 {
                return Err("ab compares two commands or two functions; for more, use latfloor run, which gives each one's ratio to the first".into());
            }
            term::note(
                "Comparing the two with each other: the first is side A, and the second side B.",
            );
        }
        Ok(Some([0, 1].map(|side| all.only(side))))
    }
}

pub fn execute(arguments: &Arguments) -> Checked<Exit> {
    let Arguments {
        measuring, judging, ..
    } = arguments;
    let pair = arguments.pair()?;
    let own_cases = match &pair {
        Some([a, b]) => [a, b],
        None => [&measuring.own_cases; 2],
    };
    let mut traits = arguments.traits();
    own_cases[0].check(traits.iter().any(|side| side.wrapper.is_some()))?;

    let mut request = measuring.request();
    let threshold = judging.threshold(pair.is_some());
    request.threshold_percent = Some(threshold);
    request.question = Question::AnyChange;
    if let Some([a, b]) = &pair {
        request.question = Question::WhichIsFaster;
        request.filters = a.probes().into_iter().map(String::from).collect();
        traits[0].own_case = Some(a);
        traits[1].own_case = Some(b);
    }

    let [names, typed_names] = [false, true].map(|is_typed| {
        let [a, b] = arguments.names.given();
        let [found_a, found_b] = naming::names(&traits, is_typed);
        [a.or(found_a), b.or(found_b)]
    });

    // Both wrappers are read first, so that neither runs if the other is refused.
    let mut wrappers = Vec::new();
    for (option, side) in ["--a-wrap", "--b-wrap"].into_iter().zip(&traits) {
        let read = side
            .wrapper
            .map(|text| read_wrapper(option, text, own_cases[0].shell));
        wrappers.push(read.transpose()?);
    }

    let mut sides = Vec::new();
    for (position, wrapper) in wrappers.into_iter().enumerate() {
        let side = &traits[position];
        request.inputs.extend(own_cases[position].inputs());
        request
            .inputs
            .extend(files_named_by(side.wrapper.unwrap_or_default()));
        sides.push(Configuration {
            title: names[position].clone(),
            suite: Suite::new(side.folder, wrapper)?,
            own_cases: own_cases[position].clone(),
            load: side.load,
            ..measuring.configuration(["A", "B"][position])?
        });
    }

    let measured = measuring.carry_out(&request, &sides, &judging.showing)?;
    let mut a = measured.records;
    let b = a.split_off(1);
    let mut comparison = compare_chosen([a, b], threshold, &request.filters, names.clone());
    // Unless the user's arguments say more, the terminal keeps the names that the comparison found.
    if typed_names != names {
        comparison.typed_names = typed_names;
    }
    Ok(measured
        .exit
        .or(judging.show(&comparison, [&comparison], Some(measured.kept))))
}

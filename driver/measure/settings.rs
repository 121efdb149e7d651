//! The probes' own options, as `--set` gives them.

use super::suite::{Suite, check_probe};
use crate::refusal::Checked;
use latfloor::harness::catalogue::OptionInfo;
use latfloor::harness::parse;
use latfloor::record::{SweptUnit, list_or_none};
use std::time::Duration;

struct ProbeOption<'a> {
    probe: &'a str,
    option: &'a str,
    value: &'a str,
}

pub struct Settings<'a>(Vec<ProbeOption<'a>>);

impl<'a> Settings<'a> {
    pub fn parse(texts: &'a [String]) -> Checked<Self> {
        let mut settings = Vec::new();
        for text in texts {
            let malformed =
                || format!("--set {text}: write it as PROBE.OPTION=VALUE, such as tcp.size=1024");
            let (name, value) = text.split_once('=').ok_or_else(malformed)?;
            let (probe, option) = name.split_once('.').ok_or_else(malformed)?;
            check_probe(probe)?;
            settings.push(ProbeOption {
                probe,
                option,
                value,
            });
        }
        Ok(Self(settings))
    }

    /// As arguments for the probe and for its reference.
    pub fn options_for(&self, suite: &Suite, probe: &str) -> Checked<Vec<String>> {
        let mut arguments = Vec::new();
        for ProbeOption { option, value, .. } in
            self.0.iter().filter(|setting| setting.probe == probe)
        {
            let known = find_option(suite, probe, option)?;
            let respelt = known.and_then(|known| canonical_spelling(&known, value));
            arguments.push(format!(
                "--{option}={}",
                respelt.as_deref().unwrap_or(value)
            ));
        }
        Ok(arguments)
    }
}

/// `None` for an option that is no quantity.
pub fn unit_of(option: &OptionInfo) -> Option<SweptUnit> {
    match option.value_name.as_str() {
        "N" => Some(SweptUnit::Number),
        "BYTES" | "SIZE" => Some(SweptUnit::Bytes),
        "TIME" => Some(SweptUnit::Ns),
        _ => None,
    }
}

/// The value of an option with that unit, as a record holds it.
pub fn read(text: &str, unit: SweptUnit) -> Checked<u64> {
    let times = Duration::from_nanos(1)..=Duration::from_secs(3600);
    match unit {
        SweptUnit::Number => parse::count(text, &(0..=1 << 40)),
        SweptUnit::Bytes => parse::size(text, &(0..=1 << 40)),
        SweptUnit::Ns => parse::duration(text, &times).map(|time| time.as_nanos() as u64),
    }
}

/// The C references know fewer spellings than the driver does. They read a size in plain bytes, and a time as a whole
/// number with a short unit.
///
/// `None` if the value is no quantity. It is then passed on as typed, for the probe to judge.
fn canonical_spelling(option: &OptionInfo, value: &str) -> Option<String> {
    let unit = unit_of(option)?;
    let number = read(value, unit).ok()?;
    Some(match unit {
        SweptUnit::Ns => parse::spell(Duration::from_nanos(number)),
        _ => number.to_string(),
    })
}

/// `None` if the probe does not work. Its cases then fail, which says more than a refusal would.
fn find_option(suite: &Suite, probe: &str, name: &str) -> Checked<Option<OptionInfo>> {
    let Ok(catalogue) = suite.catalogue(probe, &[])? else {
        return Ok(None);
    };
    if let Some(option) = catalogue.options.iter().find(|option| option.name == name) {
        return Ok(Some(option.clone()));
    }
    let known = Vec::from_iter(catalogue.options.into_iter().map(|option| option.name));
    Err(format!(
        "{probe} has no option '{name}'; it has {}",
        list_or_none(&known)
    ))
}

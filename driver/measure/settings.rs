//! The probes' own options, as `--set` gives them.

use super::suite::{Suite, check_probe};
use crate::jobs::sweep::values::unit_of;
use crate::refusal::Checked;
use latfloor::harness::catalogue::OptionInfo;
use latfloor::harness::parse;
use latfloor::record::SweptUnit;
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
        for setting in self.0.iter().filter(|setting| setting.probe == probe) {
            let value = find_option(suite, setting)?
                .and_then(|option| canonical_spelling(&option, setting.value))
                .unwrap_or_else(|| setting.value.into());
            arguments.push(format!("--{}={value}", setting.option));
        }
        Ok(arguments)
    }
}

/// The C references, and the probes of an older build under `ab --a-dir`, know fewer spellings than the driver does. All of them read a
/// size in plain bytes, and a time as a whole number with a short unit.
///
/// `None` if the value is no size or time. It is then passed on as typed, for the probe to judge.
fn canonical_spelling(option: &OptionInfo, value: &str) -> Option<String> {
    match unit_of(option)? {
        SweptUnit::Bytes => {
            let bytes = parse::size(value, &(0..=u64::MAX)).ok()?;
            Some(bytes.to_string())
        }
        SweptUnit::Ns => {
            // The parser turns an overflow into `u64::MAX`, so that value is left out of the range.
            let range = Duration::ZERO..=Duration::from_nanos(u64::MAX - 1);
            parse::duration(value, &range).ok().map(parse::spell)
        }
        SweptUnit::Number => None,
    }
}

/// `None` if the probe does not work. Its cases then fail, which says more than a refusal would.
fn find_option(suite: &Suite, setting: &ProbeOption) -> Checked<Option<OptionInfo>> {
    let listing = suite.catalogue(setting.probe, &[])?;
    let Ok(catalogue) = listing else {
        return Ok(None);
    };
    let options = &catalogue.options;
    if let Some(option) = options.iter().find(|option| option.name == setting.option) {
        return Ok(Some(option.clone()));
    }

    let known: Vec<&str> = options.iter().map(|option| option.name.as_str()).collect();
    let choices = if known.is_empty() {
        "it has none".into()
    } else {
        format!("choose from {}", known.join(", "))
    };
    Err(format!(
        "{} has no option '{}'; {choices}",
        setting.probe, setting.option
    ))
}

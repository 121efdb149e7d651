//! A family of metrics, in the part of OpenMetrics that Prometheus's older text format reads too. It has no
//! timestamps, which node_exporter refuses in a text file.

use latfloor::term::text::printable;
use std::io::{self, BufWriter, Seek, Write};
use tempfile::SpooledTempFile;

/// A family's samples go to a temporary file past this size.
const MOST_BYTES_IN_MEMORY: usize = 1 << 20;

/// The format wants all samples of a family together, so they are held back until the end.
pub struct Family {
    pub name: &'static str,
    kind: &'static str,
    help: &'static str,
    samples: BufWriter<SpooledTempFile>,
    is_empty: bool,
    /// The first failure to hold a sample back.
    held: io::Result<()>,
}

pub type Labels<'a> = [(&'static str, &'a str)];

impl Family {
    pub fn new(name: &'static str, kind: &'static str, help: &'static str) -> Self {
        Self {
            name,
            kind,
            help,
            samples: BufWriter::new(SpooledTempFile::new(MOST_BYTES_IN_MEMORY)),
            is_empty: true,
            held: Ok(()),
        }
    }

    /// A figure that is missing has no sample.
    pub fn add(&mut self, suffix: &str, labels: &Labels, value: Option<f64>) {
        let label = |(name, value): &(&str, &str)| {
            format!(
                "{name}=\"{}\"",
                printable(value).replace('\\', "\\\\").replace('"', "\\\"")
            )
        };
        let labels = match Vec::from_iter(labels.iter().map(label)).join(",") {
            none if none.is_empty() => none,
            all => format!("{{{all}}}"),
        };
        if let Some(value) = value.filter(|value| value.is_finite() && self.held.is_ok()) {
            self.is_empty = false;
            self.held = writeln!(
                self.samples,
                "latfloor_{}{suffix}{labels} {value}",
                self.name
            );
        }
    }

    pub fn write(self, output: &mut impl Write) -> io::Result<()> {
        if self.is_empty {
            return Ok(());
        }
        self.held?;

        let name = format!("latfloor_{}", self.name);
        writeln!(
            output,
            "# HELP {name} {}\n# TYPE {name} {}",
            self.help, self.kind
        )?;
        if name.ends_with("_seconds") {
            writeln!(output, "# UNIT {name} seconds")?;
        }
        let mut samples = self.samples.into_inner()?;
        samples.rewind()?;
        io::copy(&mut samples, output).map(drop)
    }
}

//! Holding what commands print to the files in `tests/golden`.
//!
//! A test fails if its file is missing or differs. After a change that was meant,
//! `INSTA_UPDATE=always cargo test NAME` writes the file again, and `git diff` shows what to reread.

use crate::support::{FIXTURES, Lab, ROOT, Ran, SCRATCH, finish};
use serde_json::Value;

/// A part of a JSON value that fits in so many columns is kept on one line.
const JSON_COLUMNS: usize = 120;

/// What comes from the machine that runs the tests, and what stands for it in a golden file.
const FILTERS: [(&str, &str); 3] = [
    (
        r"(To leave the machine as it was\n)([- ] .*\n)+",
        "${1}[steps that depend on this kernel's command line]\n",
    ),
    (r"(it needs|can spare) \d+ MiB", "$1 [some] MiB"),
    (
        r"'all' or a list from \S+",
        "'all' or a list from [this machine's CPUs]",
    ),
];

impl Lab {
    /// Runs each line, which must exit with its status, and holds all that they print to a golden file.
    #[track_caller]
    pub fn assert_golden(&self, name: &str, lines: &[(i32, &str)]) {
        let mut transcript = String::new();
        let mut previous = String::new();
        for (status, line) in lines {
            let printed = printed(&self.run_with_short_paths(line).expect(*status));
            let is_repeated = printed == previous && printed.lines().count() > 1;
            let shown = if is_repeated {
                "[as above]\n"
            } else {
                &printed
            };

            transcript += &format!("$ {line}\n{shown}[exit {status}]\n\n");
            previous = printed;
        }
        insta::with_settings!({ filters => FILTERS.to_vec() }, {
            assert_golden_text(name, &transcript);
        });
    }

    /// The same for lines that must all be refused as wrong.
    #[track_caller]
    pub fn assert_refused(&self, name: &str, lines: &[impl AsRef<str>]) {
        let refused = Vec::from_iter(lines.iter().map(|line| (2, line.as_ref())));
        self.assert_golden(name, &refused);
    }

    /// A path's length decides where a sentence wraps, so `$FIXTURES` is a link in the lab's folder.
    fn run_with_short_paths(&self, line: &str) -> Ran {
        let link = self.path("fixtures");
        if !link.exists() {
            std::os::unix::fs::symlink(FIXTURES, link).unwrap();
        }

        let mut command = self.command(line);
        finish(command.env("FIXTURES", "fixtures").spawn().unwrap())
    }
}

#[track_caller]
pub fn assert_golden_text(name: &str, text: &str) {
    assert!(
        !text.contains(ROOT) && !text.contains(SCRATCH),
        "a path of this machine is in:\n{text}"
    );

    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(format!("{ROOT}/tests/golden"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);

    settings.bind(|| insta::assert_snapshot!(name, text));
}

/// The standard output, and then the standard error, whose lines are marked with `!`.
fn printed(ran: &Ran) -> String {
    let mut printed = match serde_json::from_str(&ran.output) {
        Ok(json) => readable(&json) + "\n",
        Err(_) => ran.output.clone(),
    };

    for error in ran.errors.lines() {
        printed += format!("! {error}").trim_end();
        printed += "\n";
    }
    printed
}

/// JSON with its keys in order, and without the last digits of a fraction, which depend on the C
/// library's mathematics.
pub fn readable(value: &Value) -> String {
    match value {
        Value::Array(items) => enclosed('[', items.iter().map(readable).collect(), ']'),
        Value::Object(fields) => {
            let field = |(key, value)| format!("{key:?}: {}", readable(value));
            enclosed('{', fields.iter().map(field).collect(), '}')
        }
        Value::Number(number) if number.is_f64() => {
            let rounded = format!("{:.11e}", number.as_f64().unwrap());
            Value::from(rounded.parse::<f64>().unwrap()).to_string()
        }
        _ => value.to_string(),
    }
}

fn enclosed(opening: char, parts: Vec<String>, closing: char) -> String {
    let on_one_line = parts.join(", ");
    if on_one_line.len() <= JSON_COLUMNS && !on_one_line.contains('\n') {
        return format!("{opening}{on_one_line}{closing}");
    }

    let indented = parts.join(",\n").replace('\n', "\n  ");
    format!("{opening}\n  {indented}\n{closing}")
}

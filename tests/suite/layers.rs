//! Imports run one way, down the layers of `docs/architecture.md`.

use crate::support::*;
use std::path::{Path, PathBuf};

/// Each from the bottom up.
const SHARED: [&str; 10] = [
    "error",
    "statistics",
    "record",
    "clustering",
    "system",
    "clock",
    "floor",
    "stalls",
    "term",
    "harness",
];
const DRIVER: [&str; 9] = [
    "refusal", "store", "specimen", "figure", "machine", "measure", "output", "jobs", "commands",
];
/// The jobs that others may use, from the bottom up. No job uses any of the rest.
const BASIC_JOBS: [&str; 5] = ["compare", "mitigations", "limits", "summary", "watch"];

pub fn sources(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else {
        return Vec::from_iter(
            path.extension()
                .filter(|end| *end == "rs")
                .map(|_| path.into()),
        );
    };
    entries
        .flat_map(|entry| sources(&entry.unwrap().path()))
        .collect()
}

/// The modules at the top of the crate that a file names, `depth` modules down.
fn top_modules_in(source: &str, depth: usize) -> Vec<&str> {
    let mut modules = Vec::new();
    for root in ["crate::".into(), "super::".repeat(depth)] {
        for (position, _) in source.match_indices(&root) {
            let rest = &source[position + root.len()..];
            assert!(
                root != "crate::" || !rest.starts_with('{'),
                "import one module at a time"
            );
            modules.extend(rest.split(|c: char| !c.is_alphanumeric()).next());
        }
    }
    modules
}

fn upward_imports(folder: &Path, layers: &[&str]) -> Vec<String> {
    let mut faults = Vec::new();
    for file in sources(folder) {
        let module = file.strip_prefix(folder).unwrap().with_extension("");
        let parts: Vec<_> = module.iter().filter(|part| *part != "mod").collect();
        if ["lib", "main"].iter().any(|root| parts == [*root]) {
            continue;
        }
        let layer = layers.iter().position(|layer| parts[0] == *layer);
        let above = &layers[layer.expect("every module belongs to a layer") + 1..];

        let source = std::fs::read_to_string(&file).unwrap();
        for used in top_modules_in(&source, parts.len()) {
            // It holds records for every layer's tests.
            if above.contains(&used) && used != "specimen" {
                faults.push(format!("{} uses {used}", module.display()));
            }
        }
    }
    faults
}

#[test]
fn no_import_runs_upward() {
    let root = Path::new(ROOT);
    assert_eq!(upward_imports(&root.join("shared"), &SHARED), [""; 0]);
    assert_eq!(upward_imports(&root.join("driver"), &DRIVER), [""; 0]);
}

#[test]
fn an_upward_import_is_seen_however_it_is_written() {
    let lab = Lab::new();
    let source =
        "use crate::term::units; use crate::error::Stop; fn f() { super::super::clock::now(); }";
    lab.run(&format!("mkdir record; echo '{source}' >record/case.rs"))
        .expect(0);
    assert_eq!(
        upward_imports(&lab.path(""), &SHARED),
        ["record/case uses term", "record/case uses clock"]
    );
}

/// The other jobs that a file of `job` names, and may not use.
fn forbidden_jobs<'a>(job: &str, source: &'a str) -> Vec<&'a str> {
    let rank = BASIC_JOBS.iter().position(|basic| *basic == job);
    let below = &BASIC_JOBS[..rank.unwrap_or(BASIC_JOBS.len())];
    let after_each = source.split("jobs::").skip(1);
    let named = after_each.filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric()).next());
    named
        .filter(|used| *used != job && !below.contains(used))
        .collect()
}

#[test]
fn a_job_uses_only_the_basic_jobs_below_it() {
    let planted =
        "use crate::jobs::sweep::values; use crate::jobs::{a, b}; crate::jobs::compare::f();";
    assert_eq!(forbidden_jobs("limits", planted), ["sweep", ""]);

    let jobs = Path::new(ROOT).join("driver/jobs");
    let files = sources(&jobs);
    assert!(files.len() > 50);
    for file in files.iter().filter(|file| file.parent() != Some(&jobs)) {
        let module = file.strip_prefix(&jobs).unwrap().with_extension("");
        let parts = Vec::from_iter(module.iter().filter(|part| *part != "mod"));
        let source = std::fs::read_to_string(file).unwrap();
        // Climbing out of the job's folder is another way to name a job.
        let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let source = source.replace(&"super::".repeat(parts.len()), "jobs::");
        assert_eq!(
            forbidden_jobs(parts[0].to_str().unwrap(), &source),
            [""; 0],
            "{file:?}"
        );
    }
}

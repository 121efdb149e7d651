//! The files of the C harness use each other one way only, as `harness.h` describes.

use crate::support::*;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The names of a folder's C files, without `.c`.
fn c_files(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        names.extend(name.strip_suffix(".c").map(String::from));
    }
    names
}

/// These come from the sources, because the build folder may still hold the object of a file that
/// has since been renamed.
fn harness_files() -> Vec<String> {
    c_files(&Path::new(ROOT).join("c-reference/harness"))
}

/// The external symbols that `nm` lists with these arguments.
fn symbols(lab: &Lab, arguments: &str) -> BTreeSet<String> {
    let listing = lab.run(&format!("nm -P -g {arguments}")).expect(0).output;
    let names = listing.lines().filter_map(|line| line.split(' ').next());
    names.map(String::from).collect()
}

/// For each file, the files that define a symbol which its object in `folder` needs.
fn dependencies(lab: &Lab, folder: &str, files: &[String]) -> BTreeMap<String, BTreeSet<String>> {
    let mut defined_in = BTreeMap::new();
    for file in files {
        for symbol in symbols(lab, &format!("--defined-only {folder}/{file}.o")) {
            defined_in.insert(symbol, file);
        }
    }

    let mut uses = BTreeMap::new();
    for file in files {
        let needed = symbols(lab, &format!("--undefined-only {folder}/{file}.o"));
        let used = needed.iter().filter_map(|symbol| defined_in.get(symbol));
        uses.insert(file.clone(), used.map(|name| name.to_string()).collect());
    }
    uses
}

/// The files from which a chain of uses leads back to themselves.
fn files_in_circles(uses: &BTreeMap<String, BTreeSet<String>>) -> Vec<&str> {
    let mut in_circles = Vec::new();
    for (file, used) in uses {
        let mut reached = BTreeSet::new();
        let mut to_visit = Vec::from_iter(used);
        while let Some(next) = to_visit.pop() {
            if reached.insert(next) {
                to_visit.extend(&uses[next]);
            }
        }

        if reached.contains(file) {
            in_circles.push(file.as_str());
        }
    }
    in_circles
}

#[test]
fn no_files_of_the_c_harness_use_each_other_in_a_circle() {
    let uses = dependencies(&Lab::new(), "$REFS/harness", &harness_files());

    // Objects whose symbols could not be read would show no circle either.
    assert!(uses["main"].contains("report"), "{uses:#?}");
    assert_eq!(files_in_circles(&uses), [""; 0], "{uses:#?}");
}

#[test]
fn a_circle_through_functions_and_a_variable_is_seen() {
    let lab = Lab::new();
    let sources = [
        ("above.c", "int a(void); int above(void) { return a(); }"),
        ("a.c", "int b(void); int n; int a(void) { return b(); }"),
        ("b.c", "int c(void); int b(void) { return c(); }"),
        (
            "c.c",
            "extern int n, below; int c(void) { return n + below; }",
        ),
        ("below.c", "int below = 1;"),
    ];
    for (name, source) in sources {
        std::fs::write(lab.path(name), source).unwrap();
    }
    lab.run("cc -c *.c").expect(0);

    let uses = dependencies(&lab, ".", &c_files(&lab.path("")));
    assert_eq!(files_in_circles(&uses), ["a", "b", "c"]);
}

#[test]
fn the_c_harness_links_without_its_main_file() {
    let objects: Vec<String> = harness_files()
        .iter()
        .filter(|file| *file != "main")
        .map(|file| format!("$REFS/harness/{file}.o"))
        .collect();
    let objects = objects.join(" ");

    let line = format!("echo 'int main(void) {{}}' >empty.c; cc empty.c {objects} -pthread -lm");
    Lab::new().run(&line).expect(0);
}

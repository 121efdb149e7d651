//! No files import each other in a circle, even within a layer.

use crate::layers::sources;
use crate::support::*;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The names from the top of the crate down to a module.
type Module = Vec<String>;

fn module_of(file: &Path, folder: &Path) -> Module {
    let relative = file.strip_prefix(folder).unwrap().with_extension("");
    let names = relative.iter().map(|name| name.to_str().unwrap());
    names
        .filter(|name| !["mod", "lib", "main"].contains(name))
        .map(String::from)
        .collect()
}

/// Every path in the source that begins with `crate` or `super`, from the top of the crate. Each
/// name in a list in braces makes a path of its own.
fn paths_in(source: &str, module: &Module) -> Vec<Module> {
    let mut paths = Vec::new();
    for statement in source.split(';') {
        let statement = statement.replace(", ", ",").replace(",\n", ",");
        let is_in_path = |c: char| c.is_alphanumeric() || "_:{,".contains(c);
        for written in statement.split(|c| !is_in_path(c)) {
            let (prefix, list) = written.split_once('{').unwrap_or((written, ""));
            for last in list.split(',') {
                paths.extend(resolve(&format!("{prefix}{last}"), module));
            }
        }
    }
    paths
}

fn resolve(written: &str, module: &Module) -> Option<Module> {
    if !written.starts_with("crate::") && !written.starts_with("super::") {
        return None;
    }

    let mut path = module.clone();
    for name in written.split("::") {
        match name {
            "crate" => path.clear(),
            "super" => _ = path.pop(),
            _ => path.push(name.into()),
        }
    }
    Some(path)
}

/// The modules that lie on a circle, or lead to one.
fn modules_in_circles(folder: &Path) -> Vec<String> {
    let mut sources_by_module = BTreeMap::new();
    for file in sources(folder) {
        let source = std::fs::read_to_string(&file).unwrap();
        // Tests may use anything.
        let product = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        if !file.to_str().unwrap().ends_with("tests.rs") {
            sources_by_module.insert(module_of(&file, folder), product.to_owned());
        }
    }

    assert!(!sources_by_module.is_empty());

    let mut imports: BTreeMap<&Module, BTreeSet<Module>> = BTreeMap::new();
    for (module, source) in &sources_by_module {
        let used = imports.entry(module).or_default();
        for mut path in paths_in(source, module) {
            while !path.is_empty() && !sources_by_module.contains_key(&path) {
                path.pop();
            }
            if path != *module {
                used.insert(path);
            }
        }
    }

    // A module that imports none of the others is on no circle, and can be taken away.
    loop {
        let is_leaf = |used: &BTreeSet<Module>| used.iter().all(|path| !imports.contains_key(path));
        match imports.iter().find(|(_, used)| is_leaf(used)) {
            Some((&leaf, _)) => imports.remove(leaf),
            None => return imports.keys().map(|module| module.join("/")).collect(),
        };
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for folder in ["shared", "driver"] {
        assert_eq!(modules_in_circles(&Path::new(ROOT).join(folder)), [""; 0]);
    }
}

#[test]
fn a_circle_is_seen_however_its_imports_are_written() {
    let lab = Lab::new();
    lab.run(
        "mkdir a; echo 'use super::{y, z};' >a/x.rs; echo 'fn f() { crate::b::g(); }' >a/y.rs; \
         echo 'use crate::a::x::X;' >b.rs; touch a/z.rs",
    )
    .expect(0);
    assert_eq!(modules_in_circles(&lab.path("")), ["a/x", "a/y", "b"]);
}

//! The manual's form.

use crate::support::*;
use std::path::{Path, PathBuf};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = Path::new(ROOT)
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = docs
        .filter(|path| path.extension().is_some_and(|end| end == "md"))
        .chain(["README.md", "CHANGELOG.md"].map(|name| Path::new(ROOT).join(name)));
    paths
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

#[test]
fn every_table_has_a_title_and_every_column_a_name() {
    let mut tables = 0;
    for (path, text) in pages() {
        let lines: Vec<&str> = text
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with("<!--"))
            .collect();
        for around in lines
            .windows(3)
            .filter(|around| around[2].starts_with("|--") || around[2].starts_with("| --"))
        {
            let is_title = around[0].starts_with('#')
                || around[0].starts_with("<summary>")
                || around[0].starts_with("**") && around[0].ends_with("**");
            assert!(
                is_title && !around[1].contains("| |"),
                "{path:?}: {}",
                around[1]
            );
            tables += 1;
        }
    }
    assert!(tables > 0);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut links = 0;
    for (path, text) in pages() {
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            assert!(target.exists(), "{path:?}: {link}");

            let page = std::fs::read_to_string(target).unwrap_or_default();
            let mut headings = page.lines().filter(|line| line.starts_with('#'));
            let is_the_anchor = |heading: &str| {
                heading
                    .trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace([',', '`', '?'], "")
                    .replace(' ', "-")
                    == anchor
            };
            assert!(
                anchor.is_empty() || headings.any(is_the_anchor),
                "{path:?}: {link}"
            );
            links += 1;
        }
    }
    assert!(links > 0);
}

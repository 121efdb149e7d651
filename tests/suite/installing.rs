//! The ways that users get latfloor.

use crate::support::*;

#[test]
#[ignore = "needs git, and builds three times"]
fn every_way_of_installing_gives_a_tool_that_works_outside_the_checkout() {
    let lab = Lab::sharing_the_cpus();
    let package = "cargo package -q --allow-dirty --no-verify --manifest-path $ROOT/Cargo.toml \
                   --target-dir . && tar -xzf package/*.crate";
    lab.run(package).expect(0);
    for source in ["--path $ROOT", "--git file://$ROOT", "--path latfloor-*"] {
        lab.run(&format!(
            "cargo install -q --debug --locked --force --root installed --target-dir \
             $SCRATCH/install {source}"
        ))
        .expect(0);
        let record = lab.json(&format!("installed/bin/latfloor run {BRIEF}"));
        assert!(
            codes(&record["warnings"]).contains(&"no-references")
                && case(&record, "exec/main", "rust")["status"] == "ok"
        );
    }
}

#[test]
#[ignore = "makes a release build"]
fn run_all_builds_and_measures_from_any_folder() {
    let lab = Lab::new();
    lab.run("$ROOT/run-all.sh --quick --results here")
        .expect(0)
        .says("Saved the record")
        .says("Wrote the page");
    let record = lab.json("latfloor report here");
    assert_eq!(
        items(&record["probes"]).len(),
        items(&lab.json("latfloor list")).len()
    );
    assert_eq!(case(&record, "getpid/loop", "c")["status"], "ok");
}

#[test]
#[ignore = "needs root, setpriv and pgrep"]
fn quick_runs_stay_clean_under_load_without_privileges() {
    Lab::new()
        .run(&format!("$ROOT/tests/tools/soak.sh {} 3", static_suite()))
        .expect(0)
        .says("run 3 is clean");
}

#[test]
#[ignore = "makes a release build"]
fn optimising_has_not_turned_printf_into_puts() {
    let lab = Lab::new();
    lab.run(
        "cargo build -q --release --locked --bin lat-printf --manifest-path $ROOT/Cargo.toml \
         --target-dir $BIN/..",
    )
    .expect(0);
    for program in [
        binaries().join("../release/lat-printf"),
        format!("{}/ref-printf", references()).into(),
    ] {
        let image = std::fs::read(program).unwrap();
        // The compiler's `puts` would take the line without its newline.
        let has = |text: &[u8]| image.windows(text.len()).any(|window| window == text);
        assert!(has(b"hello world\n\0") && !has(b"hello world\0"));
    }
}

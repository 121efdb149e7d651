//! Compiles the tiny programs that probes embed, and notes how this build was made.

use std::env;
use std::path::Path;
use std::process::Command;

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn compile_child(name: &str, flags: &[&str]) {
    // Under `cargo clippy` the wrapper is the linter, so the children are linted too.
    let wrapper = env::var("RUSTC_WORKSPACE_WRAPPER")
        .ok()
        .filter(|wrapper| wrapper.contains("clippy"));
    let mut rustc = Command::new(wrapper.clone().unwrap_or(variable("RUSTC")));
    rustc.args(wrapper.map(|_| variable("RUSTC")));
    rustc.arg(format!("probes/children/{name}.rs")).args([
        "--edition=2024",
        "--target",
        &variable("TARGET"),
    ]);
    rustc
        .args(["-Copt-level=2", "-Cpanic=abort", "-Cstrip=symbols", "-Clto"])
        .args(flags);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let status = rustc
        .arg("-o")
        .arg(Path::new(&variable("OUT_DIR")).join(name))
        .status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "can't compile probes/children/{name}.rs"
    );
}

fn main() {
    println!("cargo::rerun-if-changed=probes/children");
    compile_child("main", &[]);
    compile_child("printf", &[]);
    compile_child(
        "bare",
        &[
            "-Crelocation-model=static",
            "-Clink-args=-nostartfiles -nostdlib -static",
        ],
    );

    // One shared library fewer for `fork` to copy, and for a probe that is copied alone to need.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");

    let version = Command::new(variable("RUSTC"))
        .arg("--version")
        .output()
        .expect("rustc runs")
        .stdout;
    let version = String::from_utf8_lossy(&version);
    println!(
        "cargo::rustc-env=LATFLOOR_COMPILER={}",
        version
            .split_whitespace()
            .take(2)
            .collect::<Vec<_>>()
            .join(" ")
    );
    println!("cargo::rustc-env=LATFLOOR_TARGET={}", variable("TARGET"));
    println!(
        "cargo::rustc-env=LATFLOOR_PROFILE={}, opt-level {}",
        variable("PROFILE"),
        variable("OPT_LEVEL")
    );
}

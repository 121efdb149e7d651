//! Compiles the tiny programs that probes embed, chooses how the probes are linked, and notes how this build was made.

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

/// Whether a program that is linked with this option comes out, and runs where that can be tried.
fn linker_takes(option: &str) -> bool {
    let program = Path::new(&variable("OUT_DIR")).join("link-trial");
    let source = program.with_extension("rs");
    std::fs::write(&source, "fn main() {}").expect("the build's folder can be written");

    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .arg(&source)
        .args(["-Cpanic=abort", "-Cstrip=symbols"]);
    rustc.args(["--target", &variable("TARGET")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={option}"));

    let succeeds = |command: &mut Command| command.output().is_ok_and(|ran| ran.status.success());
    let is_foreign = variable("TARGET") != variable("HOST");
    succeeds(rustc.arg("-o").arg(&program)) && (is_foreign || succeeds(&mut Command::new(program)))
}

/// A released probe aborts on a panic and is stripped, so nothing reads its unwind tables, which are a twelfth of it.
/// `-Cforce-unwind-tables=no` does not remove them: the standard library comes with its own, and LLVM writes an entry
/// for every function that has inlined any of its clean-up code. So the linker drops them, if it is one that can.
fn drop_unwind_tables() {
    let script = Path::new(&variable("OUT_DIR")).join("no-unwind-tables.ld");
    // The start-up code of a static program refers to its own tables, so those stay.
    let rule = "SECTIONS { /DISCARD/ : { EXCLUDE_FILE(*crtbegin* *crtend*) *(.eh_frame .gcc_except_table .gcc_except_table.*) } } INSERT AFTER .text;";
    std::fs::write(&script, rule).expect("the build's folder can be written");

    let option = format!("-Wl,--no-eh-frame-hdr,-T,{}", script.display());
    if !linker_takes(&option) {
        return;
    }

    for line in include_str!("Cargo.toml").lines() {
        if let Some(probe) = line.strip_prefix("name = \"lat-") {
            println!(
                "cargo::rustc-link-arg-bin=lat-{}={option}",
                probe.trim_end_matches('"')
            );
        }
    }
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

    if variable("PROFILE") == "release" {
        drop_unwind_tables();
    }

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

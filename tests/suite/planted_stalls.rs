//! The watch on the kernels that people run, beside the scenes of `tests/tools/stall-scenes.sh`.

use crate::support::*;
use serde_json::Value;

/// The guest's time then passes by its own instructions, so a busy host can't stall it.
const STEADY: &str = "-icount shift=2,sleep=off -rtc clock=vm";

#[derive(Debug)]
struct Scene {
    kind: String,
    name: String,
    status: String,
    lines: Vec<Value>,
    /// Each one's start and length.
    bursts: Vec<(f64, f64)>,
}

fn span(stall: &Value) -> (f64, f64) {
    let start: jiff::Timestamp = stall["start"].as_str().unwrap().parse().unwrap();
    (start.as_nanosecond() as f64, number(&stall["length_ns"]))
}

impl Scene {
    fn stalls(&self) -> impl Iterator<Item = &Value> {
        self.lines.iter().filter(|line| line["type"] == "stall")
    }

    fn is_reported_once(&self, (start_ns, length_ns): (f64, f64)) -> bool {
        let is_it = |stall: &&Value| {
            let (from_ns, ns) = span(stall);
            (start_ns - ns..start_ns + length_ns).contains(&from_ns)
                && stall["causes"][0]["name"] == "bursts"
        };
        matches!(Vec::from_iter(self.stalls().filter(is_it))[..], [stall] if (span(stall).1 / length_ns - 1.0).abs() <= 0.25)
    }

    /// The scene is named after the kind of the right cause.
    fn check_verdict(&self) {
        let events = &self.lines.last().unwrap()["events"];
        let (_, kind) = self.name.split_once(',').unwrap();
        let judged = number(&events["count"]) - number(&events["unwatched"]);
        let main = &events["culprits"][0];
        let is_right = match kind {
            "own" => events["verdict"] == "not-machine" && events["in_stall"] == 0,
            _ => {
                let is_named = main["kind"] == kind && (kind != "task" || main["name"] == "bursts");
                events["verdict"] == "machine"
                    && is_named
                    && number(&main["events"]) >= 0.5 * judged
            }
        };
        assert!(is_right && judged >= 4.0, "{self:?}");
    }

    fn check(&self) {
        let method = if self.name.contains("nobody") {
            "schedstat"
        } else {
            "tracepoints"
        };
        assert_eq!(self.lines[0]["method"], method, "{}", self.name);
        if self.kind == "followed" {
            return self.check_verdict();
        }
        let first = self.stalls().next().unwrap_or_else(|| panic!("{self:?}"));
        let last = self.stalls().last().unwrap();
        match &*self.kind {
            "lasting" | "unfinished" => {
                assert_eq!(
                    self.status,
                    if self.kind == "lasting" { "4" } else { "0" },
                    "{self:?}"
                );
                assert!(
                    (0.9e9..5e9).contains(&span(first).1) && last["ongoing"] == true,
                    "{self:?}"
                );
                assert!(
                    first["causes"][0]["name"] == "bursts" || first["source"] == "disk",
                    "{self:?}"
                );
            }
            "frozen" => assert!(
                self.stalls()
                    .all(|stall| stall["causes"][0]["kind"] == "stopped"
                        && stall["memory_pressure"] != true),
                "{self:?}"
            ),
            "traced" => {
                let is_traced = |stall: &Value| {
                    stall["causes"][0]["name"] == "bursts"
                        && stall["causes"][0]["inferred"].is_null()
                };
                assert!(self.stalls().any(is_traced), "{self:?}");
            }
            _ => assert!(
                self.bursts
                    .iter()
                    .any(|burst| self.is_reported_once(*burst)),
                "{self:?}"
            ),
        }
    }
}

fn scenes(flavour: &str, options: &str, parts: &str) -> Vec<Scene> {
    let lab = Lab::sharing_the_cpus();
    let ran = lab.run(&format!(
        "set -e; mkdir bin; touch run-all.sh; truncate -s 32M disk; cp {}/bin/latfloor $ROOT/tests/tools/stall-scenes.sh bin; \
         for tool in bursts sleeper service; do cc -O2 -Wall -Wextra -Werror -static -pthread -o bin/$tool $ROOT/tests/tools/$tool.c; done; \
         kernel=$(flock $SCRATCH/kernels $ROOT/scripts/fetch-kernel.sh $SCRATCH/kernel-{flavour} {flavour}); \
         GUEST_TIMEOUT=900 GUEST_OPTIONS='{options} -drive file=disk,format=raw,if=none,id=d -device nvme,serial=1,drive=d' \
         $ROOT/scripts/guest.sh $kernel '' . 'stall-scenes.sh {parts}'",
        static_suite()
    ));

    let mut scenes: Vec<Scene> = Vec::new();
    for line in ran.expect(0).output.lines() {
        match (&Vec::from_iter(line.split(' '))[..], scenes.last_mut()) {
            (["scene", kind, name, status], _) => scenes.push(Scene {
                kind: kind.to_string(),
                name: name.to_string(),
                status: status.to_string(),
                lines: Vec::new(),
                bursts: Vec::new(),
            }),
            (_, Some(scene)) if line.starts_with('{') => {
                scene.lines.push(serde_json::from_str(line).unwrap())
            }
            ([start, length], Some(scene)) => scene
                .bursts
                .push((start.parse().unwrap(), length.parse().unwrap())),
            _ => panic!("{line}"),
        }
    }
    assert!(!scenes.is_empty());
    scenes.iter().for_each(Scene::check);
    scenes
}

fn assert_finds_what_is_planted(flavour: &str, further_parts: &str) {
    let scenes = scenes(
        flavour,
        STEADY,
        &format!("planted lasting real-time followed {further_parts}"),
    );
    for user in ["root", "nobody"] {
        let mut planted = 0;
        let mut found = 0;
        for scene in scenes
            .iter()
            .filter(|scene| scene.kind == "bursts" && scene.name.contains(user))
        {
            planted += scene.bursts.len();
            found += scene
                .bursts
                .iter()
                .filter(|burst| scene.is_reported_once(**burst))
                .count();
        }
        println!("{flavour}, as {user}: {found} of {planted}");
        assert!(
            planted == 70 && 10 * found >= 9 * planted,
            "{user}: {found} of {planted}"
        );
    }

    // This guest has no host that could stall it.
    for stall in scenes.iter().flat_map(Scene::stalls) {
        assert!(
            stall["causes"][0]["kind"] != "host" || span(stall).1 < 15e6,
            "{stall}"
        );
    }
}

#[test]
#[ignore = "needs QEMU, a static busybox, cpio and apt"]
fn in_a_guest_stalls_are_found_on_linux_6_1() {
    assert_finds_what_is_planted("cloud", "hotplug disk");
}

#[test]
#[ignore = "needs QEMU, a static busybox, cpio and apt"]
fn in_a_guest_stalls_are_found_on_linux_6_12() {
    assert_finds_what_is_planted("6.12-cloud", "hotplug");
}

#[test]
#[ignore = "needs QEMU, a static busybox, cpio and apt"]
fn in_a_guest_stalls_are_found_under_preempt_rt() {
    assert_finds_what_is_planted("rt", "");
}

/// A guest whose time passes by its instructions would never wake up.
#[test]
#[ignore = "needs QEMU, a static busybox, cpio and apt"]
fn in_a_guest_the_tracepoints_outlast_a_suspend() {
    let lines = &scenes("cloud", "", "suspended")[0].lines;
    assert!(lines.iter().any(|line| line["reason"] == "suspend"));
}

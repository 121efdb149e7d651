//! The grouping and the picture, on scripted machines.

use super::*;
use crate::record::Sharing;

/// `labels` gives a CPU's core, cache and socket as the kernel has them. Each time scatters by 8 %.
fn machine(
    count: usize,
    labels: fn(usize) -> [usize; 3],
    ns: impl Fn(usize, usize) -> f64,
) -> Matrix {
    let cell = |a: usize, b: usize| {
        let scatter = fastrand::Rng::with_seed((a.min(b) * count + a.max(b)) as u64).f64();
        (a != b).then(|| ns(a, b) * (0.96 + 0.08 * scatter))
    };
    let [core, cache, socket] =
        [0, 1, 2].map(|thing| (0..count).map(|cpu| labels(cpu)[thing]).collect());
    Matrix {
        cpus: (0..count).collect(),
        ns: (0..count)
            .map(|a| (0..count).map(|b| cell(a, b)).collect())
            .collect(),
        kernel: Sharing {
            core,
            cache,
            socket,
        },
    }
}

/// Two sockets of two chiplets of four cores, with each core's second thread 16 further on.
fn epyc(cpu: usize) -> [usize; 3] {
    [cpu % 16, cpu % 16 / 4, cpu % 16 / 8]
}

fn epyc_ns(a: usize, b: usize) -> f64 {
    let nearest = (0..3).find(|thing| epyc(a)[*thing] == epyc(b)[*thing]);
    [8.0, 23.0, 107.0, 197.0][nearest.unwrap_or(3)]
}

#[track_caller]
fn assert_says(matrix: &Matrix, phrases: &[&str]) {
    let lines = conclusions(matrix);
    assert_eq!(lines.len(), phrases.len(), "{lines:#?}");
    assert!(
        lines
            .iter()
            .zip(phrases)
            .all(|(line, phrase)| line.contains(phrase)),
        "{lines:#?}"
    );
}

#[test]
fn threads_chiplets_and_sockets_are_found_and_named() {
    let matrix = machine(32, epyc, epyc_ns);
    assert_says(
        &matrix,
        &[
            "12 more: one core",
            "[12-15,28-31]: one cache",
            "[0-7,16-23], [8-15,24-31]: one socket",
            "[0-31]: the whole machine",
            "a producer",
        ],
    );

    let pair = pairs::fastest_on_two_cores(&matrix).unwrap();
    let [a, b] = [pair.row, pair.column];
    assert!(epyc(a)[0] != epyc(b)[0] && epyc(a)[1] == epyc(b)[1]);
}

#[test]
fn a_guest_is_told_where_its_topology_is_false() {
    let flat = machine(32, |cpu| [cpu, 0, 0], epyc_ns);
    assert_says(
        &flat,
        &[
            "as near as one core's threads",
            "does not show",
            "does not show",
            "[0-31]: one cache",
            "a producer",
        ],
    );

    let invented = machine(4, |cpu| [cpu / 2, 0, 0], |_, _| 50.0);
    assert_says(
        &invented,
        &[
            "[0-3]: one cache",
            "one core to each of [0-1], [2-3], but",
            "a producer",
        ],
    );
}

#[test]
fn fast_cores_are_set_apart_from_slow_ones() {
    let mixed = machine(
        12,
        |cpu| [cpu, 0, 0],
        |a, b| if a.max(b) < 4 { 30.0 } else { 52.0 },
    );
    assert_says(
        &mixed,
        &[
            "within CPUs [0-3]: a group",
            "[0-11]: one cache",
            "a producer",
        ],
    );
    assert!(pairs::fastest_on_two_cores(&mixed).unwrap().column < 4);
}

#[test]
fn pairs_that_are_two_hops_apart_are_not_hidden_in_their_group() {
    let socket = |cpu| cpu / 2;
    let ring = machine(
        8,
        |cpu| [cpu, cpu / 2, cpu / 2],
        |a, b| [30.0, 130.0, 200.0, 130.0][usize::abs_diff(socket(a), socket(b))],
    );
    assert_says(
        &ring,
        &[
            "one cache",
            "the whole machine. But for 8 pairs of those it is up to 20",
            "a producer",
        ],
    );
}

#[test]
fn the_picture_has_near_cpus_side_by_side_and_fits_a_terminal() {
    let map = HeatMap::of(&machine(32, epyc, epyc_ns));
    assert_eq!(map.labels[..4], ["0", "16", "1", "17"]);
    let first_row = String::from_iter(map.ns[0].iter().flatten().map(|ns| map.shade(*ns)));
    assert_eq!(
        first_row,
        format!("·{}{}{}", "░".repeat(6), "▓".repeat(8), "█".repeat(16))
    );

    let large = Case {
        matrix: Some(machine(
            256,
            |cpu| [cpu, cpu / 8, 0],
            |a, b| if a / 8 == b / 8 { 23.0 } else { 107.0 },
        )),
        ..Case::default()
    };
    assert!(
        describe(&large)
            .for_terminal()
            .lines()
            .all(|line| line.chars().count() <= 100)
    );
}

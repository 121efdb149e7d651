//! The second look, on a scripted host.

use super::*;
use crate::jobs::compare::{Names, compare_chosen};
use crate::measure::pace::Pace;
use crate::measure::rounds;
use crate::measure::scripted::{CORE, Launch, Scripted, probe_job, witnessed_round};
use crate::measure::side::{JobState, Side};
use latfloor::system::exit::Exit;

const IDS: [&str; 2] = ["a/suspect", "b/other"];

/// `floor_ns` gives the speed of each of the first case's rounds. Also returns the launches.
fn measure(
    request: &Request,
    sequel: Option<Sequel>,
    floor_ns: impl Fn(&Launch) -> u64,
) -> (Record, Vec<Launch>) {
    let jobs = IDS.map(|id| {
        let mut job = probe_job(id, 1);
        job.info.steady = Some(true);
        JobState::new(job)
    });
    let mut sides = [Side::new(0, jobs.into(), CORE)];
    let mut launcher = Scripted::new(|launch: &Launch| {
        let is_first = launch.job.info.id == IDS[0];
        let ns = if is_first { floor_ns(launch) } else { 1000 };
        Ok(witnessed_round(launch, ns, |_, time| {
            time.as_millis() % 5 > 0
        }))
    });
    launcher.start_up = Duration::from_millis(10);

    rounds::run(
        &mut sides,
        Pace::new(request, 1, &[]),
        sequel,
        &mut launcher,
    );
    (sides[0].record_so_far(), launcher.launches)
}

/// The status, and the launches of the run that is held to a baseline of 1000 ns.
fn gate(request: &Request, floor_ns: impl Fn(&Launch) -> u64) -> (Exit, Vec<Launch>) {
    let (mut baseline, _) = measure(request, None, |_| 1000);
    baseline.started = Some("earlier".into());
    let compare = |now: &[Record]| {
        let sides = [vec![baseline.clone()], now.into()];
        compare_chosen(sides, 5.0, &[], Names::default())
    };
    let (record, launches) = measure(request, Some(sequel(&compare, request)), floor_ns);
    (compare(&[record]).exit(), launches)
}

fn rounds_of(launches: &[Launch]) -> [usize; 2] {
    IDS.map(|id| launches.iter().filter(|it| it.job.info.id == id).count())
}

#[test]
fn a_run_with_no_suspect_gets_no_further_round() {
    let request = Request::default();
    let (exit, launches) = gate(&request, |_| 1000);
    let (_, plain) = measure(&request, None, |_| 1000);
    assert_eq!((exit, launches.len()), (Exit::Measured, plain.len()));
}

#[test]
fn first_rounds_that_all_drew_a_slow_speed_are_outnumbered() {
    let (exit, launches) = gate(&Request::default(), |launch| match launch.earlier {
        0..6 => 1230,
        _ => 1000,
    });
    let [suspect, other] = rounds_of(&launches);
    assert_eq!(exit, Exit::Measured);
    assert!(suspect > 12 && other < 10, "{suspect} and {other}");
}

#[test]
fn a_real_change_of_a_tenth_is_confirmed_and_only_that_case_is_measured_again() {
    let (exit, launches) = gate(&Request::default(), |_| 1100);
    let [suspect, other] = rounds_of(&launches);
    assert_eq!(exit, Exit::Regression);
    assert!(
        suspect >= ROUNDS_THAT_SETTLE_A_FLOOR && other < 10,
        "{suspect} and {other}"
    );
}

#[test]
fn a_slow_spell_that_fills_the_first_further_rounds_does_not_decide() {
    let (exit, _) = gate(&Request::default(), |launch| match launch.earlier {
        0..6 => 1035,
        6..20 => 1090,
        _ => 1000,
    });
    assert_eq!(exit, Exit::Measured);
}

#[test]
fn a_slow_spell_of_the_host_passes_because_the_rounds_are_spread_over_time() {
    let (exit, _) = gate(&Request::default(), |launch| match launch.start.as_secs() {
        0 => 8000,
        _ => 1000,
    });
    assert_eq!(exit, Exit::Measured);
}

#[test]
fn both_looks_together_keep_to_the_users_budget() {
    let budget = Duration::from_secs(3);
    let request = Request {
        budget: Some(budget),
        ..Request::default()
    };
    let (exit, launches) = gate(&request, |_| 8000);
    let last = launches.last().unwrap().start;
    assert_eq!(exit, Exit::Regression);
    assert!(
        last > budget / 2 && last <= budget + Duration::from_millis(10),
        "{last:?}"
    );
}

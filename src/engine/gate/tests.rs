use super::*;
use crate::engine::report::Verdict;
use crate::testing::seeded;
use proptest::prelude::*;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn at(second: u64) -> Timing {
    Timing {
        started: seconds(second),
        ended: seconds(second),
        is_overdue: false,
    }
}

/// `.` is healthy, `x` a fault, `?` not seen, `p` pending; a digit is healthy with that fingerprint in place of 0.
fn reading(symbol: char) -> Assessment {
    let state = match symbol {
        'x' => State::Fail,
        '?' => State::Unknown,
        'p' => State::Pending,
        _ => State::Pass,
    };
    let fingerprints = vec![Fingerprint::new(Key::Kubelet, symbol.to_digit(10).unwrap_or(0))];
    let check = if state == State::Unknown {
        Check::Api
    } else {
        Check::Condition
    };
    Assessment {
        fingerprints,
        ..Assessment::of(Finding::new(check, "test", state, "cause"))
    }
}

/// Plays one reading a second. Returns the second at which the gate opened, and the gate.
fn play(hold: u64, timeout: u64, readings: impl IntoIterator<Item = Assessment>) -> (Option<u64>, Gate) {
    let mut gate = Gate::new(seconds(hold), seconds(timeout));
    for (second, assessment) in (0..).zip(readings) {
        match gate.step(at(second), assessment) {
            Decision::Pass => return (Some(second), gate),
            Decision::Expired => break,
            Decision::Wait => {}
        }
    }
    (None, gate)
}

fn opens(hold: u64, trace: &str) -> Option<u64> {
    play(hold, 100, trace.chars().map(reading)).0
}

fn interruption(open: Duration) -> Interruption {
    Interruption {
        open,
        waiting_for: "the server".into(),
        is_signal: false,
    }
}

fn verdict(hold: u64, trace: &str, open: Duration) -> Verdict {
    Verdict::of(
        &play(hold, 100, trace.chars().map(reading))
            .1
            .conclude(interruption(open), true),
    )
}

#[test]
fn the_hold_runs_from_the_first_healthy_reading() {
    assert_eq!(opens(0, "."), Some(0));
    assert_eq!(opens(3, "xx......"), Some(5));
}

#[test]
fn a_relapse_a_blind_reading_or_a_changed_mark_restarts_the_hold() {
    assert_eq!(opens(3, "..x......"), Some(6));
    assert_eq!(opens(3, "..?......"), Some(6));
    assert_eq!(opens(3, "..111111"), Some(5));
}

#[test]
fn awaited_proof_blocks_but_the_hold_runs_alongside() {
    assert_eq!(opens(3, "ppppp."), Some(5));
}

#[test]
fn an_overdue_reading_restarts_the_hold() {
    let mut gate = Gate::new(seconds(3), seconds(100));
    gate.step(at(0), reading('.'));
    assert_eq!(
        gate.step(
            Timing {
                is_overdue: true,
                ..at(30)
            },
            reading('.')
        ),
        Decision::Wait
    );
    assert_eq!(gate.hold_ends(), Some(seconds(33)));
}

#[test]
fn a_reading_that_began_during_the_hold_does_not_end_it() {
    let mut gate = Gate::new(seconds(3), seconds(100));
    gate.step(at(0), reading('.'));
    assert_eq!(
        gate.step(
            Timing {
                started: seconds(1),
                ..at(4)
            },
            reading('.')
        ),
        Decision::Wait
    );
}

#[test]
fn a_request_cut_short_keeps_a_failure_but_silence_is_unknown() {
    assert_eq!(verdict(9, "xx", seconds(4)), Verdict::Fail);
    assert_eq!(verdict(9, "..", Duration::from_millis(20)), Verdict::Fail);
    assert_eq!(verdict(9, "..", seconds(4)), Verdict::Unknown);
    assert_eq!(verdict(9, "", Duration::ZERO), Verdict::Unknown);
}

#[test]
fn a_fault_stands_until_a_reading_clears_it() {
    assert_eq!(verdict(9, "x???", Duration::ZERO), Verdict::Fail);
    assert_eq!(verdict(9, "x?.?", Duration::ZERO), Verdict::Unknown);
    let blind_to = |check: Check| Assessment::of(check.unseen("it", &crate::fault::Fault::new("blind")));
    for (check, want) in [(Check::Condition, Verdict::Fail), (Check::Pod, Verdict::Unknown)] {
        let (_, gate) = play(9, 100, [reading('x'), blind_to(check)]);
        assert_eq!(Verdict::of(&gate.conclude(interruption(Duration::ZERO), true)), want);
    }
}

#[test]
fn only_the_marks_that_are_needed_must_hold_and_they_must_count() {
    let pair = |second: u64, steady_counts: bool| Assessment {
        fingerprints: vec![
            Fingerprint {
                counts: steady_counts,
                ..Fingerprint::new(Key::Kubelet, 0)
            },
            Fingerprint::new(Key::NodeUid, second),
        ],
        fingerprints_needed: Some(1),
        ..reading('.')
    };
    assert_eq!(play(3, 20, (0..).map(|second| pair(second, true))).0, Some(3));
    assert_eq!(play(3, 20, (0..).map(|second| pair(second, false))).0, None);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_gate_opens_exactly_at_the_first_full_hold(
        hold in 0..5_usize,
        trace in r"[.]{0,3}([.x?p1]{1,2}[.]{0,5}){0,5}",
    ) {
        let symbols = trace.as_bytes();
        let has_held = |end: usize| {
            let window = &symbols[end - hold..=end];
            symbols[end] != b'p' && window.iter().all(|symbol| !b"x?".contains(symbol) && (*symbol == b'1') == (symbols[end] == b'1'))
        };
        prop_assert_eq!(opens(hold as u64, &trace), (hold..symbols.len()).find(|end| has_held(*end)).map(|end| end as u64));
    }

    #[test]
    fn a_fault_never_opens_the_gate_sooner(
        hold in 0..5_u64,
        trace in r"[.....x?p1]{1,30}",
        place in 0..30_usize,
        fault in "[x?]",
    ) {
        let mut worse = trace.clone();
        let place = place % trace.len();
        worse.replace_range(place..=place, &fault);
        prop_assert!(opens(hold, &worse).unwrap_or(u64::MAX) >= opens(hold, &trace).unwrap_or(u64::MAX));
    }

    #[test]
    fn every_trace_ends_by_the_deadline_and_only_an_open_gate_reports_a_pass(
        hold in 0..9_u64,
        timeout in 1..20_u64,
        trace in r"[....x?p1]{1,12}",
        open in 0..4_u64,
    ) {
        let mut taken = 0;
        let (opened, gate) = play(hold, timeout, trace.chars().cycle().map(reading).inspect(|_| taken += 1));
        prop_assert!(taken <= timeout + 2 && opened.is_none_or(|second| second <= timeout));
        prop_assert_eq!(Verdict::of(&gate.conclude(interruption(seconds(open)), true)) == Verdict::Pass, opened.is_some());
    }
}

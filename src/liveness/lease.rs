//! Two proofs of life from a Lease: that it has not lapsed, and the stricter one that it is seen to renew.

use super::history::{LeaseHistory, Liveness, RENEWALS};
use crate::engine::{Check, Finding, State};
use crate::text;

/// Passes once the Lease has been seen to renew twice.
pub fn judge(check: Check, subject: &str, history: Option<&LeaseHistory>) -> Finding {
    let finding = |state: State, detail: String, brief: &str| {
        Finding::new(check, subject, state, detail).brief(format!("{subject} {brief}"))
    };
    let Some(history) = history else {
        return finding(State::Pending, "none seen so far".into(), "not seen to renew");
    };
    let (seen, silence) = (history.renewals, text::span(history.silence()));
    match history.liveness() {
        Liveness::Proven => finding(State::Pass, "seen to renew".into(), "renews"),
        liveness if !history.is_held() => {
            let state = if liveness == Liveness::Lapsed {
                State::Fail
            } else {
                State::Pending
            };
            finding(state, format!("absent or not held for {silence}"), "absent")
        }
        Liveness::Awaited => {
            let detail = format!("saw {seen} of {RENEWALS} renewals needed; unchanged for {silence}");
            let brief = if seen == 0 {
                "not seen to renew"
            } else {
                "seen to renew only once"
            };
            finding(State::Pending, detail, brief)
        }
        Liveness::Lapsed => finding(State::Fail, format!("not renewed for {silence}"), "not renewed"),
    }
}

/// The finding that blocks if a kubelet's Lease has lapsed, or may have. One reading shows that, where it has an age.
pub fn lapse(check: Check, history: Option<&LeaseHistory>) -> Option<Finding> {
    let history = history.filter(|history| history.is_held())?;
    if history.has_lapsed() {
        return Some(judge(check, "Lease", Some(history)));
    }
    if history.age.is_some() || history.renewals > 0 {
        return None;
    }
    let detail = "its age cannot be told from the API server's reply, so it has to be seen to renew";
    Some(check.pending("Lease", detail).brief("Lease not seen to renew"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Lease;
    use crate::engine::Sample;
    use crate::liveness::history::LeaseHistories;
    use crate::testing::seeded;
    use proptest::prelude::*;
    use std::time::{Duration, UNIX_EPOCH};

    /// What blocks after readings of (second, when it was written, the reply's date).
    fn after(readings: &[(u64, u64, Option<u64>)]) -> Option<State> {
        let time = |second: u64| UNIX_EPOCH + Duration::from_secs(second);
        let mut histories = LeaseHistories::default();
        for &(second, written, served) in readings {
            let lease = Lease {
                renew_time: Some(written.to_string()),
                written: Some(time(written)),
                served: served.map(time),
                ..Lease::absent("n")
            };
            let at = Duration::from_secs(second);
            let sample = Sample {
                series: 0,
                started: at,
                ended: at,
                leases: vec![lease],
            };
            histories.follow(Ok(sample)).unwrap();
        }
        lapse(Check::Proof, histories.get("n")).map(|finding| finding.state)
    }

    #[test]
    fn a_lease_with_no_age_has_to_be_seen_to_renew() {
        assert_eq!(after(&[(0, 100, None)]), Some(State::Pending));
        assert_eq!(after(&[(0, 100, Some(90))]), Some(State::Pending));
        assert_eq!(after(&[(0, 100, None), (5, 110, None)]), None);
        assert_eq!(
            after(&[(0, 100, None), (5, 110, None), (21, 110, None)]),
            Some(State::Fail)
        );
    }

    #[test]
    fn a_renewal_that_is_seen_outweighs_a_date_from_a_clock_that_is_ahead() {
        let readings = [
            (0, 100, Some(169)),
            (1, 110, Some(170)),
            (9, 110, Some(178)),
            (17, 110, Some(186)),
        ];
        assert_eq!(after(&readings[..1]), Some(State::Fail));
        assert_eq!(after(&readings[..3]), None);
        assert_eq!(after(&readings), Some(State::Fail));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn whole_seconds_never_make_a_live_lease_lapse(written_ms in 0..5000_u64, age_ms in 13_000..18_000_u64) {
            let state = after(&[(0, written_ms / 1000, Some((written_ms + age_ms) / 1000))]);
            prop_assert!(age_ms > 15_000 || state.is_none());
            prop_assert!(age_ms < 16_000 || state == Some(State::Fail));
        }
    }
}

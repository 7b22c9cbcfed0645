//! Proof of life from a Lease that is seen to renew.

use super::history::{LeaseHistory, Liveness, RENEWALS};
use crate::engine::{Check, Finding, State};
use crate::text;

pub fn judge(check: Check, subject: &str, history: Option<&LeaseHistory>) -> Finding {
    let finding = |state: State, detail: String, brief: &str| {
        Finding::new(check, subject, state, detail).brief(format!("{subject} {brief}"))
    };
    let Some(history) = history else {
        return finding(State::Pending, "none seen so far".into(), "not seen to renew");
    };
    let (seen, unchanged) = (history.renewals, text::span(history.unchanged_for));
    match history.liveness() {
        Liveness::Proven => finding(State::Pass, "seen to renew".into(), "renews"),
        liveness if !history.is_held() => {
            let state = if liveness == Liveness::Silent {
                State::Fail
            } else {
                State::Pending
            };
            finding(state, format!("absent or not held for {unchanged}"), "absent")
        }
        Liveness::Awaited => {
            let detail = format!("saw {seen} of {RENEWALS} renewals needed; unchanged for {unchanged}");
            finding(
                State::Pending,
                detail,
                if seen == 0 {
                    "not seen to renew"
                } else {
                    "seen to renew only once"
                },
            )
        }
        Liveness::Silent => finding(State::Fail, format!("not renewed for {unchanged}"), "not renewed"),
    }
}

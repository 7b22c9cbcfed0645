//! What watching Leases over time has shown.
//!
//! A renewal is a change of `renewTime` between two of our own readings. No two clocks are compared.

use crate::api::Lease;
use crate::engine::Sample;
use crate::fault::Fault;
use std::collections::HashMap;

use std::rc::Rc;
use std::time::Duration;

/// One is too few: a restarted kubelet renews once just before it reports that it is not Ready.
pub const RENEWALS: u32 = 2;

/// However short a Lease is, a silence below this may be only our own poll's delay.
const SHORTEST_SILENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Proven,
    /// Not watched for long enough to tell.
    Awaited,
    Silent,
}

#[derive(Clone, Debug)]
pub struct LeaseHistory {
    renew_time: Option<String>,
    changed_at: Duration,
    /// Renewals seen since the last silence.
    pub renewals: u32,
    pub unchanged_for: Duration,
    pub duration: Duration,
}

impl LeaseHistory {
    pub fn is_held(&self) -> bool {
        self.renew_time.is_some()
    }

    pub fn liveness(&self) -> Liveness {
        // A kubelet renews four times in its Lease's duration, so by one and a half periods it has missed one.
        if self.unchanged_for > SHORTEST_SILENCE.max(self.duration * 3 / 8) {
            Liveness::Silent
        } else if self.renewals >= RENEWALS {
            Liveness::Proven
        } else {
            Liveness::Awaited
        }
    }
}

/// The histories of a set of Leases, by name, over an unbroken series of samples.
#[derive(Clone, Debug, Default)]
pub struct LeaseHistories {
    series: u64,
    by_name: Rc<HashMap<String, LeaseHistory>>,
}

impl LeaseHistories {
    pub fn get(&self, name: &str) -> Option<&LeaseHistory> {
        self.by_name.get(name)
    }

    /// Adds a sample, and returns what is known now.
    ///
    /// This is the one place that forgets. A change across a break may be long past, and a silence the API server's.
    pub fn follow(&mut self, sample: Result<Sample, Fault>) -> Result<Self, Fault> {
        let earlier = std::mem::take(self);
        let Sample {
            series,
            started,
            ended,
            leases,
        } = sample?;
        let next = |Lease {
                        name,
                        renew_time,
                        duration,
                    }: Lease| {
            let (changed_at, renewals) = match earlier.get(&name).filter(|_| earlier.series == series) {
                Some(last) if last.renew_time == renew_time => (last.changed_at, last.renewals),
                Some(last) if renew_time.is_some() => match last.liveness() {
                    Liveness::Silent => (ended, 1),
                    _ => (ended, last.renewals.saturating_add(1)),
                },
                _ => (ended, 0),
            };
            let unchanged_for = started.saturating_sub(changed_at);
            (
                name,
                LeaseHistory {
                    renew_time,
                    changed_at,
                    renewals,
                    unchanged_for,
                    duration,
                },
            )
        };
        *self = Self {
            series,
            by_name: Rc::new(leases.into_iter().map(next).collect()),
        };
        Ok(self.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The liveness after readings of (second, renewTime). "" is an absent Lease, "?" a failure, "|" a new series.
    fn after(readings: &[(u64, &str)]) -> Liveness {
        let (mut histories, mut series) = (LeaseHistories::default(), 0);
        for &(second, text) in readings {
            let at = Duration::from_secs(second);
            series += u64::from(text.starts_with('|'));
            let leases = vec![Lease {
                renew_time: (!text.is_empty()).then(|| text.to_owned()),
                ..Lease::absent("n")
            }];
            let sample = Sample {
                series,
                started: at,
                ended: at,
                leases,
            };
            let _ = histories.follow(if text == "?" {
                Err(Fault::new("blind"))
            } else {
                Ok(sample)
            });
        }
        histories.get("n").unwrap().liveness()
    }

    #[test]
    fn two_renewals_prove_life_and_one_does_not() {
        assert_eq!(after(&[(0, "a"), (1, "b"), (9, "b")]), Liveness::Awaited);
        assert_eq!(after(&[(0, "a"), (1, "b"), (11, "c")]), Liveness::Proven);
    }

    #[test]
    fn proof_lapses_when_a_renewal_is_missed_and_must_be_earned_again() {
        assert_eq!(after(&[(0, "a"), (1, "b"), (11, "c"), (27, "c")]), Liveness::Silent);
        assert_eq!(
            after(&[(0, "a"), (1, "b"), (11, "c"), (27, "c"), (28, "d")]),
            Liveness::Awaited
        );
    }

    #[test]
    fn a_new_lease_counts_and_a_deleted_one_does_not() {
        assert_eq!(after(&[(0, ""), (10, "a"), (20, "b")]), Liveness::Proven);
        assert_eq!(after(&[(0, "a"), (1, "b"), (2, "")]), Liveness::Awaited);
    }

    #[test]
    fn nothing_counts_across_a_failed_reading_or_a_new_series() {
        assert_eq!(
            after(&[(0, "a"), (1, "b"), (2, "?"), (3, "c"), (4, "d")]),
            Liveness::Awaited
        );
        assert_eq!(after(&[(0, "a"), (1, "b"), (3, "|c"), (4, "d")]), Liveness::Awaited);
    }
}

//! What readings of Leases have shown.
//!
//! A Lease's age comes from one reading, and from the API server's clock alone. A renewal is a change of `renewTime`
//! between two readings. No node's clock is involved in either.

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

/// The two times that make an age count whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Proven,
    /// Not watched for long enough to tell.
    Awaited,
    /// It has missed a renewal, by its age or while we watched.
    Lapsed,
}

#[derive(Clone, Debug)]
pub struct LeaseHistory {
    renew_time: Option<String>,
    changed_at: Duration,
    /// Renewals seen since the last silence.
    pub renewals: u32,
    pub unchanged_for: Duration,
    pub duration: Duration,
    /// `None` where it cannot be told.
    pub age: Option<Duration>,
}

impl LeaseHistory {
    pub fn is_held(&self) -> bool {
        self.renew_time.is_some()
    }

    /// A kubelet renews four times in its Lease's duration, so by one and a half periods it has missed one.
    pub fn lapses_after(&self) -> Duration {
        self.duration * 3 / 8
    }

    /// How long it has gone without a renewal, as far as is known.
    pub fn silence(&self) -> Duration {
        self.age.unwrap_or_default().max(self.unchanged_for)
    }

    /// How long after this reading it cannot lapse, even if it is never renewed again.
    pub fn time_left(&self) -> Duration {
        match self.age {
            Some(age) => self.lapses_after().saturating_sub(age + ROUNDING),
            None if self.is_held() => Duration::ZERO,
            None => self.lapses_after(),
        }
    }

    /// A Lease that does not exist has not lapsed: a new kubelet's first comes after 10 s, and virtual kubelets have none.
    pub fn has_lapsed(&self) -> bool {
        self.is_held() && self.liveness() == Liveness::Lapsed
    }

    pub fn liveness(&self) -> Liveness {
        let is_too_old = self.age.is_some_and(|age| age >= self.lapses_after() + ROUNDING);
        if is_too_old || self.unchanged_for > SHORTEST_SILENCE.max(self.lapses_after()) {
            Liveness::Lapsed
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
    /// When the last sample was begun.
    started: Duration,
    by_name: Rc<HashMap<String, LeaseHistory>>,
}

impl LeaseHistories {
    pub fn get(&self, name: &str) -> Option<&LeaseHistory> {
        self.by_name.get(name)
    }

    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// Whether one of them is held, and has an age that cannot be told.
    pub fn lack_an_age(&self) -> bool {
        self.by_name
            .values()
            .any(|lease| lease.is_held() && lease.age.is_none())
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
        let oldest_renewal = ended.saturating_sub(earlier.started) + ROUNDING;
        let next = |lease: Lease| {
            let (changed_at, renewals, age) = match earlier.get(&lease.name).filter(|_| earlier.series == series) {
                Some(last) if last.renew_time == lease.renew_time => {
                    (last.changed_at, last.renewals, last.age.and(lease.age()))
                }
                Some(last) if lease.renew_time.is_some() => {
                    let before = if last.liveness() == Liveness::Lapsed {
                        0
                    } else {
                        last.renewals
                    };
                    // It was renewed since the last sample. A greater age means that the reply was dated by another
                    // clock than the renewal, such as a proxy's, so it says nothing.
                    let age = lease.age().filter(|age| *age <= oldest_renewal);
                    (ended, before.saturating_add(1), age)
                }
                _ => (ended, 0, lease.age()),
            };
            let history = LeaseHistory {
                renew_time: lease.renew_time,
                changed_at,
                renewals,
                unchanged_for: started.saturating_sub(changed_at),
                duration: lease.duration,
                age,
            };
            (lease.name, history)
        };
        *self = Self {
            series,
            started,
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
        assert_eq!(after(&[(0, "a"), (1, "b"), (11, "c"), (27, "c")]), Liveness::Lapsed);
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

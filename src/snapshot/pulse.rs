//! Leases, and what watching them over time has shown.
//!
//! A renewal is a change of `renewTime` between two of our own readings. No two clocks are compared.

use super::{FromObject, ObjectOf};
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

/// The kubelet's default, for a Lease that is absent or does not say.
const DEFAULT_DURATION: Duration = Duration::from_secs(40);

/// However short a Lease is, a silence below this may be only our own poll's delay.
const SHORTEST_SILENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Lease {
    pub name: String,
    /// `None` if the Lease is absent, or its holder gave it up.
    pub renew_time: Option<String>,
    pub duration: Duration,
}

impl Lease {
    pub fn absent(name: &str) -> Self {
        Self { name: name.to_owned(), renew_time: None, duration: DEFAULT_DURATION }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    holder_identity: Option<String>,
    renew_time: Option<String>,
    lease_duration_seconds: Option<u32>,
}

impl FromObject for Lease {
    type Api = k8s_openapi::api::coordination::v1::Lease;
    type Spec = Spec;
    type Status = IgnoredAny;

    fn from_object(object: ObjectOf<Self>) -> Self {
        let spec = object.spec;
        // A leader that shuts down writes a new renewTime with an empty holder.
        let is_released = spec.holder_identity.as_deref() == Some("");
        let seconds = spec.lease_duration_seconds.filter(|seconds| *seconds > 0);
        Self {
            name: object.metadata.name,
            renew_time: spec.renew_time.filter(|_| !is_released),
            duration: seconds.map_or(DEFAULT_DURATION, |seconds| Duration::from_secs(seconds.into())),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Proven,
    /// Not watched for long enough to tell.
    Awaited,
    Silent,
}

#[derive(Clone, Debug)]
pub struct Pulse {
    renew_time: Option<String>,
    changed_at: Duration,
    /// Renewals seen since the last silence.
    pub renewals: u32,
    pub unchanged_for: Duration,
    pub duration: Duration,
}

impl Pulse {
    pub fn is_held(&self) -> bool {
        self.renew_time.is_some()
    }

    pub fn liveness(&self, renewals_wanted: u32) -> Liveness {
        // A kubelet renews four times in its Lease's duration, so by one and a half periods it has missed one.
        if self.unchanged_for > SHORTEST_SILENCE.max(self.duration * 3 / 8) {
            Liveness::Silent
        } else if self.renewals >= renewals_wanted {
            Liveness::Proven
        } else {
            Liveness::Awaited
        }
    }
}

/// The pulses of a set of Leases, by name, over an unbroken run of readings.
///
/// After a gap, start from the default. A change across it may be long past, and a silence may be the API server's.
#[derive(Clone, Debug, Default)]
pub struct Pulses(Rc<HashMap<String, Pulse>>);

impl Pulses {
    pub fn get(&self, name: &str) -> Option<&Pulse> {
        self.0.get(name)
    }

    /// The pulses after these Leases were read between `started` and `ended`, on the gate's own clock.
    pub fn after(&self, started: Duration, ended: Duration, leases: Vec<Lease>) -> Self {
        let next = |Lease { name, renew_time, duration }: Lease| {
            let (changed_at, renewals) = match self.get(&name) {
                Some(last) if last.renew_time == renew_time => (last.changed_at, last.renewals),
                Some(last) if renew_time.is_some() => match last.liveness(0) {
                    Liveness::Silent => (ended, 1),
                    _ => (ended, last.renewals.saturating_add(1)),
                },
                _ => (ended, 0),
            };
            let unchanged_for = started.saturating_sub(changed_at);
            (name, Pulse { renew_time, changed_at, renewals, unchanged_for, duration })
        };
        Self(Rc::new(leases.into_iter().map(next).collect()))
    }

    pub fn forget_renewals(&mut self) {
        Rc::make_mut(&mut self.0).values_mut().for_each(|pulse| pulse.renewals = 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The liveness, for two renewals, after readings of (second, renewTime); "" is an absent Lease.
    fn after(readings: &[(u64, &str)]) -> Liveness {
        let mut pulses = Pulses::default();
        for &(second, renew_time) in readings {
            let at = Duration::from_secs(second);
            let renew_time = (!renew_time.is_empty()).then(|| renew_time.to_owned());
            pulses = pulses.after(at, at, vec![Lease { renew_time, ..Lease::absent("n") }]);
        }
        pulses.get("n").unwrap().liveness(2)
    }

    #[test]
    fn two_renewals_prove_life_and_one_does_not() {
        assert_eq!(after(&[(0, "a"), (1, "b"), (9, "b")]), Liveness::Awaited);
        assert_eq!(after(&[(0, "a"), (1, "b"), (11, "c")]), Liveness::Proven);
    }

    #[test]
    fn proof_lapses_when_a_renewal_is_missed_and_must_be_earned_again() {
        assert_eq!(after(&[(0, "a"), (1, "b"), (11, "c"), (27, "c")]), Liveness::Silent);
        assert_eq!(after(&[(0, "a"), (1, "b"), (11, "c"), (27, "c"), (28, "d")]), Liveness::Awaited);
    }

    #[test]
    fn a_new_lease_counts_and_a_deleted_one_does_not() {
        assert_eq!(after(&[(0, ""), (10, "a"), (20, "b")]), Liveness::Proven);
        assert_eq!(after(&[(0, "a"), (1, "b"), (2, "")]), Liveness::Awaited);
    }
}

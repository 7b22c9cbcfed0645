//! Follows the workloads of a drain from reading to reading.

use super::availability::{Availability, Recovery};
use crate::api::Pod;
use crate::health::pods::fingerprint;
use crate::update::baseline::AcceptedLosses;
use crate::update::workloads::{Counts, Workload, WorkloadPods, ready_for};
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

/// By the workload's name.
pub type Availabilities = BTreeMap<String, Availability>;

pub struct Applications<'a> {
    node: String,
    accepted: &'a AcceptedLosses,
    /// Nothing can wait for a node that leaves for good.
    is_leaving: bool,
    /// What the record is to hold.
    pub counts: BTreeMap<String, Counts>,
    /// Those that this run has counted before it evicted any of their pods.
    counted: BTreeSet<String>,
    /// Those that have a pod to evict which allows downtime.
    may_be_down: BTreeSet<String>,
    availabilities: Availabilities,
    /// Those that have no pod left to evict, and have been back since. They are not read again.
    finished: BTreeSet<String>,
    /// For each Ready pod, by its uid: its fingerprint, when that was first seen, and how long it had been Ready by then.
    ready_since: BTreeMap<String, (u64, Duration, Duration)>,
}

impl<'a> Applications<'a> {
    pub fn new(
        node: String,
        recorded: BTreeMap<String, Counts>,
        accepted: &'a AcceptedLosses,
        is_leaving: bool,
    ) -> Self {
        Self {
            node,
            accepted,
            is_leaving,
            counts: recorded,
            counted: BTreeSet::new(),
            may_be_down: BTreeSet::new(),
            availabilities: Availabilities::new(),
            finished: BTreeSet::new(),
            ready_since: BTreeMap::new(),
        }
    }

    /// Takes in the pods that are to leave, and returns the names of their workloads.
    pub fn note_leaving<'p>(&mut self, pods: impl Iterator<Item = &'p Pod>, now: SystemTime) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for pod in pods {
            let Some(Workload { name, .. }) = Workload::of(pod) else {
                continue;
            };
            if pod.is_live() {
                self.counts.entry(name.clone()).or_insert_with(|| {
                    let mut counts = Counts::default();
                    counts.add_here(&[pod], now);
                    counts
                });
                self.finished.remove(&name);
            }
            if pod.allows_downtime {
                self.may_be_down.insert(name.clone());
            }
            names.insert(name);
        }
        names
    }

    /// Those that have to be read. An earlier drain's are among them, so that a second try does not pass without them.
    pub fn to_read(&self, leaving: &BTreeSet<String>) -> Vec<(&String, &Counts)> {
        let is_open = |name: &String, counts: &Counts| {
            !self.finished.contains(name) && (counts.total.is_some() || leaving.contains(name))
        };
        self.counts
            .iter()
            .filter(|(name, counts)| is_open(name, counts))
            .collect()
    }

    /// Takes in a census, and returns where all stand. `elapsed` is the time on the gate's own clock.
    pub fn follow(
        &mut self,
        census: &WorkloadPods,
        leaving: &BTreeSet<String>,
        is_only_node: bool,
        now: SystemTime,
        elapsed: Duration,
    ) -> Availabilities {
        for (name, members) in census {
            let is_first = self.counted.insert(name.clone());
            members
                .pods
                .iter()
                .for_each(|pod| self.note_readiness(pod, is_first, now, elapsed));
            let Some(counts) = self.counts.get_mut(name) else {
                continue;
            };
            if is_first && leaving.contains(name) {
                counts.add_total(&members.pods.iter().collect::<Vec<_>>(), &self.node, now);
            }
            let ready_for = |pod: &Pod| {
                self.ready_since
                    .get(&pod.uid)
                    .map_or(Duration::ZERO, |(_, seen_at, age)| elapsed - *seen_at + *age)
            };
            let mut availability = Availability::new(counts, members, ready_for, now);
            let may_be_down = is_only_node || self.may_be_down.contains(name);
            if self.accepted.accepts_fall_to(name, availability.ready.len() as f64) {
                availability.recovery = Recovery::Back;
            } else if availability.recovery == Recovery::Awaited && is_only_node {
                availability.recovery = Recovery::WaitsForNode;
            } else if availability.recovery == Recovery::WaitsForNode && self.is_leaving && !may_be_down {
                availability.recovery = Recovery::Awaited;
            }
            if availability.recovery == Recovery::Back && !leaving.contains(name) {
                self.finished.insert(name.clone());
            }
            self.availabilities.insert(name.clone(), availability);
        }
        self.note_waiting();
        self.availabilities.clone()
    }

    /// For a drain that has passed. What has come back may be down again while this node is, and a later drain must not
    /// wait for that.
    pub fn forget_totals_that_are_back(&mut self) {
        self.counts
            .values_mut()
            .filter(|counts| !counts.waits)
            .for_each(|counts| counts.total = None);
    }

    fn note_readiness(&mut self, pod: &Pod, is_first_look: bool, now: SystemTime, elapsed: Duration) {
        let present = fingerprint(pod).value;
        if !pod.is_ready() {
            self.ready_since.remove(&pod.uid);
        } else if self
            .ready_since
            .get(&pod.uid)
            .is_none_or(|(known, ..)| *known != present)
        {
            // Another node's clock is trusted only for the time before the drain.
            let age = if is_first_look {
                ready_for(pod, now)
            } else {
                Duration::ZERO
            };
            self.ready_since.insert(pod.uid.clone(), (present, elapsed, age));
        }
    }

    /// Once a single replica waits for this node, as a database on a local volume does, the other single replicas may
    /// be unable to start without it.
    fn note_waiting(&mut self) {
        let is_waiting_single =
            |availability: &Availability| availability.replicas == 1 && availability.recovery == Recovery::WaitsForNode;
        let singles_wait = !self.is_leaving && self.availabilities.values().any(is_waiting_single);
        for (name, availability) in &mut self.availabilities {
            if singles_wait && availability.replicas == 1 && availability.recovery == Recovery::Awaited {
                availability.recovery = Recovery::WaitsForNode;
            }
            if let Some(counts) = self.counts.get_mut(name) {
                counts.waits |= availability.recovery == Recovery::WaitsForNode;
            }
        }
    }
}

//! Follows the workloads of a drain from reading to reading.

use super::standing::{Comeback, Standing};
use crate::api::Pod;
use crate::health::pods::fingerprint;
use crate::update::baseline::AcceptedLosses;
use crate::update::workloads::{Census, Counts, STEADY_AFTER, Workload};
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

/// By the workload's name.
pub type Standings = BTreeMap<String, Standing>;

pub struct Applications<'a> {
    accepted: &'a AcceptedLosses,
    /// Nothing can wait for a node that leaves for good.
    is_leaving: bool,
    /// What the record is to hold.
    pub counts: BTreeMap<String, Counts>,
    /// Those that this run has counted before it evicted any of their pods.
    counted: BTreeSet<String>,
    /// Those that have a pod to evict which allows downtime.
    may_be_down: BTreeSet<String>,
    standings: Standings,
    /// Those that have no pod left to evict, and have been back since. They are not read again.
    finished: BTreeSet<String>,
    /// For each Ready pod, by its uid: its fingerprint, and from when on it is steady by the gate's own clock.
    steady_from: BTreeMap<String, (u64, Duration)>,
}

impl<'a> Applications<'a> {
    pub fn new(recorded: BTreeMap<String, Counts>, accepted: &'a AcceptedLosses, is_leaving: bool) -> Self {
        Self {
            accepted,
            is_leaving,
            counts: recorded,
            counted: BTreeSet::new(),
            may_be_down: BTreeSet::new(),
            standings: Standings::new(),
            finished: BTreeSet::new(),
            steady_from: BTreeMap::new(),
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
        census: &Census,
        leaving: &BTreeSet<String>,
        is_only_node: bool,
        now: SystemTime,
        elapsed: Duration,
    ) -> Standings {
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
                counts.add_total(&members.pods.iter().collect::<Vec<_>>(), now);
            }
            let is_steady = |pod: &Pod| self.steady_from.get(&pod.uid).is_some_and(|(_, from)| elapsed >= *from);
            let mut standing = Standing::new(counts, members, is_steady, now);
            let may_be_down = is_only_node || self.may_be_down.contains(name);
            if self.accepted.accepts_fall_to(name, standing.ready.len() as f64) {
                standing.comeback = Comeback::Back;
            } else if standing.comeback == Comeback::WaitsForNode && self.is_leaving && !may_be_down {
                standing.comeback = Comeback::Awaited;
            }
            if standing.comeback == Comeback::Back && !leaving.contains(name) {
                self.finished.insert(name.clone());
            }
            self.standings.insert(name.clone(), standing);
        }
        self.note_waiting();
        self.standings.clone()
    }

    fn note_readiness(&mut self, pod: &Pod, is_first_look: bool, now: SystemTime, elapsed: Duration) {
        let present = fingerprint(pod).value;
        if !pod.is_ready() {
            self.steady_from.remove(&pod.uid);
        } else if self
            .steady_from
            .get(&pod.uid)
            .is_none_or(|(known, _)| *known != present)
        {
            // Another node's clock is trusted only for the time before the drain.
            let has_time = !pod.ready.last_transition_time.is_empty();
            let age = if has_time {
                pod.ready.age(now).unwrap_or_default()
            } else {
                STEADY_AFTER
            };
            let left = if is_first_look {
                STEADY_AFTER.saturating_sub(age)
            } else {
                STEADY_AFTER
            };
            self.steady_from.insert(pod.uid.clone(), (present, elapsed + left));
        }
    }

    /// Once a single replica waits for this node, as a database on a local volume does, the other single replicas may
    /// be unable to start without it.
    fn note_waiting(&mut self) {
        let is_waiting_single =
            |standing: &Standing| standing.replicas == 1 && standing.comeback == Comeback::WaitsForNode;
        let singles_wait = !self.is_leaving && self.standings.values().any(is_waiting_single);
        for (name, standing) in &mut self.standings {
            if singles_wait && standing.replicas == 1 && standing.comeback == Comeback::Awaited {
                standing.comeback = Comeback::WaitsForNode;
            }
            if let Some(counts) = self.counts.get_mut(name) {
                counts.waits = standing.comeback == Comeback::WaitsForNode;
            }
        }
    }
}

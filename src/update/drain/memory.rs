//! What a drain carries from one reading to the next.

use super::consent::Treatment;
use super::evictions::{Eviction, Evictions};
use super::moves::{Standing, Symptom, is_failing};
use super::plan::Plan;
use super::snapshot::{Departures, LeavingPod, Snapshot};
use super::surges::NoSurge;
use super::ties::Mobility;
use crate::api::{Pod, Service, timestamp};
use crate::health::pods::fingerprint;
use crate::health::readiness::ready_for;
use crate::text;
use crate::update::baseline::Baseline;
use crate::update::workloads::{Counts, Members, WorkloadPods, by_workload, namespace_of};
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

/// A workload that is at rest is read again this often, in case a replacement has begun to fail.
const REST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Memory {
    /// What the record is to hold.
    pub baseline: Baseline,
    pub evictions: Evictions,
    pub workloads: WorkloadPods,
    /// Those that this run has read.
    seen: BTreeSet<String>,
    /// Those that this run has counted before it evicted any of their pods.
    counted: BTreeSet<String>,
    /// Those whose moves this run has seen to their end.
    finished: BTreeSet<String>,
    /// What has turned out to stand against a pod's surge, by its uid.
    pub ruled_out: BTreeMap<String, NoSurge>,
    /// The uids of the pods that have been given back to their ReplicaSets.
    pub put_back: BTreeSet<String>,
    pub departures: Departures,
    /// The surged workloads that have no replacement, and since when they have been the same.
    not_made: (BTreeSet<String>, Duration),
    /// Those that have nothing under way, and nothing to evict next.
    at_rest: BTreeSet<String>,
    /// Since when the plan has waited for nothing but one more look at every workload.
    pub last_look_since: Option<Duration>,
    /// The latest plan found the drain over, so the other nodes are to be read.
    pub is_over: bool,
    /// The workloads behind each Service that has had two Ready pods, by its path.
    served_by: BTreeMap<String, BTreeSet<String>>,
    /// For each Ready pod, by its uid: its fingerprint, when that was first seen, and how long it had been Ready by then.
    ready_since: BTreeMap<String, (u64, Duration, Duration)>,
    failing_since: BTreeMap<String, Duration>,
    /// The uids of the replacements that have been back, and of the pods that the drain waits to see gone.
    pub been_back: BTreeSet<String>,
    still_here: BTreeSet<String>,
    last_change: Duration,
    /// The most pods that any reading had to move.
    pub most_leaving: usize,
}

impl Memory {
    pub fn new(baseline: Baseline) -> Self {
        Self {
            baseline,
            ..Self::default()
        }
    }

    /// When the drain's first try began. `now` is by the API server's clock.
    pub fn began(&mut self, now: SystemTime) -> SystemTime {
        // A drain of release 0.3.0 kept its counts, but not its time.
        let was_begun = self
            .baseline
            .workloads
            .0
            .values()
            .any(|counts| counts.total.is_some() && !counts.waits);
        let first = if was_begun {
            self.baseline.taken.clone()
        } else {
            text::time(now)
        };
        timestamp(self.baseline.drain_began.get_or_insert(first)).unwrap_or(now)
    }

    /// Takes in the workloads' pods that are to leave, and returns the names of those workloads.
    pub fn note_leaving(&mut self, pods: &[&Pod], now: SystemTime) -> BTreeSet<String> {
        let by_workload = by_workload(pods.iter().copied());
        for (name, pods) in &by_workload {
            self.baseline
                .workloads
                .0
                .entry(name.clone())
                .or_default()
                .add_here(pods, now);
            if self.finished.remove(name) {
                self.counted.remove(name);
            }
        }
        by_workload.into_keys().collect()
    }

    /// An earlier try's are among them, so that a second try does not pass without them.
    pub fn followed(&self, leaving: &BTreeSet<String>) -> impl Iterator<Item = (&String, &Counts)> {
        let workloads = self.baseline.workloads.0.iter();
        workloads.filter(|(name, counts)| {
            !self.finished.contains(*name) && (counts.total.is_some() || leaving.contains(*name))
        })
    }

    pub fn read_at(&self, workload: &str) -> Option<Duration> {
        Some(self.workloads.get(workload)?.as_ref().ok()?.read_at)
    }

    pub fn is_due(&self, workload: &str, elapsed: Duration) -> bool {
        let is_recent = |at: Duration| elapsed < at + REST && self.last_look_since.is_none_or(|since| at >= since);
        !self.at_rest.contains(workload) || !self.read_at(workload).is_some_and(is_recent)
    }

    /// Takes in whole namespaces, as they were read just now.
    pub fn note_workloads(
        &mut self,
        read: WorkloadPods,
        mobility: &BTreeMap<String, Mobility>,
        node: &str,
        began: SystemTime,
        now: SystemTime,
    ) {
        let namespaces = BTreeSet::from_iter(read.keys().map(|name| namespace_of(name)));
        self.workloads
            .retain(|name, _| !namespaces.contains(namespace_of(name)));
        for (name, members) in &read {
            let Ok(members) = members else { continue };
            let is_first_look = self.seen.insert(name.clone());
            for pod in &members.pods {
                self.time_pod(pod, members, is_first_look, now);
            }
            let has_pods_to_move = members.pods.iter().any(|pod| mobility.contains_key(&pod.uid));
            if let Some(counts) = self.baseline.workloads.0.get_mut(name)
                && has_pods_to_move
                && self.counted.insert(name.clone())
            {
                counts.begin_drain(&members.pods, node, began, now);
                let here = || {
                    members
                        .pods
                        .iter()
                        .filter(|pod| pod.node == node && !counts.was_broken(pod))
                };
                let gone = counts.moving().saturating_sub(here().count() as u32);
                let tied_here = here()
                    .filter(|pod| mobility.get(&pod.uid) == Some(&Mobility::Tied))
                    .count();
                counts.tied = counts.tied.min(gone) + tied_here as u32;
            }
        }
        self.workloads.extend(read);
    }

    fn time_pod(&mut self, pod: &Pod, members: &Members, is_first_look: bool, now: SystemTime) {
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
            self.ready_since
                .insert(pod.uid.clone(), (present, members.read_at, age));
        }
        if is_failing(pod, self.ready_for(pod, members), now) {
            self.failing_since.entry(pod.uid.clone()).or_insert(members.read_at);
        } else {
            self.failing_since.remove(&pod.uid);
        }
    }

    fn ready_for(&self, pod: &Pod, members: &Members) -> Duration {
        let since = self.ready_since.get(&pod.uid);
        since.map_or(Duration::ZERO, |(_, seen_at, age)| {
            members.read_at.saturating_sub(*seen_at) + *age
        })
    }

    fn pods(&self) -> impl Iterator<Item = (&String, &Members, &Pod)> {
        let seen = self
            .workloads
            .iter()
            .filter_map(|(name, members)| Some((name, members.as_deref().ok()?)));
        seen.flat_map(|(name, members)| members.pods.iter().map(move |pod| (name, members, pod)))
    }

    /// Those of every workload that has been read.
    pub fn all_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods().map(|(.., pod)| pod)
    }

    /// How long each pod has been Ready, and how long each has been failing, by their uids.
    pub fn times(&self) -> (BTreeMap<String, Duration>, BTreeMap<String, Duration>) {
        let (mut ready, mut failing) = (BTreeMap::new(), BTreeMap::new());
        for (_, members, pod) in self.pods() {
            ready.insert(pod.uid.clone(), self.ready_for(pod, members));
            failing.extend(
                self.failing_since
                    .get(&pod.uid)
                    .map(|since| (pod.uid.clone(), members.read_at.saturating_sub(*since))),
            );
        }
        (ready, failing)
    }

    /// Those of the Services that have a floor, each with the workloads behind it.
    pub fn services_with_floors(
        &mut self,
        services: &[Service],
        began: SystemTime,
    ) -> Vec<(Service, BTreeSet<String>)> {
        let mut found = Vec::new();
        for service in services {
            // A new pod stands for one that was Ready before an earlier try evicted it.
            let counts = |pod: &Pod| service.selects(pod) && (pod.is_ready() || pod.created >= Some(began));
            let behind: Vec<String> = self
                .pods()
                .filter(|(.., pod)| counts(pod))
                .map(|(name, ..)| name.clone())
                .collect();
            if behind.len() >= 2 {
                self.served_by.entry(service.path()).or_default().extend(behind);
            }
            found.extend(
                self.served_by
                    .get(&service.path())
                    .map(|names| (service.clone(), names.clone())),
            );
        }
        found
    }

    /// Takes in what was made of a snapshot. Returns whether the drain has made progress.
    pub fn take_in(&mut self, snapshot: &Snapshot, plan: &Plan, has_passed: bool) -> bool {
        self.last_look_since = plan
            .wants_last_look
            .then(|| self.last_look_since.unwrap_or(snapshot.elapsed));
        self.is_over = plan.is_over;
        self.most_leaving = self.most_leaving.max(snapshot.leaving.len());
        self.at_rest.clone_from(&plan.at_rest);
        self.note_surges(snapshot, plan);
        let been_back = self.been_back.len();
        for (name, standing) in &plan.standings {
            let Some(counts) = self.baseline.workloads.0.get_mut(name) else {
                continue;
            };
            counts.waits |= standing.waiting > 0;
            if let Some((Symptom::Preempting, Some(pod))) = &standing.gravest {
                let node = pod.nominated_node.clone();
                self.departures.preemptions.insert(name.clone(), node);
            }
            self.been_back.extend(standing.back.iter().map(|pod| pod.uid.clone()));
            if !has_passed && !plan.finishes_moves {
                continue;
            }
            let has_pods_to_evict = snapshot.to_evict(name).next().is_some();
            if counts.waits || (!has_passed && has_pods_to_evict) || (standing.under_way > 0 && !has_passed) {
                counts.finish_moves(&standing.back);
            } else {
                // What has come back may be down again while this node is, and a later drain must not wait for that.
                counts.end_drain();
                self.finished.insert(name.clone());
            }
        }
        if has_passed {
            self.baseline.drain_began = None;
        }
        self.note_progress(snapshot, plan, self.been_back.len() > been_back)
    }

    /// Returns whether a replacement has come back, a pod has ended, or one is within its own grace period.
    fn note_progress(&mut self, snapshot: &Snapshot, plan: &Plan, has_one_come_back: bool) -> bool {
        let leaving = snapshot.leaving.iter().map(|it| &it.pod);
        let at_work = snapshot.staying.iter().filter(|(_, it)| *it == Treatment::Awaited);
        let here = leaving
            .clone()
            .chain(at_work.map(|(pod, _)| pod))
            .map(|pod| pod.uid.clone())
            .collect();
        let earlier = std::mem::replace(&mut self.still_here, here);
        let has_moved_on = has_one_come_back || !earlier.is_subset(&self.still_here);
        let evicts_anew = |it: &LeavingPod| it.eviction == Eviction::Untried && plan.actions.contains_key(&it.pod.uid);
        if has_moved_on || snapshot.leaving.iter().any(evicts_anew) {
            self.last_change = snapshot.elapsed;
        }
        has_moved_on
            || leaving
                .clone()
                .any(|pod| pod.grace_ends > Some(pod.served.unwrap_or(snapshot.now)))
    }

    fn note_surges(&mut self, snapshot: &Snapshot, plan: &Plan) {
        let lacks_pod =
            |standing: &Standing| standing.is_surged && matches!(standing.gravest, Some((Symptom::NotMade, _)));
        let not_made = plan.standings.iter().filter(|(_, it)| lacks_pod(it));
        let not_made: BTreeSet<String> = not_made.map(|(name, _)| name.clone()).collect();
        if not_made != self.not_made.0 {
            self.not_made = (not_made, snapshot.elapsed);
        }
        for leaving in snapshot
            .leaving
            .iter()
            .filter(|it| plan.takes_down(it) && !snapshot.is_tied(&it.pod))
        {
            let reason = snapshot.surges.get(&leaving.pod.uid).and_then(|it| it.clone().err());
            let reason = reason.unwrap_or(NoSurge::because("its loss is accepted"));
            let entry = leaving.workload.clone().map(|name| (name, reason));
            self.departures.not_surged.extend(entry);
        }
    }

    pub fn no_pod_made_for(&self, elapsed: Duration) -> Duration {
        if self.not_made.0.is_empty() {
            Duration::ZERO
        } else {
            elapsed - self.not_made.1
        }
    }

    pub fn unchanged_for(&self, elapsed: Duration) -> Duration {
        elapsed - self.last_change
    }
}

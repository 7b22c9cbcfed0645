//! Which pods may be evicted now. The order keeps applications serving, and lets a drain that cannot end do little harm.

use super::applications::Availabilities;
use super::availability::{Availability, Recovery};
use super::consent::is_job;
use super::evictions::Progress;
use crate::api::{Owner, Pod};

use crate::update::baseline::AcceptedLosses;
use crate::update::workloads::Workload;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// How long a pod whose eviction was refused is left alone. It is just below the poll, which is never early.
const RETRY: Duration = Duration::from_millis(900);

/// A group starts when the earlier ones are gone, and their workloads are back or wait for this node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    /// Their replacements test the other nodes, at no cost to the application.
    Replicated,
    Single,
    /// Jobs and pods with no controller, whose work is lost.
    Irreplaceable,
    /// The others may need them in order to end.
    Critical,
    /// It may be the only one, and then nothing detaches a volume once it has gone.
    CsiController,
}

/// Why a pod is not evicted now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delay {
    /// For pods that are left to finish, for an earlier group, or for the next try after a refusal.
    Later,
    /// A quarter of this workload is away.
    Quarter(String),
    /// It is the last Ready pod of this workload.
    LastReady(String),
}

pub struct Situation<'a> {
    pub leaving: &'a [(Pod, Progress)],
    pub availabilities: &'a Availabilities,
    pub accepted: &'a AcceptedLosses,
    pub is_down: bool,
    pub is_only_node: bool,
    pub awaits_jobs: bool,
    /// The volumes of the pods that have gone are detached.
    pub volumes_are_free: bool,
    pub elapsed: Duration,
}

pub fn is_csi_controller(pod: &Pod) -> bool {
    pod.container_names
        .iter()
        .any(|name| name.ends_with("attacher") || name == "csi-provisioner")
}

/// One pod that is to leave.
struct Entry<'a> {
    pod: &'a Pod,
    progress: &'a Progress,
    group: Group,
    workload: Option<(&'a String, &'a Availability)>,
}

impl Entry<'_> {
    /// Whether it is yet to be evicted.
    fn is_open(&self) -> bool {
        !self.pod.is_terminating && matches!(self.progress, Progress::Untried | Progress::Refused(_))
    }
}

impl<'a> Situation<'a> {
    fn entry(&self, (pod, progress): &'a (Pod, Progress)) -> Entry<'a> {
        let workload = Workload::of(pod).and_then(|workload| self.availabilities.get_key_value(&workload.name));
        let group = if is_csi_controller(pod) {
            Group::CsiController
        } else if pod.is_critical {
            Group::Critical
        } else if is_job(pod) || pod.owner == Owner::Nobody {
            Group::Irreplaceable
        } else {
            workload.map_or(Group::Single, |(_, availability)| group_of(availability))
        };
        Entry {
            pod,
            progress,
            group,
            workload,
        }
    }

    /// For each pod that is neither evicted nor back to stay, by its uid: `None` if it is to be evicted now.
    pub fn plan(&self) -> BTreeMap<String, Option<Delay>> {
        let entries: Vec<Entry<'a>> = self.leaving.iter().map(|pod| self.entry(pod)).collect();
        let mut open: Vec<&Entry<'a>> = entries.iter().filter(|entry| entry.is_open()).collect();
        // An eviction with no answer may yet happen, so it keeps its place. After that, every pod gets its try in turn.
        open.sort_by_key(|entry| {
            (
                !entry.progress.is_unanswered(),
                entry.pod.is_ready(),
                entry.progress.refused_at(),
            )
        });
        let started = self.last_group_started(&entries, false);
        let started_for_claims = self.last_group_started(&entries, true);
        let mut going = BTreeSet::new();
        let mut plan = BTreeMap::new();
        for Entry {
            pod,
            progress,
            group,
            workload,
        } in open
        {
            let is_resting = progress.refused_at().is_some_and(|at| self.elapsed < at + RETRY);
            let has_started = Some(*group)
                <= if pod.claims.is_empty() {
                    started
                } else {
                    started_for_claims
                };
            let delay = if is_resting || !has_started {
                Some(Delay::Later)
            } else {
                workload.and_then(|(name, availability)| self.limit(pod, name, availability, &going))
            };
            if delay.is_none() || progress.is_unanswered() {
                going.insert(pod.uid.clone());
            }
            plan.insert(pod.uid.clone(), delay);
        }
        plan
    }

    /// The pods of the workloads that could not give up even one, whichever group's time it is, by their uids.
    pub fn held_by_their_workloads(&self) -> BTreeMap<String, Option<Delay>> {
        let entries: Vec<Entry<'a>> = self.leaving.iter().map(|pod| self.entry(pod)).collect();
        let mut held = BTreeMap::new();
        for (name, availability) in self.availabilities {
            let is_own = |entry: &&Entry<'a>| entry.workload.is_some_and(|(other, _)| other == name);
            let own = entries.iter().filter(|entry| !entry.pod.is_terminating).filter(is_own);
            let limit = |entry: &Entry<'a>| self.limit(entry.pod, name, availability, &BTreeSet::new());
            if own.clone().all(|entry| limit(entry).is_some()) {
                held.extend(own.map(|entry| (entry.pod.uid.clone(), limit(entry))));
            }
        }
        held
    }

    /// A storage operator's budget may be waiting for the pods that mount a claim, so no refusal holds those up.
    fn last_group_started(&self, entries: &[Entry<'_>], mounts_claim: bool) -> Option<Group> {
        if self.is_down {
            // Pods cannot end there, so the last groups wait only until the others have been asked.
            let is_yet_to_ask =
                |entry: &Entry<'_>| entry.group < Group::Critical && entry.is_open() && !entry.progress.is_refused();
            let is_limited = |entry: &Entry<'_>| {
                entry
                    .workload
                    .is_some_and(|(name, it)| self.limit(entry.pod, name, it, &BTreeSet::new()).is_some())
            };
            let has_more_to_ask = entries.iter().any(|entry| is_yet_to_ask(entry) && !is_limited(entry));
            return Some(if has_more_to_ask {
                Group::Irreplaceable
            } else {
                Group::CsiController
            });
        }
        if self.awaits_jobs {
            return None;
        }
        let is_out_of_the_way = |entry: &Entry<'_>| {
            *entry.progress == Progress::Returned
                || (mounts_claim && entry.progress.is_refused() && !entry.pod.is_terminating)
        };
        let of_pods = entries
            .iter()
            .filter(|entry| !is_out_of_the_way(entry))
            .map(|entry| entry.group);
        let awaited = self
            .availabilities
            .iter()
            .filter(|(_, availability)| availability.recovery == Recovery::Awaited);
        let of_workloads = awaited.map(|(name, availability)| {
            let own = entries
                .iter()
                .find(|entry| entry.workload.is_some_and(|(other, _)| other == name));
            own.map_or(group_of(availability), |entry| entry.group)
        });
        let last = if self.volumes_are_free {
            Group::CsiController
        } else {
            Group::Critical
        };
        of_pods.chain(of_workloads).chain([last]).min()
    }

    /// `going` has the pods that this reading evicts before this one.
    fn limit(&self, pod: &Pod, name: &str, availability: &Availability, going: &BTreeSet<String>) -> Option<Delay> {
        let others = |uids: &BTreeSet<String>| {
            uids.iter()
                .filter(|uid| **uid != pod.uid && !going.contains(*uid))
                .count() as u32
        };
        // One that has come back to this node will stop with it.
        let has_returned = |uid: &String| {
            self.leaving
                .iter()
                .any(|(pod, progress)| pod.uid == *uid && *progress == Progress::Returned)
        };
        let can_serve_alone = |uid: &String| *uid != pod.uid && !going.contains(uid) && !has_returned(uid);
        let is_serving = pod.is_ready() || availability.ready.contains(&pod.uid);
        let is_exempt = self.is_only_node
            || pod.allows_downtime
            || self.accepted.accepts_fall_to(name, others(&availability.ready).into());
        if !is_serving || is_exempt {
            None
        } else if availability.replicas >= 2 && !availability.steady.iter().any(can_serve_alone) {
            Some(Delay::LastReady(name.to_owned()))
        } else if !self.is_down && others(&availability.ready) + (availability.wanted / 4).max(1) < availability.wanted
        {
            Some(Delay::Quarter(name.to_owned()))
        } else {
            None
        }
    }
}

fn group_of(availability: &Availability) -> Group {
    if availability.replicas >= 2 {
        Group::Replicated
    } else {
        Group::Single
    }
}

#[cfg(test)]
mod properties;

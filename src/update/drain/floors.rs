//! How many pods of a workload have to stay while others move.

use super::moves::Standing;
use super::planner::Planner;
use super::snapshot::LeavingPod;
use crate::api::Pod;
use crate::health::readiness::{STEADY_AFTER, is_back};
use crate::update::workloads::Members;
use std::collections::BTreeSet;

pub fn is_stateful_set(workload: &str) -> bool {
    workload.starts_with("statefulset/")
}

/// How many of so many pods may be away while their replacements start.
pub fn quarter(pods: u32) -> u32 {
    (pods / 4).max(1)
}

/// A StatefulSet's. Any other pod has none.
pub fn ordinal(pod: &Pod, workload: &str) -> Option<u32> {
    pod.name
        .rsplit_once('-')
        .filter(|_| is_stateful_set(workload))?
        .1
        .parse()
        .ok()
}

/// An ordered StatefulSet would not make this member again unless all lower ones are there and pass `is_up`.
pub fn lower_ordinals_are_up(pod: &Pod, workload: &str, members: &Members, is_up: impl Fn(&Pod) -> bool) -> bool {
    let Some(own) = ordinal(pod, workload).filter(|_| !members.spec.is_parallel) else {
        return true;
    };
    let lower = members
        .pods
        .iter()
        .filter(|other| ordinal(other, workload) < Some(own) && is_up(other));
    lower.count() as u32 >= own.saturating_sub(members.spec.first_ordinal)
}

impl Planner<'_> {
    /// How many pods have to stay Ready.
    pub fn floor(&self, workload: &str, standing: &Standing) -> u32 {
        match standing.replicas {
            _ if self.snapshot.is_only_node => 0,
            0 | 1 => 0,
            replicas if replicas > 2 && is_stateful_set(workload) => replicas / 2 + 1,
            _ => (standing.ready_before / 2).max(1),
        }
    }

    pub fn is_exempt(&self, pod: &Pod, workload: &str, left: u32) -> bool {
        pod.allows_downtime || self.request.accepted.accepts_fall_to(workload, left.into())
    }

    /// Whether a pod may go now. `going` has the uids of the pods that this reading evicts before it.
    pub fn allow(&self, leaving: &LeavingPod, going: &BTreeSet<String>) -> bool {
        let (pod, snapshot) = (&leaving.pod, self.snapshot);
        let Some(name) = &leaving.workload else { return true };
        let Some((standing, members)) = self.standings.get(name).zip(snapshot.members(name)) else {
            return false;
        };
        if pod.surged.is_some() && !snapshot.is_down {
            return standing.is_accepted || self.is_relieved(name, standing);
        }
        let is_serving = pod.is_ready() || members.pods.iter().any(|it| it.uid == pod.uid && it.is_ready());
        let stays = |other: &&Pod| other.uid != pod.uid && !going.contains(&other.uid);
        let staying = members
            .pods
            .iter()
            .filter(|other| stays(other) && !snapshot.stopping_nodes.contains(&other.node))
            .filter(|other| is_back(other, snapshot.ready_for(other), members.spec.min_ready));
        let left = staying.clone().count() as u32;
        if !is_serving || self.is_exempt(pod, name, left) {
            return true;
        }
        let floor = self.floor(name, standing);
        let keeps_floor = left >= floor && (floor == 0 || staying.clone().any(|other| self.can_serve_alone(other)));
        if snapshot.is_down {
            return standing.replicas < 2 || keeps_floor;
        }
        // The pace and the Services' floors are for pods whose replacements start elsewhere.
        let is_free = snapshot.is_free(pod);
        let workload_allows = keeps_floor
            && (!is_free || self.keeps_pace(name, standing, left, going))
            && lower_ordinals_are_up(pod, name, members, |other| self.works(other) && stays(&other));
        (standing.replicas < 2 || workload_allows) && (!is_free || self.services_allow(pod, going))
    }

    /// Whether at most a quarter is away once one more pod has gone, and `left` are left.
    fn keeps_pace(&self, workload: &str, standing: &Standing, left: u32, going: &BTreeSet<String>) -> bool {
        if is_stateful_set(workload) {
            return standing.replicas.saturating_sub(left + standing.waiting) <= quarter(standing.replicas);
        }
        let pods = self.snapshot.pods_of(workload).iter();
        let going = pods.filter(|pod| pod.is_ready() && going.contains(&pod.uid));
        standing.under_way + (going.count() as u32) < quarter(standing.ready_before)
    }

    /// A pod that reads Ready between two crashes does not.
    pub fn works(&self, pod: &Pod) -> bool {
        pod.is_ready() && !self.snapshot.failing_for.contains_key(&pod.uid)
    }

    pub fn can_serve_alone(&self, pod: &Pod) -> bool {
        let ready_for = self.snapshot.ready_for(pod);
        is_back(pod, ready_for, STEADY_AFTER) && !self.snapshot.is_about_to_stop(pod)
    }

    /// A Service's last Ready pod stays for as long as another of its pods is on its way.
    fn services_allow(&self, pod: &Pod, going: &BTreeSet<String>) -> bool {
        let mut own = self
            .snapshot
            .services
            .iter()
            .filter(|(service, _)| service.selects(pod));
        own.all(|(service, workloads)| {
            let all = workloads.iter().flat_map(|name| self.snapshot.pods_of(name));
            let mut others = all.filter(|other| other.uid != pod.uid && service.selects(other));
            // During a release, the counts do not show that a pod which has just been evicted is to be replaced.
            let is_just_evicted = |it: &LeavingPod| it.pod.is_terminating && service.selects(&it.pod);
            let has_moves = workloads.iter().any(|name| {
                self.standings.get(name).is_some_and(|it| {
                    it.under_way > 0 || (it.waiting == 0 && self.snapshot.leaving_of(name).any(is_just_evicted))
                })
            });
            others
                .clone()
                .any(|other| !going.contains(&other.uid) && self.can_serve_alone(other))
                || !(has_moves || others.any(|other| other.is_ready() && !self.snapshot.has_returned(other)))
        })
    }
}

//! How many pods of a workload have to stay while others move.

use super::moves::{Standing, Standings};
use super::options::Request;
use super::snapshot::{LeavingPod, Snapshot};
use super::ties::Mobility;
use crate::api::Pod;
use crate::health::readiness::{STEADY_AFTER, is_back};
use crate::update::workloads::Members;
use std::collections::BTreeSet;

/// A workload that cannot give up the pods that it has here, even once every move that is under way has ended.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub workload: String,
    pub cause: Cause,
    /// How many Ready pods would be left.
    pub left: u32,
    pub floor: u32,
    /// No change in its other pods could mend it.
    pub is_certain: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Its pods here can run nowhere else.
    Tied,
    SharedClaim(String),
    /// The scheduler has refused the replacements of those that have gone.
    NoOtherNode,
    /// This pod is down, or one is missing.
    MemberDown(Option<String>),
}

pub struct Floors<'a> {
    pub request: Request<'a>,
    pub snapshot: &'a Snapshot,
    pub standings: &'a Standings,
}

fn is_stateful_set(workload: &str) -> bool {
    workload.starts_with("statefulset/")
}

/// How many of so many pods may be away while their replacements start.
fn quarter(pods: u32) -> u32 {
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
fn lower_ordinals_are_up(pod: &Pod, workload: &str, members: &Members, is_up: impl Fn(&Pod) -> bool) -> bool {
    let Some(own) = ordinal(pod, workload).filter(|_| !members.spec.is_parallel) else {
        return true;
    };
    let lower = members
        .pods
        .iter()
        .filter(|other| ordinal(other, workload) < Some(own) && is_up(other));
    lower.count() as u32 >= own.saturating_sub(members.spec.first_ordinal)
}

impl Floors<'_> {
    /// How many pods have to stay Ready.
    fn floor(&self, workload: &str, standing: &Standing) -> u32 {
        match standing.replicas {
            _ if self.snapshot.is_only_node => 0,
            0 | 1 => 0,
            replicas if replicas > 2 && is_stateful_set(workload) => replicas / 2 + 1,
            _ => (standing.ready_before / 2).max(1),
        }
    }

    fn is_exempt(&self, pod: &Pod, workload: &str, left: u32) -> bool {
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
        let is_free = *snapshot.mobility_of(pod) == Mobility::Free;
        let keeps_pace = if is_stateful_set(name) {
            standing.replicas.saturating_sub(left + standing.waiting) <= quarter(standing.replicas)
        } else {
            let going = members
                .pods
                .iter()
                .filter(|other| other.is_ready() && going.contains(&other.uid));
            standing.under_way + (going.count() as u32) < quarter(standing.ready_before)
        };
        let floor = self.floor(name, standing);
        let keeps_floor = left >= floor
            && (floor == 0 || staying.clone().any(|other| self.can_serve_alone(other)))
            && (keeps_pace || !is_free || snapshot.is_down)
            && (snapshot.is_down
                || lower_ordinals_are_up(pod, name, members, |other| other.is_ready() && stays(&other)));
        (standing.replicas < 2 || keeps_floor) && (!is_free || snapshot.is_down || self.services_allow(pod, going))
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
            let all = workloads
                .iter()
                .filter_map(|name| self.snapshot.members(name))
                .flat_map(|members| &members.pods);
            let mut others = all.filter(|other| other.uid != pod.uid && service.selects(other));
            let has_moves = workloads
                .iter()
                .any(|name| self.standings.get(name).is_some_and(|it| it.under_way > 0));
            others
                .clone()
                .any(|other| !going.contains(&other.uid) && self.can_serve_alone(other))
                || !(has_moves || others.any(|other| other.is_ready() && !self.snapshot.has_returned(other)))
        })
    }

    pub fn obstacles(&self) -> Vec<Obstacle> {
        let standings = self.standings.iter().filter(|_| !self.snapshot.is_down);
        standings
            .filter_map(|(name, standing)| self.obstacle(name, standing, self.snapshot.members(name)?))
            .collect()
    }

    fn obstacle(&self, name: &String, standing: &Standing, members: &Members) -> Option<Obstacle> {
        let snapshot = self.snapshot;
        let is_free = |pod: &Pod| *snapshot.mobility_of(pod) == Mobility::Free;
        let open = snapshot
            .leaving
            .iter()
            .filter(|it| it.workload.as_ref() == Some(name) && it.is_open())
            .map(|it| &it.pod);
        let (serving, broken): (Vec<&Pod>, Vec<&Pod>) = open.partition(|pod| pod.is_ready());
        let bound: Vec<&Pod> = members
            .pods
            .iter()
            .filter(|pod| snapshot.is_here(pod) && pod.is_ready() && !is_free(pod))
            .collect();
        // Those that are Ready, and those that may yet become so by this drain's own moves.
        let is_up =
            |pod: &Pod| pod.is_ready() && (snapshot.is_here(pod) || !snapshot.failing_for.contains_key(&pod.uid));
        let ready = members
            .pods
            .iter()
            .filter(|pod| is_up(pod) && !snapshot.has_returned(pod));
        let is_on_its_way =
            |pod: &&Pod| is_up(pod) && !snapshot.is_here(pod) && snapshot.counts[name].is_new(pod, snapshot.began);
        let settling = members
            .pods
            .iter()
            .filter(is_on_its_way)
            .count()
            .saturating_sub(standing.back.len()) as u32;
        let hoped_for = ready.count() as u32
            + standing.under_way.saturating_sub(settling)
            + broken.iter().filter(|pod| is_free(pod)).count() as u32;
        let (at_once, floor) = ((bound.len() as u32).max(1), self.floor(name, standing));
        let left = hoped_for.saturating_sub(at_once);
        let can_surge = |pod: &Pod| {
            standing.is_surged || (standing.ready == 1 && standing.waiting == 0 && self.may_surge(pod, name))
        };
        let held = serving
            .iter()
            .find(|pod| !self.is_exempt(pod, name, left) && !can_surge(pod))?;

        let is_coming = |pod: &Pod| {
            is_up(pod) || (snapshot.is_here(pod) && is_free(pod)) || snapshot.counts[name].is_new(pod, snapshot.began)
        };
        let down = members
            .pods
            .iter()
            .filter(|pod| !is_up(pod))
            .min_by_key(|pod| snapshot.is_here(pod));
        let is_out_of_pace = is_stateful_set(name)
            && standing.replicas >= 2
            && standing.under_way == 0
            && serving.iter().any(|pod| {
                !lower_ordinals_are_up(pod, name, members, is_coming)
                    || (is_free(pod)
                        && standing.replicas.saturating_sub(hoped_for + standing.waiting) >= quarter(standing.replicas))
            });
        let cannot_wait =
            self.request.is_leaving && !snapshot.is_only_node && *snapshot.mobility_of(held) == Mobility::Tied;
        let is_certain = cannot_wait || (!bound.is_empty() && standing.replicas < floor + at_once && floor > 0);
        let cause = match bound.first().map(|pod| snapshot.mobility_of(pod)) {
            _ if !is_certain && left >= floor && !is_out_of_pace => return None,
            Some(Mobility::SharesClaim(claim)) if is_certain => Cause::SharedClaim(claim.clone()),
            _ if is_certain => Cause::Tied,
            _ if standing.waiting > 0 && down.is_none_or(|pod| pod.node.is_empty()) => Cause::NoOtherNode,
            _ => Cause::MemberDown(down.map(|pod| pod.uid.clone())),
        };
        Some(Obstacle {
            workload: name.clone(),
            cause,
            left,
            floor,
            is_certain,
        })
    }
}

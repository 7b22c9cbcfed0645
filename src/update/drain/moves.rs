//! Where each workload's moves stand.

use super::consent::Treatment;
use super::floors::is_stateful_set;
use super::options::Request;
use super::snapshot::Snapshot;
use crate::api::Pod;
use crate::health::readiness::{LONGEST_START, is_back};
use crate::update::workloads::{Counts, Members, Workload, namespace_of};
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

/// By the workload's name.
pub type Standings = BTreeMap<String, Standing>;

/// Where one workload's moves stand.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    /// How many pods its controller wants.
    pub replicas: u32,
    /// How many were Ready before the drain, and are still wanted.
    pub ready_before: u32,
    pub ready: u32,
    /// One of its pods here is surged. That move is under way, though the pod still serves.
    pub is_surged: bool,
    /// The replacements that are back.
    pub back: Vec<Pod>,
    /// How many moves can end only with this node's return.
    pub waiting: u32,
    /// How many moves are neither back nor waiting.
    pub under_way: u32,
    /// Of the replacements that are not back, the one that says the most. `None` for one that has not been made.
    pub gravest: Option<(Symptom, Option<Pod>)>,
    /// The replacements that fail, if they are more than the pods that were broken here.
    pub failing: Vec<Pod>,
    /// `--accept-loss` covers what is left of it, so nothing of it is awaited.
    pub is_accepted: bool,
    /// It is taken to wait for this workload of its namespace, which waits for this node.
    pub may_need: Option<String>,
}

/// How a replacement is doing, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symptom {
    Back,
    Unschedulable,
    /// It is Ready, but not yet for long enough.
    Settling,
    Starting,
    /// The scheduler is evicting other pods to make room for it.
    Preempting,
    NotMade,
    /// It is of a new revision, so its trouble may be the application's own.
    NewRelease,
    /// It runs and stays not Ready, as a sealed Vault does. That does not point at its node.
    Slow,
    Failing,
}

impl Standing {
    pub fn is_awaited(&self) -> bool {
        !self.is_accepted && (self.under_way > 0 || !self.failing.is_empty())
    }

    /// Whether a drain that ends now should stop the whole rollout, and not only fail.
    pub fn halts(&self) -> bool {
        self.is_awaited() && matches!(self.gravest, Some((Symptom::Slow | Symptom::Failing, _)))
    }
}

/// The Ready condition is first written by the kubelet that takes the pod.
fn is_overdue(pod: &Pod, now: SystemTime) -> bool {
    !pod.is_ready() && pod.ready.age(now).is_some_and(|age| age >= LONGEST_START)
}

/// Whether a pod has restarted and is not back, is in an error state, or has started no container in time.
pub fn is_failing(pod: &Pod, ready_for: Duration, now: SystemTime) -> bool {
    (pod.has_restarted() && !is_back(pod, ready_for, Duration::ZERO))
        || pod.error().is_some()
        || (is_overdue(pod, now) && pod.starts().next().is_none())
}

fn symptom(pod: &Pod, counts: &Counts, members: &Members, snapshot: &Snapshot) -> Symptom {
    if is_back(pod, snapshot.ready_for(pod), members.spec.min_ready) {
        Symptom::Back
    } else if pod.node.is_empty() {
        match (pod.nominated_node.is_empty(), &pod.unschedulable) {
            (false, _) => Symptom::Preempting,
            (true, Some(_)) => Symptom::Unschedulable,
            (true, None) => Symptom::Starting,
        }
    } else if snapshot.failing_for.contains_key(&pod.uid) && counts.should_work(pod) {
        Symptom::Failing
    } else if pod.is_ready() {
        Symptom::Settling
    } else if !counts.should_work(pod) {
        Symptom::NewRelease
    } else if is_overdue(pod, snapshot.now) {
        Symptom::Slow
    } else {
        Symptom::Starting
    }
}

/// For the workloads that have been read.
pub fn standings(request: Request<'_>, snapshot: &Snapshot) -> Standings {
    let read = snapshot
        .counts
        .iter()
        .filter_map(|(name, counts)| Some((name, counts, snapshot.members(name)?)));
    let mut standings = Standings::new();
    for (name, counts, members) in read {
        standings.insert(name.clone(), standing(request, snapshot, name, counts, members));
    }
    excuse_dependants(snapshot, &mut standings);
    standings
}

fn standing(request: Request<'_>, snapshot: &Snapshot, name: &str, counts: &Counts, members: &Members) -> Standing {
    // With no scale to go by, a twin that is not Ready still shows that it wants two.
    let replicas = members
        .spec
        .replicas
        .unwrap_or(counts.wanted(None).max(members.pods.len() as u32));
    let is_replacement = |pod: &&Pod| !snapshot.is_here(pod) && counts.is_new(pod, snapshot.began);
    let mut replacements: Vec<&Pod> = members.pods.iter().filter(is_replacement).collect();
    let surged = members
        .pods
        .iter()
        .filter(|pod| snapshot.is_here(pod) && pod.surged.is_some())
        .count();
    let others = members
        .pods
        .iter()
        .filter(|pod| !is_replacement(pod) && pod.surged.is_none())
        .count() as u32;
    // After a scale-down, fewer are made. During a release, more may be made than the controller wants in the end.
    let expected = replicas.saturating_sub(others).max(replacements.len() as u32);
    let staying = || {
        members
            .pods
            .iter()
            .filter(|pod| snapshot.is_here(pod) && !counts.was_broken(pod) && pod.surged.is_none())
    };
    let gone = counts.moving().saturating_sub(staying().count() as u32);
    let moves = gone.min(expected);
    let tied_here = staying().filter(|pod| snapshot.is_tied(pod)).count();
    let tied = (counts.tied.saturating_sub(tied_here as u32) + held_by_stuck_pods(name, snapshot)).min(moves);

    // Nothing says which pod replaces which. The first to be made are taken, and those of broken pods may be among them.
    replacements.sort_by_key(|pod| (!counts.should_work(pod), pod.node.is_empty(), pod.created));
    let mut symptoms: Vec<_> = replacements
        .into_iter()
        .map(|pod| (symptom(pod, counts, members, snapshot), Some(pod)))
        .collect();
    let failing = symptoms.iter().filter(|(symptom, _)| *symptom == Symptom::Failing);
    let failing: Vec<Pod> = failing
        .skip(counts.broken_here as usize)
        .filter_map(|(_, pod)| pod.cloned())
        .collect();
    // An ordered StatefulSet makes no further member while one waits.
    let is_held_up = is_stateful_set(name)
        && !members.spec.is_parallel
        && (tied > 0 || symptoms.iter().any(|(symptom, _)| *symptom == Symptom::Unschedulable));
    symptoms.truncate((moves - tied + counts.broken_here) as usize);
    symptoms.sort_by_key(|(symptom, _)| *symptom);
    symptoms.resize(
        (moves - tied) as usize,
        (
            if is_held_up {
                Symptom::Unschedulable
            } else {
                Symptom::NotMade
            },
            None,
        ),
    );

    // Nothing can wait for a node that leaves for good.
    let can_wait = !request.is_leaving || snapshot.is_only_node || members.pods.iter().any(|pod| pod.allows_downtime);
    let waits = |symptom: Symptom| symptom == Symptom::Unschedulable && can_wait && surged == 0;
    let under_way = symptoms
        .iter()
        .filter(|(symptom, _)| *symptom != Symptom::Back && !waits(*symptom));
    let gravest = match failing.first() {
        Some(pod) => Some((Symptom::Failing, Some(pod))),
        None => under_way.clone().max_by_key(|(symptom, _)| *symptom).copied(),
    };
    let ready = members.pods.iter().filter(|pod| pod.is_ready()).count() as u32;
    let back = symptoms.iter().filter(|(symptom, _)| *symptom == Symptom::Back);
    Standing {
        replicas,
        ready_before: counts.wanted(Some(replicas)),
        ready,
        is_surged: surged > 0,
        back: back.filter_map(|(_, pod)| pod.cloned()).collect(),
        waiting: tied + symptoms.iter().filter(|(symptom, _)| waits(*symptom)).count() as u32,
        under_way: under_way.count() as u32,
        gravest: gravest.map(|(symptom, pod)| (symptom, pod.cloned())),
        failing,
        is_accepted: request.accepted.accepts_fall_to(name, ready.into()),
        may_need: None,
    }
}

/// How many of its moves wait for this node, since a pod that cannot end keeps the name or the volume of its replacement.
fn held_by_stuck_pods(workload: &str, snapshot: &Snapshot) -> u32 {
    let stuck = snapshot.staying.iter().filter(|(_, it)| *it == Treatment::CannotEnd);
    let own = stuck.filter(|(pod, _)| Workload::of(pod).is_some_and(|it| it.name == workload));
    let holding =
        own.filter(|(pod, _)| !snapshot.is_tied(pod) && (is_stateful_set(workload) || !pod.claims.is_empty()));
    holding.count() as u32
}

/// A single replica may be unable to start without another of its namespace that has come to wait for this node, as a
/// database with no room elsewhere does. `post-start` then requires both.
fn excuse_dependants(snapshot: &Snapshot, standings: &mut Standings) {
    let waiting = standings.iter().filter(|(_, it)| it.replicas == 1 && it.waiting > 0);
    let waiting: Vec<String> = waiting.map(|(name, _)| name.clone()).collect();
    for (name, standing) in standings
        .iter_mut()
        .filter(|(_, it)| it.replicas == 1 && it.under_way > 0 && !it.is_surged)
    {
        // One that is Ready has shown that it needs nothing.
        let may_be_stuck = |pod: &Pod| !pod.is_critical && !pod.node.is_empty() && !pod.is_ready();
        let is_excusable = matches!(&standing.gravest, Some((_, Some(pod))) if may_be_stuck(pod))
            && snapshot.suspects().iter().all(|suspect| suspect.workload != *name);
        if let Some(needed) = waiting
            .iter()
            .find(|other| is_excusable && namespace_of(other) == namespace_of(name))
        {
            (standing.waiting, standing.under_way, standing.gravest) = (1, 0, None);
            standing.failing.clear();
            standing.may_need = Some(needed.clone());
        }
    }
}

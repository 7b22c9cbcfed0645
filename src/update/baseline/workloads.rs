//! The applications that have pods on the node, and those that a drain has moved away.

use super::{Comparison, NodeSnapshot};
use crate::api::{Pod, timestamp};
use crate::engine::{Assessment, Check, Finding};
use crate::health::pods;
use crate::text;
use crate::update::workloads::{Counts, Members, WorkloadPods, by_workload, split_name};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// By their names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Workloads(pub BTreeMap<String, Counts>);

fn ready<'a>(pods: impl IntoIterator<Item = &'a Pod>) -> u32 {
    pods.into_iter().filter(|pod| pod.is_ready()).count() as u32
}

/// A pod on this node that should be Ready and is not. A pod that has left the node is no loss, nor is one of a new release.
fn failing_here<'a>(counts: &Counts, here: &[&'a Pod]) -> Option<&'a Pod> {
    let has_fewer = ready(here.iter().copied()) < counts.here;
    here.iter()
        .copied()
        .find(|pod| has_fewer && !pod.is_ready() && counts.should_work(pod))
}

/// It runs and is only not Ready, as a cluster's own components are while another replica leads.
fn may_be_standby(pod: &Pod) -> bool {
    pod.is_critical && !pod.is_stale && pod.stuck().is_none() && pod.starts().next().is_some()
}

/// Whether it is short of pods, and one of them is on no node or has not been made.
fn lacks_a_node(counts: &Counts, members: &Members) -> bool {
    let wanted = counts.wanted(members.spec.replicas);
    let is_unscheduled = |pod: &Pod| pod.node.is_empty() && !counts.was_broken(pod);
    let is_incomplete = members.pods.len() < members.spec.replicas.unwrap_or(wanted) as usize;
    ready(&members.pods) < wanted && (is_incomplete || members.pods.iter().any(is_unscheduled))
}

impl Workloads {
    /// Those that have to be read in the whole cluster, going by these pods on the node.
    pub fn to_count(&self, pods: &[Pod]) -> Vec<(&String, &Counts)> {
        let here = by_workload(pods);
        let has_standby = |name, counts| {
            here.get(name)
                .and_then(|pods| failing_here(counts, pods))
                .is_some_and(may_be_standby)
        };
        self.0
            .iter()
            .filter(|(name, counts)| counts.waits || has_standby(*name, counts))
            .collect()
    }

    /// Whether one that the drain evicted is still missing pods, which may be waiting for this node.
    pub fn waits_for_node(&self, in_cluster: &WorkloadPods) -> bool {
        let waits = |(name, counts): (&String, &Counts)| {
            counts.waits && matches!(in_cluster.get(name), Some(Ok(members)) if lacks_a_node(counts, members))
        };
        self.0.iter().any(waits)
    }

    pub(super) fn take(&mut self, present: &NodeSnapshot<'_>) {
        if present.ignores_workloads {
            return;
        }
        for (name, pods) in by_workload(present.all_pods()) {
            self.0.entry(name).or_default().add_here(&pods, present.now);
        }
    }

    pub(super) fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        let here = by_workload(comparison.present.all_pods());
        for (name, counts) in &self.0 {
            if counts.waits {
                compare_waiting(comparison, name, counts, out);
            } else if counts.here > 0 && comparison.require(&comparison.present.pods, name, out).is_some() {
                compare_here(comparison, name, counts, here.get(name).map_or(&[], Vec::as_slice), out);
            }
        }
    }

    pub(super) fn are_valid(&self) -> bool {
        self.0
            .iter()
            .all(|(name, counts)| split_name(name).is_some() && (counts.here == 0 || !counts.revisions.is_empty()))
    }
}

fn compare_here(comparison: &Comparison<'_>, name: &str, counts: &Counts, here: &[&Pod], out: &mut Assessment) {
    let working = here.iter().filter(|pod| pod.is_ready() && counts.should_work(pod));
    working.for_each(|pod| comparison.hold_steady(name, pod, out));
    let Some(pod) = failing_here(counts, here) else { return };
    let members = comparison
        .present
        .survey
        .workloads
        .get(name)
        .and_then(|members| members.as_ref().ok());
    let taken = timestamp(comparison.taken);
    let has_taken_over = |other: &&Pod| {
        other.node != pod.node
            && other.is_ready()
            && other.starts().all(|(time, _)| timestamp(time) < taken)
            && timestamp(&other.ready.last_transition_time) >= taken
    };
    match members
        .filter(|_| may_be_standby(pod))
        .and_then(|members| members.pods.iter().find(has_taken_over))
    {
        Some(leader) => {
            let detail = format!(
                "pod {} runs and is not Ready, and its standby {} has taken over",
                text::quote(&pod.name),
                text::quote(&leader.name)
            );
            out.add(Check::Loss.note(name, detail));
        }
        None => out.add(fall(
            comparison,
            name,
            ready(here.iter().copied()),
            counts.here,
            Some(pod),
        )),
    }
}

/// The pods that waited for this node are judged once they are on it. What happens elsewhere is not its fault.
fn compare_waiting(comparison: &Comparison<'_>, name: &str, counts: &Counts, out: &mut Assessment) {
    let members = match comparison.present.survey.workloads.get(name) {
        Some(Ok(members)) => members,
        Some(Err(fault)) => return out.add(comparison.unseen(name, fault)),
        None => return out.add(comparison.not_read_yet(name)),
    };
    let node = comparison.present.node;
    // The node's own list is the one that knows which statuses are from before a reboot.
    let in_own_list = |pod: &Pod| comparison.present.all_pods().iter().find(|own| own.uid == pod.uid);
    let pods: Vec<&Pod> = members.pods.iter().map(|pod| in_own_list(pod).unwrap_or(pod)).collect();
    let here = || pods.iter().copied().filter(|pod| pod.node == node.name);
    let working = here().filter(|pod| pod.is_ready() && counts.should_work(pod));
    working.for_each(|pod| comparison.hold_steady(name, pod, out));
    let (ready, wanted) = (ready(pods.iter().copied()), counts.wanted(members.spec.replicas));
    let is_missing = |pod: &&Pod| !pod.is_ready() && counts.should_work(pod);
    let missing_elsewhere = pods.iter().copied().find(is_missing);
    let note = |but: &str| {
        let detail = format!("{ready} of its {wanted} pods are Ready, but {but}");
        Check::Loss.note(name, detail)
    };
    let is_new_release = |pod: &&Pod| !pod.is_ready() && !counts.should_work(pod) && !counts.was_broken(pod);
    out.add(match here().filter(is_missing).nth(counts.broken_here as usize) {
        Some(pod) => fall(comparison, name, ready, wanted, Some(pod)),
        None if ready >= wanted => Check::Loss.pass(name, "its pods are back"),
        None if comparison.accepted.accepts_fall_to(name, ready.into()) => note("that is accepted"),
        None if missing_elsewhere.is_none() && pods.iter().any(is_new_release) => {
            note("a new release of it is under way")
        }
        None if node.is_cordoned => note("they may be waiting for a cordon that is not ours"),
        None if ready == 0 => fall(comparison, name, ready, wanted, missing_elsewhere),
        None if lacks_a_node(counts, members) && !comparison.has_been_open_to_pods => Check::Loss
            .pending(name, "a pod of it has yet to be scheduled")
            .brief(format!("{} has a pod that is not scheduled yet", text::quote(name))),
        None if lacks_a_node(counts, members) => note("the scheduler has put none of the rest on this node"),
        None => note("the rest are on other nodes, or did not work before"),
    });
}

fn fall(comparison: &Comparison<'_>, name: &str, ready: u32, wanted: u32, pod: Option<&Pod>) -> Finding {
    let mut detail = format!("{ready} of its {wanted} pods are Ready");
    let (mut brief, mut repair) = (
        "has not come back".to_owned(),
        "see why with kubectl describe".to_owned(),
    );
    if let Some(pod) = pod {
        let trouble = pods::Trouble::of(pod, comparison.present.now);
        detail += &format!("; {}: {}", pods::name_and_node(pod), trouble.detail);
        (brief, repair) = (format!("is not Ready{}", trouble.reason), pods::describe(pod));
    }
    let loss = comparison.fall(name, &ready.to_string(), &detail, &repair);
    loss.brief(format!("{} {brief}", text::quote(name)))
}

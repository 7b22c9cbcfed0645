//! The applications that have pods on the node, and those that a drain has moved away.

use super::{Comparison, NodeSnapshot};
use crate::api::{Pod, timestamp};
use crate::engine::{Assessment, Check, Finding, State};
use crate::health::pods;
use crate::text;
use crate::update::workloads::{Counts, Members, Workload, WorkloadPods, split_name};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// By their names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Workloads(pub BTreeMap<String, Counts>);

fn by_workload(pods: &[Pod]) -> BTreeMap<String, Vec<&Pod>> {
    let mut by_name = BTreeMap::<String, Vec<&Pod>>::new();
    for pod in pods.iter().filter(|pod| pod.is_live()) {
        if let Some(workload) = Workload::of(pod) {
            by_name.entry(workload.name).or_default().push(pod);
        }
    }
    by_name
}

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
        let is_short = |counts: &Counts, members: &Members| ready(&members.pods) < counts.wanted(members.replicas);
        self.0
            .iter()
            .any(|(name, counts)| counts.waits && in_cluster.get(name).is_some_and(|members| is_short(counts, members)))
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
                compare_total(comparison, name, counts, out);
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

/// Has a restart of one of these pods start the hold again.
fn watch<'a>(
    comparison: &Comparison<'_>,
    name: &str,
    counts: &Counts,
    pods: impl Iterator<Item = &'a Pod>,
    out: &mut Assessment,
) {
    if !comparison.accepted.accepts(name) {
        out.fingerprints.extend(
            pods.filter(|pod| pod.is_ready() && counts.should_work(pod))
                .map(pods::fingerprint),
        );
    }
}

fn compare_here(comparison: &Comparison<'_>, name: &str, counts: &Counts, here: &[&Pod], out: &mut Assessment) {
    watch(comparison, name, counts, here.iter().copied(), out);
    let Some(pod) = failing_here(counts, here) else { return };
    let members = comparison
        .present
        .survey
        .workloads
        .seen()
        .and_then(|in_cluster| in_cluster.get(name));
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
            out.add(Finding::new(Check::Loss, name, State::Note, detail));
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

fn compare_total(comparison: &Comparison<'_>, name: &str, counts: &Counts, out: &mut Assessment) {
    let Some(in_cluster) = comparison.require(&comparison.present.survey.workloads, name, out) else {
        return;
    };
    let Some(members) = in_cluster.get(name) else {
        return out.add(comparison.not_read_yet(name));
    };
    let node = comparison.present.node;
    watch(
        comparison,
        name,
        counts,
        members.pods.iter().filter(|pod| pod.node == node.name),
        out,
    );
    // The node's own list is the one that knows which statuses are from before a reboot.
    let is_stale = |pod: &Pod| {
        comparison
            .present
            .all_pods()
            .iter()
            .any(|own| own.uid == pod.uid && own.is_stale)
    };
    let (ready, wanted) = (
        ready(members.pods.iter().filter(|pod| !is_stale(pod))),
        counts.wanted(members.replicas),
    );
    if ready >= wanted {
        return out.add(Finding::new(Check::Loss, name, State::Pass, "its pods are back"));
    }
    let missing = || {
        members
            .pods
            .iter()
            .filter(|pod| !pod.is_ready() && !counts.was_broken(pod))
    };
    let pod = missing()
        .filter(|pod| counts.should_work(pod))
        .max_by_key(|pod| !pod.node.is_empty());
    let excuse = match pod {
        None if missing().next().is_some() => "a new release of it is under way",
        _ if node.is_cordoned && !missing().any(|pod| pod.node == node.name) => {
            "they may be waiting for a cordon that is not ours"
        }
        _ => return out.add(fall(comparison, name, ready, wanted, pod)),
    };
    out.add(Finding::new(
        Check::Loss,
        name,
        State::Note,
        format!("{ready} of its {wanted} pods are Ready, but {excuse}"),
    ));
}

fn fall(comparison: &Comparison<'_>, name: &str, ready: u32, wanted: u32, pod: Option<&Pod>) -> Finding {
    let mut detail = format!("{ready} of its {wanted} pods are Ready");
    let (mut brief, mut repair) = (
        "has not come back".to_owned(),
        "see why with kubectl describe".to_owned(),
    );
    if let Some(pod) = pod {
        let trouble = pods::Trouble::of(pod, comparison.present.now);
        detail += &format!("; pod {}: {}", text::quote(&pod.name), trouble.detail);
        (brief, repair) = (format!("is not Ready{}", trouble.reason), pods::describe(pod));
    }
    let loss = comparison
        .accepted
        .fall(Check::Loss, name, &ready.to_string(), &detail, &repair);
    loss.brief(format!("{} {brief}", text::quote(name)))
}

//! The DaemonSets that have a Ready pod on the node, and their successors.

use super::{Baseline, Comparison, Names, NodeSnapshot, best_pod};
use crate::api::{Owner, Pod};
use crate::engine::{Assessment, Check};
use crate::text;
use std::collections::BTreeMap;

/// The best pod of each DaemonSet on the node.
type Pods<'a> = BTreeMap<String, &'a Pod>;

fn by_daemon_set(pods: &[Pod]) -> Pods<'_> {
    let mut found = Pods::new();
    for pod in pods {
        if let Some(set) = pod.daemon_set() {
            let best = found.entry(set).or_insert(pod);
            *best = best_pod([*best, pod].into_iter()).unwrap_or(pod);
        }
    }
    found
}

fn container_names(pod: &Pod) -> Names {
    pod.container_names.iter().cloned().collect()
}

/// For each lost DaemonSet, the pod of one that is new here and has the same containers. It succeeds only one.
///
/// Drivers have a DaemonSet for each kernel, and an upgrade can move one to another namespace.
fn successors<'a>(baseline: &Baseline, pods: &Pods<'a>) -> Pods<'a> {
    let is_new = |set: &str| !baseline.daemon_sets.contains(set) && !baseline.daemon_set_containers.contains_key(set);
    let mut newcomers = pods.clone();
    newcomers.retain(|set, pod| is_new(set) && !pod.is_canary() && !pod.is_terminating);
    let mut successors = Pods::new();
    for set in &baseline.daemon_sets {
        let is_lost = pods.get(set).is_none_or(|pod| !pod.is_live());
        let Some(containers) = baseline.daemon_set_containers.get(set).filter(|_| is_lost) else {
            continue;
        };
        // Where there is a choice, one of the same name in another namespace is the likelier.
        let is_namesake =
            |pod: &Pod| matches!(&pod.owner, Owner::DaemonSet(name) if set.ends_with(&format!("/{name}")));
        let alike = newcomers.values().filter(|pod| container_names(pod) == *containers);
        if let Some(&pod) = alike.max_by_key(|pod| (is_namesake(pod), pod.is_ready(), pod.is_live())) {
            newcomers.retain(|_, other| other.uid != pod.uid);
            successors.insert(set.clone(), pod);
        }
    }
    successors
}

pub fn take(baseline: &mut Baseline, present: &NodeSnapshot<'_>) {
    let canaries = present
        .all_pods()
        .iter()
        .filter(|pod| pod.is_canary() && !pod.is_terminating);
    baseline.canaries.extend(canaries.filter_map(Pod::daemon_set));
    let pods = by_daemon_set(present.all_pods());
    // A second `pre-stop` leaves a successor new, or the DaemonSet that it succeeds would be lost for good.
    let successors = successors(baseline, &pods);
    for (set, pod) in pods {
        if successors.values().any(|successor| successor.uid == pod.uid) {
            continue;
        }
        if pod.is_ready() {
            baseline.daemon_sets.insert(set.clone());
        }
        baseline
            .daemon_set_containers
            .entry(set)
            .or_insert_with(|| container_names(pod));
    }
}

pub fn compare(baseline: &Baseline, comparison: &Comparison<'_>, out: &mut Assessment) {
    let pods = by_daemon_set(comparison.present.all_pods());
    let successors = successors(baseline, &pods);
    for set in baseline.daemon_sets.difference(&comparison.canaries) {
        let name = format!("daemonset/{set}");
        if comparison.require(&comparison.present.pods, &name, out).is_none() {
            continue;
        }
        let note = |detail: &str| Check::Loss.note(&name, detail);
        if let Some(pod) = successors.get(set) {
            let successor = text::quote(&format!("daemonset/{}", pod.daemon_set().unwrap_or_default()));
            if pod.is_ready() {
                comparison.hold_steady(&name, pod, out);
                out.add(note(&format!(
                    "its successor {successor}, which has the same containers, is Ready in its place"
                )));
            } else {
                let what = format!("{successor}, the successor of {},", text::quote(&name));
                out.add(comparison.not_ready(Check::Loss, &name, &what, Some(pod)));
            }
        } else if comparison.present.survey.deleted_daemon_sets.contains(set) {
            out.add(note("it has been deleted from the cluster"));
        } else if set.contains("/svclb-") && !pods.contains_key(set) {
            out.add(note(
                "it has no pod here, but k3s makes and removes these as Services come and go",
            ));
        } else {
            comparison.require_ready(&name, pods.get(set).copied(), out);
        }
    }
}

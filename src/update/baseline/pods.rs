//! The pods that are required by name: static pods, and critical ones that belong to no workload.

use super::{Baseline, Comparison, NodeSnapshot};
use crate::api::Owner;
use crate::engine::Assessment;
use crate::update::workloads::Workload;

pub fn take(baseline: &mut Baseline, present: &NodeSnapshot<'_>) {
    for pod in present.ready_pods() {
        // A workload is compared by its count, since another of its replicas may be the Ready one afterwards.
        let is_counted = || !present.ignores_workloads && Workload::of(pod).is_some();
        if pod.owner == Owner::Kubelet {
            baseline.static_pods.insert(pod.path());
        } else if pod.is_critical && pod.daemon_set().is_none() && !is_counted() {
            baseline.critical_pods.insert(pod.path());
        }
    }
}

pub fn compare(baseline: &Baseline, comparison: &Comparison<'_>, out: &mut Assessment) {
    for path in baseline.static_pods.iter().chain(&baseline.critical_pods) {
        let name = format!("pod/{path}");
        let Some(pods) = comparison.require(&comparison.present.pods, &name, out) else {
            continue;
        };
        let pod = pods.iter().find(|pod| pod.path() == *path);
        // A critical pod that has left or is leaving is its controller's to replace, on any node.
        if baseline.static_pods.contains(path) || pod.is_some_and(|pod| pod.is_live()) {
            comparison.require_ready(&name, pod, out);
        }
    }
}

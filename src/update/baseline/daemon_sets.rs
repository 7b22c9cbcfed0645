//! The DaemonSets that have a Ready pod on the node, and their successors.

use super::recorded::{Comparison, Names, Present, Recorded, are_namespaced, best_pod, counted};
use crate::api::{Owner, Pod};
use crate::engine::{Assessment, Check, Finding, State};
use crate::text;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Each is named `namespace/name`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DaemonSets {
    #[serde(rename = "daemonSets")]
    ready: Names,
    /// The container names of each that had a pod here, Ready or not. Version 1 of the record has none.
    #[serde(rename = "daemonSetContainers", default)]
    containers: BTreeMap<String, Names>,
}

/// The pod that speaks for each DaemonSet on the node.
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

impl DaemonSets {
    pub fn contains(&self, set: &str) -> bool {
        self.ready.contains(set)
    }

    /// For each lost DaemonSet, the pod of one that is new here and has the same containers. It succeeds only one.
    ///
    /// Drivers have a DaemonSet for each kernel, and an upgrade can move one to another namespace.
    fn successors<'a>(&self, pods: &Pods<'a>) -> Pods<'a> {
        let is_new = |set: &str| !self.ready.contains(set) && !self.containers.contains_key(set);
        let mut newcomers = pods.clone();
        newcomers.retain(|set, pod| is_new(set) && !pod.is_canary() && !pod.is_terminating);
        let mut successors = Pods::new();
        for set in &self.ready {
            let is_lost = pods.get(set).is_none_or(|pod| !pod.is_live());
            let Some(containers) = self.containers.get(set).filter(|_| is_lost) else {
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
}

impl Recorded for DaemonSets {
    fn take(&mut self, present: &Present<'_>) {
        let pods = by_daemon_set(present.all_pods());
        // A second `pre-stop` leaves a successor new, or the DaemonSet that it succeeds would be lost for good.
        let successors = self.successors(&pods);
        for (set, pod) in pods {
            if successors.values().any(|successor| successor.uid == pod.uid) {
                continue;
            }
            if pod.is_ready() {
                self.ready.insert(set.clone());
            }
            self.containers.entry(set).or_insert_with(|| container_names(pod));
        }
    }

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        let pods = by_daemon_set(comparison.present.all_pods());
        let successors = self.successors(&pods);
        for set in self.ready.difference(comparison.canaries) {
            let name = format!("daemonset/{set}");
            if comparison.require(&comparison.present.pods, &name, out).is_none() {
                continue;
            }
            let note = |detail: &str| Finding::new(Check::Loss, &name, State::Note, detail);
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
            } else if set.contains("/svclb-") && !pods.contains_key(set) {
                out.add(note(
                    "it has no pod here, but k3s makes and removes these as Services come and go",
                ));
            } else {
                comparison.require_ready(&name, pods.get(set).copied(), out);
            }
        }
    }

    fn is_pods_or_probes(&self) -> bool {
        true
    }

    fn is_valid(&self) -> bool {
        are_namespaced(self.ready.iter().chain(self.containers.keys()))
    }

    fn describe(&self) -> Option<String> {
        counted(self.ready.len(), "DaemonSet")
    }
}

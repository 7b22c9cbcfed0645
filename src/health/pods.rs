//! `--critical-pods` and `--pods`: the chosen pods on this node are Ready.

use super::options::Wait;
use crate::api::Pod;
use crate::engine::{Assessment, Check, Fingerprint, Key};
use crate::text;
use std::collections::HashSet;
use std::time::SystemTime;

pub fn judge(options: &Wait, pods: &[Pod], now: SystemTime, out: &mut Assessment) {
    // A DaemonSet's pod should never finish, and can lie there for minutes before it is replaced.
    let served: HashSet<String> = pods
        .iter()
        .filter(|pod| pod.is_live())
        .filter_map(Pod::daemon_set)
        .collect();
    let is_unreplaced = |pod: &Pod| pod.is_finished() && pod.daemon_set().is_some_and(|set| !served.contains(&set));
    let pods: Vec<&Pod> = pods.iter().filter(|pod| pod.is_live() || is_unreplaced(pod)).collect();
    if options.critical_pods && !pods.iter().any(|pod| pod.is_critical) {
        out.add(Check::Pod.note("critical pods", "this node has none"));
    }
    for selector in options
        .pods
        .iter()
        .filter(|selector| !pods.iter().any(|pod| selector.matches(&pod.labels)))
    {
        let detail = "no pod on this node matches, finished and terminating ones aside";
        out.add(
            Check::Pod
                .fail(&selector.text, detail)
                .brief(format!("no pod matches {}", selector.text))
                .next_step(format!(
                    "kubectl get pods -A -o wide -l {}",
                    text::shell_word(&selector.text)
                )),
        );
    }
    let is_selected = |pod: &Pod| options.pods.iter().any(|selector| selector.matches(&pod.labels));
    for pod in pods
        .into_iter()
        .filter(|pod| (options.critical_pods && pod.is_critical) || is_selected(pod))
    {
        out.fingerprints.push(fingerprint(pod));
        out.add(if pod.is_ready() {
            Check::Pod.pass(&pod.path(), "Ready")
        } else {
            let trouble = Trouble::of(pod, now);
            Check::Pod
                .fail(&pod.path(), trouble.detail)
                .brief(format!("pod {} is not Ready{}", pod.path(), trouble.reason))
                .next_step(describe(pod))
        });
    }
}

/// It changes if the pod is replaced, dips, or has a container restarted.
pub fn fingerprint(pod: &Pod) -> Fingerprint {
    let restarts: Vec<i64> = pod.containers.iter().map(|container| container.restart_count).collect();
    let starts: Vec<(&str, &str)> = pod.starts().collect();
    Fingerprint::new(
        Key::Pod(pod.path()),
        (&pod.uid, &pod.ready.last_transition_time, restarts, starts),
    )
}

pub fn describe(pod: &Pod) -> String {
    format!(
        "kubectl describe pod -n {} {}",
        text::shell_word(&pod.namespace),
        text::shell_word(&pod.name)
    )
}

/// "pod web-1 on node-2".
pub fn name_and_node(pod: &Pod) -> String {
    match &*pod.node {
        "" => format!("pod {}", text::quote(&pod.name)),
        node => format!("pod {} on {}", text::quote(&pod.name), text::quote(node)),
    }
}

/// Why a pod is not Ready, in the kubelet's words.
pub struct Trouble {
    /// " (CrashLoopBackOff)", or nothing.
    pub reason: String,
    pub detail: String,
}

impl Trouble {
    pub fn of(pod: &Pod, now: SystemTime) -> Self {
        let age = pod.ready.for_how_long(now);
        let (reason, detail) = match pod.stuck() {
            _ if pod.is_finished() => {
                let reason = if pod.reason.is_empty() { &pod.phase } else { &pod.reason };
                (
                    &**reason,
                    format!("finished, and not replaced{}", text::explanation(reason, "")),
                )
            }
            _ if pod.is_terminating => ("Terminating", "terminating, and not replaced".into()),
            _ if pod.is_stale && pod.ready.is_true() => (
                "not started since the reboot",
                "its containers have not been started since the reboot".into(),
            ),
            Some((container, cause)) => {
                let mut why = text::explanation(&cause.reason, &cause.safe_message());
                if let Some(ending) = pod.last_ending(container) {
                    why += &format!(
                        ", after a run that ended{}",
                        text::explanation(&ending.reason, &ending.safe_message())
                    );
                }
                (
                    &*cause.reason,
                    format!("not Ready{age}, container {}{why}", text::quote(container)),
                )
            }
            None if let Some(why) = &pod.unschedulable => (
                "Unschedulable",
                format!("no node can take it{}", text::explanation("", why)),
            ),
            None => {
                // "Running" would not say why it is not Ready.
                let reason = if pod.ready.reason.is_empty() && pod.phase != "Running" {
                    &pod.phase
                } else {
                    &pod.ready.reason
                };
                (
                    &**reason,
                    format!("not Ready{age}{}", text::explanation(reason, &pod.ready.message)),
                )
            }
        };
        Self {
            reason: text::explanation(reason, ""),
            detail,
        }
    }
}

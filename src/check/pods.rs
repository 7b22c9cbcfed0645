//! `--critical-pods` and `--pods`: the chosen pods on this node are Ready.

use super::conditions::explanation;
use crate::finding::{Assessment, Finding, Mark, State};
use crate::policy::Policy;
use crate::snapshot::{Pod, Snapshot};
use crate::text;
use std::time::SystemTime;

pub fn check(policy: &Policy, snapshot: &Snapshot, out: &mut Assessment) {
    if !policy.wants_pods() || snapshot.seen_node().is_none() {
        return;
    }
    let pods: Vec<&Pod> = match &snapshot.pods {
        Ok(pods) => pods.iter().filter(|pod| !pod.is_leaving).collect(),
        Err(fault) => return out.add(Finding::unseen("pod", "pods", fault)),
    };
    if policy.critical_pods && !pods.iter().any(|pod| pod.is_critical) {
        out.add(Finding::new("pod", "critical pods", State::Note, "this node has none"));
    }
    for selector in &policy.pods {
        if !pods.iter().any(|pod| selector.matches(&pod.labels)) {
            out.add(
                Finding::new(
                    "pod",
                    &selector.text,
                    State::Fail,
                    "no pod on this node matches, finished and terminating ones aside",
                )
                .brief(format!("no pod matches {}", selector.text))
                .next_step(format!("kubectl get pods -A -o wide -l {}", text::shell_word(&selector.text))),
            );
        }
    }
    for pod in pods {
        if (policy.critical_pods && pod.is_critical) || policy.pods.iter().any(|selector| selector.matches(&pod.labels))
        {
            out.add(judge(pod, snapshot.now));
            let meaning = format!("pod {} changed between readings", pod.name);
            out.marks.push(Mark::new(meaning, (&pod.uid, &pod.ready.last_transition_time)));
        }
    }
}

fn judge(pod: &Pod, now: SystemTime) -> Finding {
    if pod.ready.status == "True" {
        return Finding::new("pod", &pod.name, State::Pass, "Ready");
    }
    let (reason, why) = match &pod.stuck {
        Some(stuck) => (
            &stuck.reason,
            format!(", container {}{}", text::quote(&stuck.container), explanation(&stuck.reason, &stuck.message)),
        ),
        None if pod.ready.reason.is_empty() => (&pod.phase, explanation(&pod.phase, &pod.ready.message)),
        None => (&pod.ready.reason, explanation(&pod.ready.reason, &pod.ready.message)),
    };
    let age = pod.ready.age(now).map(|age| format!(" for {}", text::span(age))).unwrap_or_default();
    let (namespace, name) = pod.name.split_once('/').unwrap_or_default();
    Finding::new("pod", &pod.name, State::Fail, format!("not Ready{age}{why}"))
        .brief(format!("pod {} is not Ready{}", pod.name, explanation(reason, "")))
        .next_step(format!("kubectl describe pod -n {} {}", text::shell_word(namespace), text::shell_word(name)))
}

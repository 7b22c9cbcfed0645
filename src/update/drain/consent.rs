//! Which pods a drain evicts. It destroys nothing unless it was told to.

use super::options::Drain;
use crate::api::{Owner, Pod};
use crate::engine::{Assessment, Check, Finding, State};
use crate::health::pods::describe;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Stays,
    /// It runs to completion, and is left to finish.
    Awaited,
    /// An eviction would lose the pod or its data.
    NeedsConsent,
    Leaves,
}

/// KubeVirt's VMs and Longhorn's instance managers are never restarted, but never finish either.
pub fn is_job(pod: &Pod) -> bool {
    let is_machine = matches!(&pod.owner, Owner::Controller(owner) if ["VirtualMachineInstance", "InstanceManager"].contains(&&*owner.kind));
    let is_labelled =
        pod.has_label("kubevirt.io", "virt-launcher") || pod.has_label("longhorn.io/component", "instance-manager");
    pod.runs_to_completion && !is_machine && !is_labelled
}

fn would_lose_pod(options: &Drain, pod: &Pod) -> bool {
    pod.owner == Owner::Nobody && !is_job(pod) && !options.evict_unmanaged
}

fn would_lose_data(options: &Drain, pod: &Pod) -> bool {
    !pod.empty_dirs.is_empty() && !pod.is_safe_to_evict && !options.delete_emptydir_data
}

pub fn role(options: &Drain, pod: &Pod) -> Role {
    let is_selected = options
        .drain_selector
        .as_ref()
        .is_none_or(|selector| selector.matches(&pod.labels));
    let is_the_nodes_own = matches!(pod.owner, Owner::DaemonSet(_) | Owner::Kubelet);
    if !is_selected || is_the_nodes_own || pod.is_finished() || !pod.held_by_finalizers.is_empty() {
        Role::Stays
    } else if pod.is_terminating {
        Role::Leaves
    } else if is_job(pod) && !options.evict_jobs && !pod.is_safe_to_evict {
        Role::Awaited
    } else if would_lose_pod(options, pod) || would_lose_data(options, pod) {
        Role::NeedsConsent
    } else {
        Role::Leaves
    }
}

/// On a node that is down pods cannot end, so whatever is left there is a note and the repair goes on.
pub fn left_over(is_down: bool, subject: &str, detail: &str) -> Finding {
    if is_down {
        Finding::new(
            Check::Drain,
            subject,
            State::Note,
            format!("{detail}; left, as the node is down"),
        )
    } else {
        Finding::new(Check::Drain, subject, State::Fail, detail)
    }
}

/// Names every pod that needs consent, so that one run shows all that stands in the way.
pub fn report_missing_consent(options: &Drain, pods: &[Pod], is_down: bool, out: &mut Assessment) {
    for pod in pods.iter().filter(|pod| role(options, pod) == Role::NeedsConsent) {
        let path = pod.path();
        if would_lose_pod(options, pod) {
            out.add(
                left_over(
                    is_down,
                    &path,
                    "it has no controller, so an eviction would lose it for good",
                )
                .brief(format!("pod {path} has no controller"))
                .next_step("move it, or add --evict-unmanaged")
                .waived_by("--evict-unmanaged"),
            );
        }
        if would_lose_data(options, pod) {
            let detail = format!(
                "an eviction would lose the data in its emptyDir {}",
                text::quote(&pod.empty_dirs.join(", "))
            );
            let step = format!(
                "if that data can go, add --delete-emptydir-data, or {}",
                annotate(pod, "cluster-autoscaler.kubernetes.io/safe-to-evict")
            );
            out.add(
                left_over(is_down, &path, &detail)
                    .brief(format!("pod {path} has an emptyDir"))
                    .next_step(step)
                    .waived_by("--delete-emptydir-data"),
            );
        }
    }
}

/// Names the pods that are at work, and those that are left only to their finalizers.
pub fn report_staying(options: &Drain, pods: &[Pod], is_down: bool, out: &mut Assessment) {
    for pod in pods {
        let path = pod.path();
        if role(options, pod) == Role::Awaited {
            let step = format!(
                "allow a longer --timeout, or add --evict-jobs to lose its work; to see how far it is: {}",
                describe(pod)
            );
            let finding = left_over(is_down, &path, "it runs to completion, and is left to finish");
            out.add(
                finding
                    .brief(format!("pod {path} has yet to finish"))
                    .next_step(step)
                    .waived_by("--evict-jobs"),
            );
        } else if !pod.held_by_finalizers.is_empty() {
            let detail = format!(
                "its containers have ended, and only the finalizer {} keeps it",
                text::quote(&pod.held_by_finalizers.join(", "))
            );
            out.add(Finding::new(Check::Drain, &path, State::Note, detail));
        }
    }
}

/// The command that sets an annotation to "true". It needs no deploy.
pub fn annotate(pod: &Pod, key: &str) -> String {
    format!(
        "kubectl annotate pod -n {} {} {key}=true",
        text::shell_word(&pod.namespace),
        text::shell_word(&pod.name)
    )
}

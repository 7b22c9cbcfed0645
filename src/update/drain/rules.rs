//! `pre-stop --drain`: which pods leave, in what order, and what is still there.

use super::evictions::{Progress, Refusal};
use super::options::Drain;
use crate::api::{Disk, Node, Owner, Pod};
use crate::engine::{Assessment, Check, Finding, State};
use crate::fault::Kind;
use crate::health::pods::describe;
use crate::text;
use std::time::Duration;

/// How long a pod whose eviction was refused is left alone. It is just below the poll, which is never early.
const RETRY: Duration = Duration::from_millis(900);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Stays,
    /// Nothing would bring it back.
    Unmanaged,
    Leaves,
}

pub fn role(options: &Drain, pod: &Pod) -> Role {
    let is_selected = options
        .drain_selector
        .as_ref()
        .is_none_or(|selector| selector.matches(&pod.labels));
    match pod.owner {
        _ if !is_selected || pod.is_finished() => Role::Stays,
        Owner::DaemonSet(_) | Owner::Kubelet => Role::Stays,
        Owner::Nobody if !options.evict_unmanaged && !pod.is_terminating => Role::Unmanaged,
        _ => Role::Leaves,
    }
}

/// On a node that is down pods cannot end, so whatever is left there is a note and the repair goes on.
fn left_over(is_down: bool, subject: &str, detail: &str) -> Finding {
    match !is_down {
        true => Finding::new(Check::Drain, subject, State::Fail, detail),
        false => Finding::new(
            Check::Drain,
            subject,
            State::Note,
            format!("{detail}; left, as the node is down"),
        ),
    }
}

pub fn unmanaged(is_down: bool, pod: &Pod) -> Finding {
    left_over(
        is_down,
        &pod.path(),
        "it has no controller, so an eviction would lose it for good",
    )
    .brief(format!("pod {} has no controller", pod.path()))
    .next_step("move it, or add --evict-unmanaged")
}

/// Whether nothing more can be done for this pod on a node that is down.
fn was_tried((pod, progress): &(Pod, Progress)) -> bool {
    match progress {
        _ if pod.is_terminating => true,
        Progress::Untried => false,
        Progress::Refused(Refusal { fault, tries, .. }) => match fault.kind {
            Kind::Local | Kind::Busy => false,
            // A pod under two budgets gets a server error for good.
            Kind::Unanswered => *tries >= 3,
            _ => true,
        },
        Progress::Evicted | Progress::Returned => true,
    }
}

/// The pods to evict now. Critical ones go last, since the others may need them in order to end.
pub fn due<'a>(is_down: bool, leaving: &'a [(Pod, Progress)], now: Duration) -> Vec<&'a Pod> {
    let is_over = |entry: &(Pod, Progress)| entry.1 == Progress::Returned || (is_down && was_tried(entry));
    let others_are_gone = leaving.iter().filter(|(pod, _)| !pod.is_critical).all(is_over);
    let is_due = |(pod, progress): &&(Pod, Progress)| match progress {
        _ if pod.is_terminating || (pod.is_critical && !others_are_gone) => false,
        Progress::Untried => true,
        Progress::Refused(Refusal { at, .. }) => now >= *at + RETRY,
        Progress::Evicted | Progress::Returned => false,
    };
    leaving.iter().filter(is_due).map(|(pod, _)| pod).collect()
}

pub fn pods(is_down: bool, leaving: &[(Pod, Progress)], out: &mut Assessment) {
    // The summary has room for only a few, and a refusal says the most.
    let mut leaving: Vec<&(Pod, Progress)> = leaving.iter().collect();
    leaving.sort_by_key(|entry| (!matches!(entry.1, Progress::Refused(..)), !was_tried(entry)));
    for entry @ (pod, progress) in leaving {
        let path = pod.path();
        let (what, step) = match progress {
            Progress::Returned => {
                let detail = "it came back in spite of the cordon, which it tolerates or bypasses, and stays";
                out.add(Finding::new(Check::Drain, &path, State::Note, detail));
                continue;
            }
            Progress::Refused(Refusal { fault, .. }) if !pod.is_terminating => match &fault.kind {
                Kind::Budget(words) => (
                    format!("is held by its budget ({words})"),
                    format!(
                        "make room for a replacement, or change the budget: kubectl get pdb -n {}",
                        text::shell_word(&pod.namespace)
                    ),
                ),
                Kind::NamespaceTerminating => (
                    "is in a terminating namespace, which has yet to delete it".into(),
                    describe(pod),
                ),
                _ => (
                    format!("cannot be evicted: {}", fault.cause),
                    fault.next_step.clone().unwrap_or_else(|| describe(pod)),
                ),
            },
            Progress::Untried if !pod.is_terminating => ("is not evicted yet".into(), describe(pod)),
            _ => ("is still terminating".into(), describe(pod)),
        };
        let finding = match was_tried(entry) {
            true => left_over(is_down, &path, &format!("it {what}")),
            false => Finding::new(Check::Drain, &path, State::Fail, format!("it {what}")),
        };
        out.add(finding.brief(format!("pod {path} {what}")).next_step(step));
    }
}

/// `staying` are the volumes of the pods that stay, which never detach.
pub fn volumes(node: &Node, is_down: bool, staying: &[Disk], out: &mut Assessment) {
    for name in node
        .volumes_attached
        .iter()
        .filter(|name| !staying.contains(&Disk::Named((*name).clone())))
    {
        if staying.contains(&Disk::Nameless) && node.volumes_in_use.contains(name) {
            let detail =
                "not awaited: it is in use, and may be that of a pod which stays and whose volume cannot be told";
            out.add(Finding::new(Check::Drain, name, State::Note, detail));
            continue;
        }
        out.add(
            left_over(is_down, name, "this volume is still attached")
                .brief(format!("volume {} is still attached", text::quote(name)))
                .next_step("kubectl get volumeattachments, and read the CSI driver's log"),
        );
    }
}

pub fn evicts(options: &Drain, pod: &Pod) -> bool {
    role(options, pod) == Role::Leaves
}

pub fn report_obstacles(options: &Drain, pods: &[Pod], is_down: bool, out: &mut Assessment) {
    let lost = pods.iter().filter(|pod| role(options, pod) == Role::Unmanaged);
    out.findings.extend(lost.map(|pod| unmanaged(is_down, pod)));
}

//! What a drain says of the pods that are still there, and of their workloads.

use super::applications::Availabilities;
use super::availability::Recovery;
use super::consent::{annotate, left_over};
use super::evictions::{Progress, RefusedEviction};
use super::order::Delay;
use crate::api::{ALLOW_DOWNTIME, Pod};
use crate::engine::{Assessment, Check, Finding, State};
use crate::fault::{Fault, Kind};
use crate::health::pods::{Trouble, describe};
use crate::text;
use std::collections::BTreeMap;
use std::time::SystemTime;

pub fn workloads(
    availabilities: &Availabilities,
    plan: &BTreeMap<String, Option<Delay>>,
    is_down: bool,
    now: SystemTime,
    out: &mut Assessment,
) {
    // The summary has room for only a few, and a replacement that fails says the most.
    let (halting, others): (Vec<_>, Vec<_>) = availabilities
        .iter()
        .partition(|(_, availability)| availability.halts());
    for (name, availability) in halting.into_iter().chain(others) {
        let holds_pods = plan
            .values()
            .any(|delay| matches!(delay, Some(Delay::Quarter(other) | Delay::LastReady(other)) if other == name));
        let note = |detail: &str| Finding::new(Check::Drain, name, State::Note, detail);
        match availability.recovery {
            Recovery::Back if availability.replicas == 1 && availability.wanted == 1 => {
                out.add(note("it has one replica, so it is down until its replacement is Ready"));
            }
            Recovery::Back => {}
            Recovery::WaitsForNode if !holds_pods => out.add(note(
                "it cannot run in full elsewhere, so it is down or short of pods until this node is back",
            )),
            _ if is_down => out.add(availability.finding(name, now).into_note()),
            _ => out.add(availability.finding(name, now)),
        }
    }
}

/// Why a pod is still there. The summary has room for only a few pods, so those that say the most come first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reason {
    Refusal,
    Workload,
    Terminating,
    Order,
}

pub fn pods(
    leaving: &[(Pod, Progress)],
    plan: &BTreeMap<String, Option<Delay>>,
    is_down: bool,
    now: SystemTime,
    out: &mut Assessment,
) {
    let mut findings = Vec::new();
    for (pod, progress) in leaving {
        let (path, delay) = (pod.path(), plan.get(&pod.uid).and_then(Option::as_ref));
        let allow_downtime = || format!("to accept the downtime: {}", annotate(pod, ALLOW_DOWNTIME));
        let (reason, what, step) = match (progress, delay) {
            (Progress::Returned, _) => {
                let detail = "it came back in spite of the cordon, which it tolerates or bypasses, and stays";
                out.add(Finding::new(Check::Drain, &path, State::Note, detail));
                continue;
            }
            (Progress::Evicted, _) => (Reason::Terminating, "is still terminating".into(), describe(pod)),
            _ if pod.is_terminating => (Reason::Terminating, "is still terminating".into(), describe(pod)),
            (_, Some(Delay::LastReady(name))) => {
                let step = format!("bring another replica up; or, {}", allow_downtime());
                (
                    Reason::Workload,
                    format!("is the last Ready pod of {}", text::quote(name)),
                    step,
                )
            }
            (_, Some(Delay::Quarter(name))) => {
                let step = format!("bring those back; or, {}", allow_downtime());
                (
                    Reason::Workload,
                    format!("waits for the pods of {} that are away", text::quote(name)),
                    step,
                )
            }
            (Progress::Refused(RefusedEviction { fault, .. }), _) => {
                let (what, step) = refusal(pod, fault, now);
                (Reason::Refusal, what, step)
            }
            (Progress::Untried, _) => (Reason::Order, "is not evicted yet".into(), String::new()),
        };
        let can_be_asked_again = reason == Reason::Order || (reason == Reason::Refusal && !progress.is_refused());
        let finding =
            left_over(is_down && !can_be_asked_again, &path, &format!("it {what}")).brief(format!("pod {path} {what}"));
        findings.push((
            reason,
            if step.is_empty() {
                finding
            } else {
                finding.next_step(step)
            },
        ));
    }
    for reason in [Reason::Refusal, Reason::Workload, Reason::Terminating, Reason::Order] {
        out.findings.extend(
            findings
                .extract_if(.., |(own, _)| *own == reason)
                .map(|(_, finding)| finding),
        );
    }
}

/// What is said of the pod, and the next step.
pub fn refusal(pod: &Pod, fault: &Fault, now: SystemTime) -> (String, String) {
    let budgets = format!("kubectl get pdb -n {}", text::shell_word(&pod.namespace));
    match &fault.kind {
        Kind::Budget(words) if !pod.is_ready() => (
            format!(
                "is broken{}, and its budget holds it all the same ({words})",
                Trouble::of(pod, now).reason
            ),
            format!("mend the pod, or set the budget's unhealthyPodEvictionPolicy to AlwaysAllow: {budgets}"),
        ),
        Kind::Budget(words) => (
            format!("is held by its budget ({words})"),
            format!("make room for a replacement, or change the budget: {budgets}"),
        ),
        Kind::Webhook { name, message } => (
            format!("is held by the webhook {name} ({message})"),
            fault.next_step.clone().unwrap_or_default(),
        ),
        Kind::NamespaceTerminating => (
            "is in a terminating namespace, which has yet to delete it".into(),
            describe(pod),
        ),
        _ => (
            format!("cannot be evicted: {}", fault.cause),
            fault.next_step.clone().unwrap_or_else(|| describe(pod)),
        ),
    }
}

pub fn left_otherwise(path: &str, fault: &Fault) -> Finding {
    let who = match &fault.kind {
        Kind::Webhook { name, message } => format!("the webhook {name} ({message})"),
        _ => "its budget".into(),
    };
    Finding::new(
        Check::Drain,
        path,
        State::Note,
        format!("its eviction was refused by {who}, and something else then removed it"),
    )
}

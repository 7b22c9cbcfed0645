//! Ready must be `True` and every other condition `False`, unless a flag or the table says otherwise.

use super::table::{self, Meaning};
use crate::finding::{Finding, Mark, State};
use crate::policy::Rules;
use crate::snapshot::{Condition, Node, READY};
use crate::text;
use std::time::SystemTime;

/// The kubelet's and the CNI's own alarms. No flag is suggested for these.
const CORE_ALARMS: [&str; 4] = ["MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Expectation {
    Status(&'static str),
    /// `False` is healthy and `True` is a note.
    Notice,
    Ignored,
}

fn expectation(rules: &Rules, kind: &str) -> Expectation {
    if kind.eq_ignore_ascii_case(READY) {
        return Expectation::Status("True");
    }
    let required = || rules.require.iter().filter(|required| required.kind.eq_ignore_ascii_case(kind));
    if let Some(status) = required().find_map(|required| required.status) {
        return Expectation::Status(status);
    }
    let is_required = required().next().is_some();
    let known = if rules.strict { None } else { table::condition(kind) };
    match known {
        _ if !is_required && rules.ignore.cover(kind) => Expectation::Ignored,
        _ if rules.positive.cover(kind) => Expectation::Status("True"),
        Some(Meaning::Positive) => Expectation::Status("True"),
        Some(Meaning::Notice) if !is_required => Expectation::Notice,
        Some(Meaning::Retired) if !is_required => Expectation::Ignored,
        _ => Expectation::Status("False"),
    }
}

pub fn judge(rules: &Rules, node: &Node, now: SystemTime, out: &mut Vec<Finding>) {
    out.extend(node.conditions.iter().map(|condition| judge_one(rules, condition, now)));
    let mut wanted = vec![READY];
    for required in &rules.require {
        if !wanted.iter().any(|kind| kind.eq_ignore_ascii_case(&required.kind)) {
            wanted.push(&required.kind);
        }
    }
    for kind in wanted {
        if !node.conditions.iter().any(|condition| condition.is(kind)) {
            let why = if kind == READY { "no kubelet has reported" } else { "--require asks for it" };
            out.push(
                Finding::new("condition", kind, State::Fail, format!("absent ({why})"))
                    .brief(format!("{kind} is absent")),
            );
        }
    }
}

fn judge_one(rules: &Rules, condition: &Condition, now: SystemTime) -> Finding {
    let kind = if condition.kind.is_empty() { "(no type)" } else { &condition.kind };
    let status = if condition.status.is_empty() { "(no status)".into() } else { text::quote(&condition.status) };
    let described = |state: State, remark: &str| {
        let age = condition.age(now).map(|age| format!(" for {}", text::span(age))).unwrap_or_default();
        let detail = format!("{status}{age}, {remark}{}", explanation(&condition.reason, &condition.message));
        Finding::new("condition", kind, state, detail).brief(format!("{}={status}", text::quote(kind)))
    };
    let want = match expectation(rules, &condition.kind) {
        Expectation::Ignored if condition.status != "False" => return described(State::Note, "ignored"),
        Expectation::Notice if condition.status == "True" => return described(State::Note, "only a notice"),
        Expectation::Ignored | Expectation::Notice => "False",
        Expectation::Status(want) => want,
    };
    if condition.status == want {
        return Finding::new("condition", kind, State::Pass, want);
    }
    let finding = described(State::Fail, &format!("want {want}"));
    match next_step(rules, condition) {
        Some(step) => finding.next_step(step),
        None => finding,
    }
}

/// ` (reason: message)`, or as much of it as there is.
pub fn explanation(reason: &str, message: &str) -> String {
    match (text::quote(reason), text::quote(message)) {
        (reason, message) if reason.is_empty() && message.is_empty() => String::new(),
        (reason, message) if reason.is_empty() || message.is_empty() => format!(" ({reason}{message})"),
        (reason, message) => format!(" ({reason}: {message})"),
    }
}

fn next_step(rules: &Rules, condition: &Condition) -> Option<String> {
    if condition.is(READY) {
        let step = if condition.message.contains("NetworkReady=false") {
            "start the CNI; on a first install where it comes after the nodes, use --warn-only until it is there"
        } else {
            "read the kubelet's log on the node"
        };
        return Some(step.into());
    }
    let is_required = rules.require.iter().any(|required| condition.is(&required.kind));
    if is_required || CORE_ALARMS.iter().any(|alarm| condition.is(alarm)) {
        return None;
    }
    let kind = text::shell_word(&condition.kind);
    match &*condition.status {
        "True" => {
            Some(format!("if True is healthy here, add --positive {kind}; if it does not matter, --ignore {kind}"))
        }
        "False" => None,
        _ => Some(format!("if nothing maintains this condition any more, add --ignore {kind}")),
    }
}

/// A dip between two readings leaves a new `lastTransitionTime` behind.
pub fn marks(rules: &Rules, node: &Node) -> impl Iterator<Item = Mark> {
    let is_judged = |condition: &&Condition| matches!(expectation(rules, &condition.kind), Expectation::Status(_));
    node.conditions.iter().filter(is_judged).map(|condition| {
        Mark::new(format!("{} changed between readings", text::quote(&condition.kind)), &condition.last_transition_time)
    })
}

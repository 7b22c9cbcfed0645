//! Ready must be `True` and every other condition `False`, unless a flag, the table or its name says otherwise.

use super::rules::{Rules, covers, prevails};
use super::table::{self, Meaning};
use super::words;
use crate::api::{Condition, Node, READY};
use crate::engine::{Check, Finding, Fingerprint, Key, State};
use crate::text;
use std::time::SystemTime;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Expectation {
    Status(&'static str),
    /// Nothing but its name says that `True` is healthy.
    TrueByName,
    /// `False` is healthy and `True` is a note.
    Notice,
    Ignored,
}

fn expectation(rules: &Rules, kind: &str) -> Expectation {
    if kind.eq_ignore_ascii_case(READY) {
        return Expectation::Status("True");
    }
    let required = || {
        rules
            .require
            .iter()
            .filter(|required| required.kind.eq_ignore_ascii_case(kind))
    };
    if let Some(status) = required().find_map(|required| required.status) {
        return Expectation::Status(status);
    }
    let is_required = required().next().is_some();
    match table::condition(kind) {
        _ if !is_required && covers(&rules.ignore, kind) => Expectation::Ignored,
        _ if prevails(&rules.positive, &rules.negative, kind) => Expectation::Status("True"),
        _ if rules.strict || covers(&rules.negative, kind) => Expectation::Status("False"),
        Some(Meaning::Positive) => Expectation::Status("True"),
        Some(Meaning::Notice) if !is_required => Expectation::Notice,
        Some(Meaning::Retired) if !is_required => Expectation::Ignored,
        None if words::is_good_when_true(kind) => Expectation::TrueByName,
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
            let why = if kind == READY {
                "no kubelet has reported"
            } else {
                "--require asks for it"
            };
            let absent = Check::Condition.fail(kind, format!("absent ({why})"));
            out.push(absent.brief(format!("{kind} is absent")));
        }
    }
}

fn judge_one(rules: &Rules, condition: &Condition, now: SystemTime) -> Finding {
    let kind = condition.name();
    let described = |state: State, remark: &str| {
        let status = text::quote(condition.status_name());
        let age = condition.for_how_long(now);
        let detail = format!(
            "{status}{age}, {remark}{}",
            text::explanation(&condition.reason, &condition.message)
        );
        Finding::new(Check::Condition, kind, state, detail).brief(condition.in_brief())
    };
    let expectation = expectation(rules, &condition.kind);
    let (want, why) = match expectation {
        Expectation::Ignored if condition.status != "False" => return described(State::Note, "ignored"),
        Expectation::Notice if condition.is_true() => return described(State::Note, "only a notice"),
        Expectation::TrueByName if condition.is_true() => return described(State::Note, "healthy, going by its name"),
        Expectation::TrueByName => ("True", ", going by its name"),
        Expectation::Ignored | Expectation::Notice => ("False", ""),
        Expectation::Status(want) => (want, ""),
    };
    if condition.status == want {
        return Check::Condition.pass(kind, want);
    }
    described(State::Fail, &format!("want {want}{why}")).next_step(next_step(rules, condition, expectation))
}

/// The repair comes first. `--positive` is never offered for an alarm, which it would turn upside down.
fn next_step(rules: &Rules, condition: &Condition, expectation: Expectation) -> String {
    const REPAIR: &str = "repair what it reports";
    if condition.is(READY) && condition.message.contains("NetworkReady=false") {
        return "start the CNI; on a first install where it comes after the nodes, use --warn-only until it is there"
            .into();
    }
    if condition.is(READY) {
        return "read the kubelet's log on the node".into();
    }
    if rules.require.iter().any(|required| condition.is(&required.kind)) {
        return REPAIR.into();
    }
    let (name, kind) = (&condition.kind, text::shell_word(&condition.kind));
    let is_alarm =
        || table::condition(name) == Some(Meaning::Alarm) || covers(&rules.negative, name) || words::is_an_alarm(name);
    let ignore = format!("{REPAIR}; if it does not matter, add --ignore {kind}");
    match &*condition.status {
        "True" if !is_alarm() => format!("{ignore}; if True is healthy here, --positive {kind}"),
        "False" if expectation == Expectation::TrueByName => {
            format!("{ignore}; if False is healthy here, --negative {kind}")
        }
        "True" | "False" => ignore,
        _ => format!("check what maintains this condition; if nothing does any more, add --ignore {kind}"),
    }
}

/// A dip between two readings leaves a new `lastTransitionTime` behind.
pub fn fingerprints(rules: &Rules, node: &Node) -> impl Iterator<Item = Fingerprint> {
    let is_judged = |condition: &&Condition| {
        matches!(
            expectation(rules, &condition.kind),
            Expectation::Status(_) | Expectation::TrueByName
        )
    };
    let fingerprint = |condition: &Condition| {
        Fingerprint::new(Key::Condition(condition.kind.clone()), &condition.last_transition_time)
    };
    node.conditions.iter().filter(is_judged).map(fingerprint)
}

//! A start-up or fault taint keeps pods off a node that already reads Ready.

use super::rules::{Rules, covers, prevails};
use super::table::{self, Meaning};
use super::words;
use crate::api::Taint;
use crate::engine::{Check, Finding, State};
use crate::text;

pub fn is_ignored(rules: &Rules, key: &str) -> bool {
    prevails(&rules.ignore_taint, &rules.block_taint, key)
}

pub fn judge(rules: &Rules, taint: &Taint) -> Option<Finding> {
    let key = &taint.key;
    if is_ignored(rules, key) {
        return None;
    }
    let finding = |state: State, what: &str| {
        Finding::new(
            Check::Taint,
            key,
            state,
            format!("{what} ({})", text::quote(&taint.effect)),
        )
        .brief(format!("tainted {}", text::quote(key)))
    };
    let (what, step) = match table::taint(key) {
        _ if covers(&rules.block_taint, key) => return Some(finding(State::Fail, "a taint that --block-taint covers")),
        Some((Meaning::FaultTaint, owner)) => (
            "a taint that means a fault",
            format!("{owner} removes it after the repair"),
        ),
        Some((_, owner)) => ("a start-up taint", format!("{owner} removes it")),
        None if !taint.keeps_pods_off() => return None,
        None if words::says_not_started(key) => (
            "a start-up taint, going by its name",
            "check the agent that should remove it".into(),
        ),
        None => return Some(finding(State::Note, "a taint that keeps some pods off")),
    };
    let step = format!("{step}; to pass with it, add --ignore-taint {}", text::shell_word(key));
    Some(finding(State::Fail, what).next_step(step))
}

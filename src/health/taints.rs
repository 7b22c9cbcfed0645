//! A start-up or fault taint keeps pods off a node that already reads Ready.

use super::rules::{Rules, covers, prevails};
use super::table::{self, Meaning};
use super::words;
use crate::api::Taint;
use crate::engine::{Check, Finding, State};
use crate::text;

fn is_ignored(rules: &Rules, key: &str) -> bool {
    prevails(&rules.ignore_taint, &rules.block_taint, key)
}

fn finding(taint: &Taint, state: State, what: &str) -> Finding {
    let detail = format!("{what} ({})", text::quote(&taint.effect));
    Finding::new(Check::Taint, &taint.key, state, detail).brief(format!("tainted {}", text::quote(&taint.key)))
}

/// For a taint that keeps pods off, and that the rules neither block on nor ignore.
pub fn note_if_allowed(rules: &Rules, taint: &Taint) -> Option<Finding> {
    let is_allowed = taint.keeps_pods_off() && !is_ignored(rules, &taint.key) && failure(rules, taint).is_none();
    is_allowed.then(|| finding(taint, State::Note, "a taint that keeps some pods off"))
}

pub fn failure(rules: &Rules, taint: &Taint) -> Option<Finding> {
    let key = &taint.key;
    if is_ignored(rules, key) {
        return None;
    }
    let (what, step) = match table::taint(key) {
        _ if covers(&rules.block_taint, key) => {
            return Some(finding(taint, State::Fail, "a taint that --block-taint covers"));
        }
        Some((Meaning::FaultTaint, owner)) => (
            "a taint that means a fault",
            format!("{owner} removes it after the repair"),
        ),
        Some((_, owner)) => ("a start-up taint", format!("{owner} removes it")),
        None if taint.keeps_pods_off() && words::says_not_started(key) => (
            "a start-up taint, going by its name",
            "check the agent that should remove it".into(),
        ),
        None => return None,
    };
    let step = format!("{step}; to pass with it, add --ignore-taint {}", text::shell_word(key));
    Some(finding(taint, State::Fail, what).next_step(step))
}

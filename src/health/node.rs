//! The health rules, applied to a whole Node.

use super::rules::Rules;
use super::{conditions, cordon, resources, runtime, taints};
use crate::api::Node;
use crate::engine::{Finding, Fingerprint, Key};
use std::time::SystemTime;

pub fn judge(rules: &Rules, node: &Node, now: SystemTime) -> Vec<Finding> {
    let mut findings = judge_machine(rules, node, now);
    if node.is_cordoned && rules.require_schedulable {
        findings.push(cordon::failure(&node.name));
    }
    findings
}

/// The same without the cordon, which is a person's choice and no fault of the machine.
pub fn judge_machine(rules: &Rules, node: &Node, now: SystemTime) -> Vec<Finding> {
    let mut findings = Vec::new();
    conditions::judge(rules, node, now, &mut findings);
    findings.extend(node.taints.iter().filter_map(|taint| taints::failure(rules, taint)));
    runtime::judge(node, &mut findings);
    resources::judge(node, &mut findings);
    findings
}

/// The taints and the cordon that the rules allow. Where there is a baseline, the comparison speaks of them instead.
pub fn notes_on_scheduling(rules: &Rules, node: &Node) -> impl Iterator<Item = Finding> {
    let taints = node
        .taints
        .iter()
        .filter_map(|taint| taints::note_if_allowed(rules, taint));
    taints.chain(cordon::note_if_allowed(rules, node))
}

/// What has to stay the same for its health to have held.
pub fn fingerprints(rules: &Rules, node: &Node) -> impl Iterator<Item = Fingerprint> {
    conditions::fingerprints(rules, node).chain([Fingerprint::new(Key::NodeUid, &node.uid)])
}

//! The health rules, applied to a whole Node.

use super::rules::Rules;
use super::{conditions, cordon, resources, runtime, taints};
use crate::api::Node;
use crate::engine::{Finding, Fingerprint, Key};
use std::time::SystemTime;

pub fn judge(rules: &Rules, node: &Node, now: SystemTime) -> Vec<Finding> {
    let mut findings = Vec::new();
    conditions::judge(rules, node, now, &mut findings);
    findings.extend(node.taints.iter().filter_map(|taint| taints::judge(rules, taint)));
    runtime::judge(node, &mut findings);
    resources::judge(node, &mut findings);
    if node.is_cordoned {
        findings.push(if rules.require_schedulable {
            cordon::failure(&node.name)
        } else {
            cordon::note()
        });
    }
    findings
}

/// What has to stay the same for its health to have held.
pub fn fingerprints(rules: &Rules, node: &Node) -> impl Iterator<Item = Fingerprint> {
    conditions::fingerprints(rules, node).chain([Fingerprint::new(Key::NodeUid, &node.uid)])
}

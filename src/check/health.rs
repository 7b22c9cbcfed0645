//! The health rules, applied to a whole Node.

use super::{conditions, cordon, resources, runtime, taints};
use crate::finding::{Finding, Key, Mark};
use crate::object::Node;
use crate::options::Rules;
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
pub fn marks(rules: &Rules, node: &Node) -> impl Iterator<Item = Mark> {
    conditions::marks(rules, node).chain([Mark::new(Key::NodeUid, &node.uid)])
}

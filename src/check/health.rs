//! The health rules, applied to whole Nodes.

use super::{conditions, cordon, runtime, taints};
use crate::finding::{Assessment, Finding, Mark, State};
use crate::policy::{Policy, Rules};
use crate::snapshot::{Node, Snapshot};
use std::time::SystemTime;

type Rule = fn(&Rules, &Node, SystemTime, &mut Vec<Finding>);

const RULES: [Rule; 4] = [conditions::judge, taints::judge, runtime::judge, cordon::judge];

pub fn judge(rules: &Rules, node: &Node, now: SystemTime) -> impl Iterator<Item = Finding> {
    let mut findings = Vec::new();
    for rule in RULES {
        rule(rules, node, now, &mut findings);
    }
    findings.into_iter().map(|finding| finding.on(&node.name))
}

pub fn faults(rules: &Rules, node: &Node, now: SystemTime) -> Vec<Finding> {
    judge(rules, node, now).filter(Finding::blocks).collect()
}

/// The note that names a Node which is left out of every count.
pub fn no_member(check: &'static str, node: &Node) -> Option<Finding> {
    let why = node.why_no_member()?;
    Some(Finding::new(check, "Node", State::Note, format!("{why}, so it is not counted")).on(&node.name))
}

pub fn this_node(policy: &Policy, snapshot: &Snapshot, out: &mut Assessment) {
    match &snapshot.node {
        Err(fault) => out.add(Finding::unseen("api", "Node", fault)),
        Ok(None) => {
            let origin = snapshot.name.as_ref().map_or("--node", |name| name.origin);
            out.add(Finding::new("registration", "Node", State::Fail, "not registered").next_step(format!(
                "read the kubelet's log, and look for a pending CSR (kubectl get csr); \
                 the name came from {origin}, so set --node if the kubelet uses another"
            )));
        }
        Ok(Some(node)) => {
            out.findings.extend(judge(&policy.rules, node, snapshot.now));
            if node.is_being_deleted {
                out.add(Finding::new("registration", "Node", State::Note, "is being deleted"));
            }
            out.marks.push(Mark::new("the Node was re-created", &node.uid));
            out.marks.extend(conditions::marks(&policy.rules, node));
        }
    }
}

pub fn every_node(policy: &Policy, snapshot: &Snapshot, out: &mut Assessment) {
    match &snapshot.nodes {
        Err(fault) => out.add(Finding::unseen("api", "Nodes", fault)),
        Ok(nodes) => out.findings.extend(nodes.iter().flat_map(|node| judge(&policy.rules, node, snapshot.now))),
    }
}

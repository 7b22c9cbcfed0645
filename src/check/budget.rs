//! `can-stop`: this stop keeps the number of unavailable nodes within the budget.

use super::health;
use crate::finding::{Assessment, Finding, State};
use crate::policy::{Policy, Rules};
use crate::snapshot::{Node, Snapshot};
use crate::text;

const CHECK: &str = "budget";

pub fn check(policy: &Policy, snapshot: &Snapshot, out: &mut Assessment) {
    let nodes = match &snapshot.nodes {
        Ok(nodes) => nodes,
        Err(fault) => return out.add(Finding::unseen("api", "Nodes", fault)),
    };
    let Some(this) = snapshot.listed_node() else {
        return out.add(unregistered(snapshot, nodes));
    };
    let rules = Rules { require_schedulable: true, ..policy.rules.clone() };
    let peers = || nodes.iter().filter(|node| node.is_selected && node.name != this.name);
    let own_faults: Vec<String> =
        health::faults(&rules, this, snapshot.now).into_iter().map(|fault| fault.brief).collect();
    if own_faults.is_empty() {
        if !this.is_selected {
            let detail = format!("this node does not match {}; it is counted all the same", policy.selector.text);
            out.add(Finding::new(CHECK, "selector", State::Note, detail));
        }
        let members = peers().filter(|node| node.why_no_member().is_none());
        spend(policy, members.map(|node| health::faults(&rules, node, snapshot.now)), out);
    } else {
        let detail = format!("already unavailable ({}), so it is outside the budget", text::some_of(&own_faults, ", "));
        out.add(Finding::new(CHECK, "this node", State::Note, detail));
    }
    out.findings.extend(peers().filter_map(|node| health::no_member(CHECK, node)));
}

/// Counts this node and each peer that has a fault against the budget.
fn spend(policy: &Policy, faults_by_peer: impl Iterator<Item = Vec<Finding>>, out: &mut Assessment) {
    let (mut total, mut unavailable, mut faults) = (1, 1, Vec::new());
    for mut peers_faults in faults_by_peer {
        total += 1;
        unavailable += usize::from(!peers_faults.is_empty());
        faults.append(&mut peers_faults);
    }
    let budget = policy.max_unavailable.map_or(1, |amount| amount.rounded_down(total));
    let detail = format!("{unavailable} of {total} nodes would be unavailable, {budget} allowed");
    if unavailable <= budget {
        out.add(Finding::new(CHECK, "budget", State::Pass, detail));
        faults.iter_mut().for_each(|fault| fault.state = State::Note);
    } else {
        out.add(
            Finding::new(CHECK, "budget", State::Fail, detail)
                .next_step("repair the nodes named below first, or raise --max-unavailable"),
        );
    }
    out.findings.append(&mut faults);
}

fn unregistered(snapshot: &Snapshot, nodes: &[Node]) -> Finding {
    if let Err(fault) = &snapshot.boot_id {
        return Finding::unseen("registration", "bootID", fault);
    }
    match nodes.iter().find(|node| snapshot.is_this_machine(node)) {
        None => Finding::new("registration", "Node", State::Note, "not registered, so stopping it changes nothing"),
        Some(node) => {
            let name = text::shell_word(&node.name);
            Finding::new(
                "registration",
                "Node",
                State::Fail,
                format!("the name is wrong: no Node has it, and {name} has this machine's bootID"),
            )
            .next_step(format!("use --node {name}"))
        }
    }
}

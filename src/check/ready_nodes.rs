//! `cluster`: enough of the selected nodes are healthy.

use super::{conditions, health, lease};
use crate::finding::{Assessment, Finding, Mark, State};
use crate::policy::{Amount, Policy, Proof};
use crate::snapshot::{Node, Snapshot};

const CHECK: &str = "ready-nodes";

pub fn check(policy: &Policy, snapshot: &Snapshot, out: &mut Assessment) {
    let (nodes, pulses) = match (&snapshot.nodes, &snapshot.node_leases) {
        (Err(fault), _) => return out.add(Finding::unseen("api", "Nodes", fault)),
        (Ok(nodes), _) if policy.proof == Proof::None => (nodes, None),
        (Ok(nodes), Ok(pulses)) => (nodes, Some(pulses)),
        (_, Err(fault)) => return out.add(Finding::unseen("proof", "Leases", fault)),
    };
    let selected = || nodes.iter().filter(|node| node.is_selected);
    if selected().next().is_none() {
        return out.add(nothing_selected(policy));
    }
    let mut obstacles = Vec::new();
    let (mut members, mut ready, mut awaited) = (0, 0, 0);
    for node in selected().filter(|node| node.why_no_member().is_none()) {
        let mut faults = health::faults(&policy.rules, node, snapshot.now);
        if let (Some(pulses), true) = (pulses, faults.is_empty()) {
            faults.extend(
                Some(lease::judge("proof", "Lease", pulses.get(&node.name), 1).on(&node.name)).filter(Finding::blocks),
            );
        }
        members += 1;
        if !faults.iter().any(Finding::restarts_hold) {
            *(if faults.is_empty() { &mut ready } else { &mut awaited }) += 1;
            out.marks.push(Mark { counts: faults.is_empty(), ..mark(policy, node) });
        }
        obstacles.append(&mut faults);
    }
    let needed = policy.min_ready.unwrap_or(Amount::Percent(100)).rounded_up(members);
    let state = match needed {
        _ if ready >= needed => State::Pass,
        _ if ready + awaited >= needed => State::Pending,
        _ => State::Fail,
    };
    out.marks_needed = Some(needed);
    out.add(Finding::new(CHECK, "nodes", state, format!("{ready} of {members} nodes are healthy, {needed} needed")));
    // A node that the count can do without is named, but must neither block nor restart the hold.
    obstacles.iter_mut().filter(|finding| finding.state > state).for_each(|finding| finding.state = State::Note);
    obstacles.sort_by_key(|finding| std::cmp::Reverse(finding.state));
    out.findings.append(&mut obstacles);
    out.findings.extend(selected().filter_map(|node| health::no_member(CHECK, node)));
}

fn nothing_selected(policy: &Policy) -> Finding {
    match &*policy.selector.text {
        "" => Finding::new(CHECK, "nodes", State::Fail, "the cluster has no Nodes"),
        selector => Finding::new(CHECK, "selector", State::Fail, format!("no Node matches the selector {selector}"))
            .next_step("kubectl get nodes --show-labels"),
    }
}

/// One mark a node, so that a spare node that flaps does not restart the others' hold.
fn mark(policy: &Policy, node: &Node) -> Mark {
    let mut transitions: Vec<u64> = conditions::marks(&policy.rules, node).map(|mark| mark.value).collect();
    transitions.sort_unstable();
    Mark::new(format!("{} changed between readings", node.name), (&node.uid, transitions))
}

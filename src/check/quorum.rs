//! `can-stop`: without this voter, the others keep a majority.

use super::lease;
use crate::finding::{Assessment, Finding, State};
use crate::policy::Policy;
use crate::snapshot::{Node, Pulses, READY, Snapshot};
use crate::text;

const CHECK: &str = "quorum";

pub fn check(_policy: &Policy, snapshot: &Snapshot, out: &mut Assessment) {
    let Some(others) = snapshot.fellow_voters() else { return };
    let voters = others.len() + 1;
    if voters <= 2 {
        let detail =
            format!("with {voters} voter(s), no stop keeps a majority: the API may be down until this node is back");
        return out.add(Finding::new(CHECK, "quorum", State::Note, detail));
    }
    let majority = voters / 2 + 1;
    let unread = Pulses::default();
    let pulses = match &snapshot.node_leases {
        Ok(pulses) => pulses,
        // Where the conditions alone lose the majority, that is seen, and no Lease could change it.
        Err(_) if others.iter().filter(|node| objection(node).is_none()).count() < majority => &unread,
        Err(fault) => return out.add(Finding::unseen(CHECK, "Leases", fault)),
    };
    let silence = |node: &Node| Some(lease::judge(CHECK, "Lease", pulses.get(&node.name), 1)).filter(Finding::blocks);
    let mut missing: Vec<Finding> =
        others.iter().filter_map(|node| Some(objection(node).or_else(|| silence(node))?.on(&node.name))).collect();
    let alive = others.len() - missing.len();
    let detail = format!("{alive} of the other {} voters proved alive, and quorum needs {majority}", others.len());
    if alive >= majority {
        out.add(Finding::new(CHECK, "quorum", State::Pass, detail));
        missing.iter_mut().for_each(|finding| finding.state = State::Note);
    } else {
        out.add(
            Finding::new(CHECK, "quorum", State::Fail, detail)
                .next_step("bring the voters named below back first; a live one takes up to 11s to show it"),
        );
    }
    out.findings.append(&mut missing);
}

/// The condition that keeps a voter from counting.
fn objection(node: &Node) -> Option<Finding> {
    let condition = node.conditions.iter().find(|condition| {
        (condition.is(READY) && condition.status != "True")
            || (condition.is("EtcdIsVoter") && condition.status == "False")
    })?;
    let brief = format!("{}={}", condition.kind, text::quote(&condition.status));
    Some(Finding::new(CHECK, "voter", State::Fail, format!("does not count while {brief}")).brief(brief))
}

//! This stop keeps the number of unavailable nodes within the budget.

use super::options::CanStop;
use super::park_advice::park_advice;
use super::peer::{self, Peer};
use super::proof::PeerProof;
use crate::engine::{Assessment, Check, Finding};
use crate::fault::Fault;
use crate::health::cordon;
use crate::liveness::downtime::DOWN_AFTER;
use crate::liveness::history::LeaseHistories;
use crate::state::Phase;
use crate::text;

pub struct Budget<'a> {
    options: &'a CanStop,
    this: &'a Peer,
    nodes: &'a [Peer],
    /// The other nodes in the budget.
    members: usize,
    /// For each of those that counts against it, why.
    spent: Vec<Vec<Finding>>,
    /// Those of them whose Nodes alone show it.
    plainly_spent: Vec<&'a Peer>,
    /// Why the Leases that were asked for could not be seen.
    blind: Option<&'a Fault>,
}

impl<'a> Budget<'a> {
    pub fn new(
        options: &'a CanStop,
        proof: PeerProof,
        this: &'a Peer,
        nodes: &'a [Peer],
        histories: &'a Result<LeaseHistories, Fault>,
    ) -> Self {
        let blind = histories.as_ref().err().filter(|_| proof != PeerProof::None);
        let mut budget = Self {
            options,
            this,
            nodes,
            members: 0,
            spent: Vec::new(),
            plainly_spent: Vec::new(),
            blind,
        };
        // A degraded node counts only the peers that are down, or two degraded ones could never be repaired.
        let counts_degraded = this.degraded_by.is_empty();
        // A node outside its own selector shares a budget with nobody, so it counts every turn.
        let counts = |peer: &Peer| match peer.turn {
            Some(_) => peer.is_selected || !this.is_selected,
            None => peer.is_selected && peer.is_member() && peer.phase != Phase::Parked,
        };
        for peer in nodes.iter().filter(|peer| peer.name != this.name && counts(peer)) {
            let mut causes = if counts_degraded || !peer.is_ready {
                unavailability(peer)
            } else {
                Vec::new()
            };
            // A halt says all that its turn would.
            if !causes.iter().any(|cause| cause.check == Check::Halt) {
                causes.splice(..0, peer.turn.as_deref().cloned());
            }
            budget.plainly_spent.extend((!causes.is_empty()).then_some(peer));
            if let (Ok(histories), true) = (histories, causes.is_empty()) {
                causes.extend(proof.objection(Check::Budget, &peer.name, histories));
            }
            advise_parking(peer, histories, &mut causes);
            budget.members += 1;
            budget.spent.extend((!causes.is_empty()).then_some(causes));
        }
        budget
    }

    fn allowed(&self) -> usize {
        self.options.max_unavailable.rounded_down(self.members + 1)
    }

    /// As few nodes as leave no room while they stay as they are. It is empty if there are no such nodes.
    pub fn in_the_way(mut self) -> Vec<String> {
        let allowed = self.allowed();
        // A node that is not Ready may soon be outside the budget.
        if self.plainly_spent.len() < allowed || !self.this.is_ready {
            return Vec::new();
        }
        self.plainly_spent.sort_by_key(|peer| peer.place_in_line());
        self.plainly_spent[..allowed]
            .iter()
            .map(|peer| peer.name.clone())
            .collect()
    }

    /// "1 of 4 nodes would be unavailable, 1 allowed", unless this node is outside the budget.
    pub fn tally(&self) -> Option<String> {
        let (unavailable, total, allowed) = (self.spent.len() + 1, self.members + 1, self.allowed());
        (!self.this.is_long_down)
            .then(|| format!("{unavailable} of {total} nodes would be unavailable, {allowed} allowed"))
    }

    pub fn judge(self, out: &mut Assessment) {
        let note = |subject: &str, detail: String| Check::Budget.note(subject, detail);
        match &self.options.selector {
            Some(selector) if !self.nodes.iter().any(|node| node.is_selected) => {
                return out.add(peer::nothing_selected(Check::Budget, selector));
            }
            Some(selector) if !self.this.is_selected => {
                out.add(note(
                    "selector",
                    format!("this node does not match {}; it is counted all the same", selector.text),
                ));
            }
            _ => {}
        }
        let Some(tally) = self.tally() else {
            let faults: Vec<&str> = self.this.faults.iter().map(|fault| &*fault.brief).collect();
            let faults = text::some_of(&faults, ", ");
            return out.add(note(
                "this node",
                format!("already down ({faults}), so it is outside the budget"),
            ));
        };
        if !self.this.is_ready {
            let limit = text::span(DOWN_AFTER);
            out.add(note(
                "this node",
                format!("not Ready, but it needs room in the budget until that has lasted {limit}"),
            ));
        }
        if !self.this.degraded_by.is_empty() {
            let faults = text::some_of(&self.this.degraded_by, ", ");
            out.add(note(
                "this node",
                format!("already degraded ({faults}), so only nodes that are down count"),
            ));
        }
        // With room for every peer, no Lease could change the verdict.
        let blind = self.blind.filter(|_| self.members >= self.allowed());
        let fits = self.spent.len() < self.allowed();
        let step = if self.spent.iter().flatten().any(|cause| cause.check == Check::Halt) {
            "the rollout has halted, so see the halted node below"
        } else {
            "wait for the nodes named below or repair them, or raise --max-unavailable"
        };
        out.add(match blind {
            _ if !fits => Check::Budget.fail("budget", tally).next_step(step),
            Some(fault) => Check::Budget.unseen("Leases", fault),
            None => Check::Budget.pass("budget", tally),
        });
        out.findings.extend(
            self.spent
                .into_iter()
                .flatten()
                .map(|cause| if fits { cause.into_note() } else { cause }),
        );
        let others = self
            .nodes
            .iter()
            .filter(|node| node.is_selected && node.name != self.this.name && node.turn.is_none());
        for node in others {
            if node.phase == Phase::Parked {
                out.add(note("parked", "it is not counted against the budget".into()).on(&node.name));
            } else {
                out.findings.extend(node.left_out(Check::Budget));
            }
        }
    }
}

/// Waiting does not help with a node that is halted or dead, so its last cause gives the way out.
fn advise_parking(peer: &Peer, histories: &Result<LeaseHistories, Fault>, causes: &mut [Finding]) {
    if causes.is_empty() || peer.phase == Phase::Unreadable {
        return;
    }
    let is_halted = peer.is_stuck_at_halt;
    let is_silent = PeerProof::shows_silence(peer, histories.as_ref().ok());
    if is_halted {
        causes.iter_mut().for_each(|cause| cause.next_step = None);
    }
    if let Some(last) = causes.last_mut().filter(|_| is_halted || is_silent || !peer.is_ready) {
        let advice = park_advice(&peer.name, is_halted, is_silent);
        last.next_step = Some(text::clean(&advice));
    }
}

fn unavailability(node: &Peer) -> Vec<Finding> {
    let mut causes = node.faults.clone();
    causes.extend(node.maintenance.as_deref().cloned());
    // Nobody should be told to lift our cordon by hand.
    if node.is_cordoned && !node.has_our_cordon {
        causes.push(cordon::failure(&node.name).on(&node.name));
    } else if node.turn.is_none() && node.phase != Phase::Halted {
        causes.extend(node.unfinished_update());
    }
    // Once a new update has begun on a halted node, that update is what the others wait for.
    if node.phase != Phase::Halted || node.is_stuck_at_halt {
        causes.extend(node.halt.as_deref().cloned());
    }
    causes
}

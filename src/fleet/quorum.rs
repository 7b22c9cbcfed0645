//! Without this voter, the others keep a majority.

use super::park_advice::park_advice;
use super::peer::{Peer, Vote};
use super::proof::PeerProof;
use crate::engine::{Assessment, Check, Finding, State};
use crate::fault::Fault;
use crate::liveness::history::LeaseHistories;
use crate::text;

pub struct Quorum<'a> {
    /// The other voters that have a Node.
    others: Vec<&'a Peer>,
    /// All voters: this one, the others, and any that `--voters` says are missing.
    pub voters: usize,
    /// What `--voters` states.
    expected: Option<u16>,
}

impl<'a> Quorum<'a> {
    /// `None` if this node is no voter, or the check is off.
    ///
    /// Nodes stand for etcd's members: those with the etcd role or, where none has it, the control plane. One that is
    /// being deleted stays a member until its finalizer has run.
    pub fn new(expected: Option<u16>, this: &Peer, nodes: &'a [Peer]) -> Option<Self> {
        let others = || nodes.iter().filter(|node| node.name != this.name && node.has_reported);
        let by_etcd_role = this.is_etcd || others().any(|node| node.is_etcd);
        let is_voter =
            |node: &Peer| node.vote != Vote::Outside && if by_etcd_role { node.is_etcd } else { node.may_run_etcd };
        if expected == Some(0) || !is_voter(this) {
            return None;
        }
        let others: Vec<&Peer> = others().filter(|node| is_voter(node)).collect();
        Some(Self {
            voters: (others.len() + 1).max(expected.unwrap_or(0).into()),
            others,
            expected,
        })
    }

    /// The voters whose Leases and etcd pods matter.
    pub fn to_prove(&self) -> Vec<String> {
        self.others
            .iter()
            .filter(|_| self.voters > 2)
            .map(|node| node.name.clone())
            .collect()
    }

    pub fn judge(&self, proof: PeerProof, histories: &Result<LeaseHistories, Fault>, out: &mut Assessment) {
        let (voters, majority) = (self.voters, self.voters / 2 + 1);
        let headline = |state: State, detail: String| Finding::new(Check::Quorum, "quorum", state, detail);
        if voters == 2 && self.expected != Some(2) {
            let detail = "with 2 voters, no stop keeps a majority: the API would be down until this node is back";
            let step = "add a third voter, or give --voters 2 to accept the outage; \
                        if these nodes do not run etcd, give --voters 0";
            return out.add(
                headline(State::Fail, detail.into())
                    .next_step(step)
                    .waived_by("--voters 2"),
            );
        }
        if voters <= 2 {
            let voters = text::count(voters, "voter");
            let detail =
                format!("with {voters}, no stop keeps a majority: the API may be down until this node is back");
            return out.add(headline(State::Note, detail));
        }
        let mut missing = Vec::new();
        let mut unseen = histories.as_ref().err().map(|fault| ("Leases", fault));
        for node in &self.others {
            if let Vote::Unseen(fault) = &node.vote {
                unseen.get_or_insert(("etcd pods", fault));
            }
            let silence = || proof.objection(Check::Quorum, &node.name, histories.as_ref().ok()?);
            let lapse = || silence().filter(|finding| finding.state == State::Fail);
            let turn = || held_turn(node);
            missing.extend(dead_member(node).or_else(lapse).or_else(turn).or_else(silence));
        }
        // Where what was seen already loses the majority, the rest could not change that.
        let sure_to_miss = missing.iter().filter(|finding| finding.restarts_hold()).count();
        if let Some((subject, fault)) = unseen.filter(|_| self.others.len() - sure_to_miss >= majority) {
            return out.add(Check::Quorum.unseen(subject, fault));
        }
        let alive = self.others.len() - missing.len();
        if let absent @ 1.. = voters - 1 - self.others.len() {
            let detail =
                format!("{absent} of the {voters} voters that --voters states have no Node, and count as dead");
            missing.push(Check::Quorum.fail("voters", detail));
        }
        let detail = format!(
            "{alive} of the other {} voters proved alive, and quorum needs {majority}",
            voters - 1
        );
        if alive >= majority {
            out.add(headline(State::Pass, detail));
            out.findings.extend(missing.into_iter().map(Finding::into_note));
        } else {
            out.add(headline(State::Fail, detail).next_step(self.way_out(&missing)));
            out.findings.extend(missing);
        }
    }

    fn way_out(&self, missing: &[Finding]) -> String {
        let is_dead = |node: &Peer| {
            let has_lapsed = |cause: &Finding| {
                cause.check == Check::Quorum && cause.state == State::Fail && cause.node.as_ref() == Some(&node.name)
            };
            missing.iter().any(has_lapsed)
        };
        let names = |is_meant: &dyn Fn(&Peer) -> bool| {
            let meant = self.others.iter().filter(|node| is_meant(node));
            meant
                .map(|node| text::shell_word(&node.name))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let (left, dead) = (names(&|node| node.vote == Vote::Left), names(&is_dead));
        if !left.is_empty() {
            format!(
                "a voter that has left counts until its Node is deleted, so once its machine is gone: kubectl delete node {left}"
            )
        } else if dead.is_empty() {
            "wait for the voters named below, or bring them back; a live one takes up to 21s to show it".into()
        } else if self.expected.is_some_and(|expected| self.voters > expected.into()) {
            format!(
                "more voters have a Node than --voters states; if these are gone for good: kubectl delete node {dead}"
            )
        } else {
            format!(
                "mend {dead} first, since parking does not waive quorum; to bring a fix there first, \
                 use bosh ignore on the other instances, or Ansible's --limit"
            )
        }
    }
}

/// A halted voter whose member is alive counts again once it is parked.
fn held_turn(node: &Peer) -> Option<Finding> {
    let turn = node.turn.as_deref().cloned()?;
    Some(if node.is_stuck_at_halt {
        turn.next_step(park_advice(&node.name, true, false))
    } else {
        turn
    })
}

/// What keeps a voter from counting, whatever its Lease does.
fn dead_member(node: &Peer) -> Option<Finding> {
    let why = match &node.vote {
        Vote::Dead(why) => why,
        Vote::Left => "it is leaving",
        _ => return None,
    };
    Some(
        Check::Quorum
            .fail("voter", format!("does not count while {why}"))
            .brief(why)
            .on(&node.name),
    )
}

//! `can-stop`: without this voter, the others keep a majority.

use super::peer::{Peer, Vote};
use crate::engine::{Assessment, Check, Finding, State};
use crate::fault::Fault;
use crate::liveness::history::LeaseHistories;
use crate::liveness::lease;

pub struct Quorum<'a> {
    /// The other voters that have a Node.
    others: Vec<&'a Peer>,
    /// All voters: this one, the others, and any that `--voters` says are missing.
    voters: usize,
}

impl<'a> Quorum<'a> {
    /// `None` if this node is no voter, or the check is off.
    ///
    /// Nodes stand for etcd's members: those with the etcd role or, where none has it, the control plane. One that is
    /// being deleted stays a member until its finalizer has run.
    pub fn new(expected: Option<u16>, this: &Peer, nodes: &'a [Peer]) -> Option<Self> {
        let others = || nodes.iter().filter(|node| node.name != this.name && node.has_reported);
        let by_etcd_role = this.is_etcd || others().any(|node| node.is_etcd);
        let is_voter = |node: &Peer| {
            node.vote != Vote::Outside
                && if by_etcd_role {
                    node.is_etcd
                } else {
                    node.is_control_plane
                }
        };
        if expected == Some(0) || !is_voter(this) {
            return None;
        }
        let others: Vec<&Peer> = others().filter(|node| is_voter(node)).collect();
        Some(Self {
            voters: (others.len() + 1).max(expected.unwrap_or(0).into()),
            others,
        })
    }

    /// The voters whose Leases matter.
    pub fn to_prove(&self) -> Vec<String> {
        self.others
            .iter()
            .filter(|_| self.voters > 2)
            .map(|node| node.name.clone())
            .collect()
    }

    pub fn judge(&self, histories: &Result<LeaseHistories, Fault>, out: &mut Assessment) {
        let (voters, majority) = (self.voters, self.voters / 2 + 1);
        let headline = |state: State, detail: String| Finding::new(Check::Quorum, "quorum", state, detail);
        if voters <= 2 {
            let detail = format!(
                "with {voters} voter(s), no stop keeps a majority: the API may be down until this node is back"
            );
            return out.add(headline(State::Note, detail));
        }
        let unread = LeaseHistories::default();
        let histories = match histories {
            Ok(histories) => histories,
            // Where the conditions alone lose the majority, that is seen, and no Lease could change it.
            Err(_) if self.others.iter().filter(|node| objection(node).is_none()).count() < majority => &unread,
            Err(fault) => return out.add(Finding::unseen(Check::Quorum, "Leases", fault)),
        };
        let silence =
            |node: &Peer| Some(lease::judge(Check::Quorum, "Lease", histories.get(&node.name))).filter(Finding::blocks);
        let mut missing: Vec<Finding> = self
            .others
            .iter()
            .filter_map(|node| Some(objection(node).or_else(|| silence(node))?.on(&node.name)))
            .collect();
        let alive = self.others.len() - missing.len();
        if let absent @ 1.. = voters - 1 - self.others.len() {
            let detail =
                format!("{absent} of the {voters} voters that --voters states have no Node, and count as dead");
            missing.push(Finding::new(Check::Quorum, "voters", State::Fail, detail));
        }
        let detail = format!(
            "{alive} of the other {} voters proved alive, and quorum needs {majority}",
            voters - 1
        );
        if alive >= majority {
            out.add(headline(State::Pass, detail));
            out.findings.extend(missing.into_iter().map(Finding::into_note));
        } else {
            let step = "bring the voters named below back first; a live one takes up to 21s to show it";
            out.add(headline(State::Fail, detail).next_step(step));
            out.findings.extend(missing);
        }
    }
}

/// What keeps a voter from counting, whatever its Lease does.
fn objection(node: &Peer) -> Option<Finding> {
    let Vote::Dead(why) = &node.vote else {
        return node.turn.as_deref().cloned();
    };
    Some(
        Finding::new(
            Check::Quorum,
            "voter",
            State::Fail,
            format!("does not count while {why}"),
        )
        .brief(why),
    )
}

//! Enough of the selected nodes are healthy.

use super::amount::Amount;
use super::options::ClusterOptions;
use super::peer::{self, Peer};
use super::proof::PeerProof;
use crate::engine::{Assessment, Check, Finding, Fingerprint, Key, State};
use crate::fault::Fault;
use crate::health::cordon;
use crate::liveness::history::LeaseHistories;
use crate::state::Phase;
use crate::text;

pub struct ReadyNodes<'a> {
    options: &'a ClusterOptions,
    nodes: &'a [Peer],
    /// For each member, what keeps it from counting.
    members: Vec<(&'a Peer, Vec<Finding>)>,
    /// The nodes that `--except-stopped` leaves out.
    stopped: Vec<&'a Peer>,
    /// Why the Leases that were asked for could not be seen.
    blind: Option<&'a Fault>,
}

impl<'a> ReadyNodes<'a> {
    pub fn new(
        options: &'a ClusterOptions,
        nodes: &'a [Peer],
        histories: Option<&'a Result<LeaseHistories, Fault>>,
    ) -> Self {
        let obstacles = |node: &'a Peer| {
            let mut obstacles = node.faults.clone();
            if node.is_cordoned && options.rules.require_schedulable {
                obstacles.push(cordon::failure(&node.name).on(&node.name));
            }
            obstacles.extend(node.halt.as_deref().cloned());
            obstacles.extend(node.unfinished_update());
            if let (Some(Ok(histories)), true) = (histories, obstacles.is_empty()) {
                obstacles.extend(options.proof.objection(Check::Proof, &node.name, histories));
            }
            (node, obstacles)
        };
        let leases = histories.and_then(|histories| histories.as_ref().ok());
        let is_stopped = |node: &&Peer| {
            options.except_stopped && node.phase == Phase::Updating && PeerProof::shows_silence(node, leases)
        };
        let (stopped, members): (Vec<&Peer>, Vec<&Peer>) = nodes
            .iter()
            .filter(|node| node.is_selected && node.is_member())
            .partition(is_stopped);
        Self {
            options,
            nodes,
            members: members.into_iter().map(obstacles).collect(),
            stopped,
            blind: histories.and_then(|histories| histories.as_ref().err()),
        }
    }

    fn healthy(&self) -> usize {
        self.members
            .iter()
            .filter(|(_, obstacles)| obstacles.is_empty())
            .count()
    }

    fn needed(&self) -> usize {
        self.options
            .min_ready
            .unwrap_or(Amount::Percent(100))
            .rounded_up(self.members.len())
    }

    /// The cordoned nodes that nothing else names.
    fn cordoned(&self) -> impl Iterator<Item = &str> {
        let is_unnamed =
            |node: &Peer| node.is_cordoned && !node.has_our_cordon && !self.options.rules.require_schedulable;
        self.members
            .iter()
            .filter(move |(node, _)| is_unnamed(node))
            .map(|(node, _)| &*node.name)
    }

    /// "3 of 3 nodes are healthy, 3 needed; cordoned: a".
    pub fn tally(&self) -> String {
        let cordoned: Vec<String> = self.cordoned().map(text::quote).collect();
        let cordoned = if cordoned.is_empty() {
            String::new()
        } else {
            format!("; cordoned: {}", text::some_of(&cordoned, ", "))
        };
        format!(
            "{} of {} nodes are healthy, {} needed{cordoned}",
            self.healthy(),
            self.members.len(),
            self.needed()
        )
    }

    pub fn judge(self, out: &mut Assessment) {
        if !self.nodes.iter().any(|node| node.is_selected) {
            return out.add(match &self.options.selector {
                Some(selector) => peer::nothing_selected(Check::ReadyNodes, selector),
                None => Check::ReadyNodes.fail("nodes", "the cluster has no Nodes"),
            });
        }
        let hopeful = || {
            self.members
                .iter()
                .filter(|(_, obstacles)| !obstacles.iter().any(Finding::restarts_hold))
        };
        let state = match (self.needed(), self.blind) {
            (needed, _) if hopeful().count() < needed => State::Fail,
            (_, Some(fault)) => return out.add(Check::Proof.unseen("Leases", fault)),
            (needed, None) if self.healthy() < needed => State::Pending,
            _ => State::Pass,
        };
        out.fingerprints_needed = Some(self.needed());
        out.fingerprints.extend(hopeful().map(|(node, obstacles)| Fingerprint {
            key: Key::Peer(node.name.clone()),
            value: node.fingerprint,
            counts: obstacles.is_empty(),
        }));
        let tally = Finding::new(Check::ReadyNodes, "nodes", state, self.tally());
        out.add(match state {
            State::Pending => tally.next_step("allow a longer --timeout: a live kubelet takes up to 21s to show it"),
            _ => tally,
        });
        let cordons: Vec<Finding> = self.cordoned().map(|name| cordon::note().on(name)).collect();
        // A node that the count can do without is named, but must neither block nor restart the hold.
        let obstacles = self.members.into_iter().flat_map(|(_, obstacles)| obstacles);
        let (graver, lighter): (Vec<Finding>, _) = obstacles.partition(|finding| finding.state >= state);
        let softened = graver.into_iter().map(|finding| {
            if finding.state > state {
                finding.into_note()
            } else {
                finding
            }
        });
        out.findings.extend(softened.chain(lighter).chain(cordons));
        for node in self.stopped {
            let detail = "it was stopped and has not been started, so it is not judged";
            out.add(Check::ReadyNodes.note("Node", detail).on(&node.name));
        }
        let selected = self.nodes.iter().filter(|node| node.is_selected);
        out.findings
            .extend(selected.filter_map(|node| node.left_out(Check::ReadyNodes)));
    }
}

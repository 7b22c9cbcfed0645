//! The cluster can spare this node.

use super::budget::Budget;
use super::in_the_way::InTheWay;
use super::options::CanStop;
use super::peer::Peer;
use super::proof::PeerProof;
use super::quorum::Quorum;
use crate::api::{Node, NodeName};
use crate::engine::{Assessment, Context, Stage};
use crate::fault::Fault;
use crate::health::{registration, this_machine};
use crate::host;
use crate::liveness::downtime::Downtime;
use crate::liveness::history::LeaseHistories;
use std::rc::Rc;

pub struct CanStopCheck<'a> {
    options: &'a CanStop,
    budget_proof: PeerProof,
    quorum_proof: PeerProof,
    histories: LeaseHistories,
    downtime: Downtime,
    /// The voters whose Leases and etcd pods matter, as of the last list.
    voters: Vec<String>,
    /// The last list, while some of its nodes leave no room.
    in_the_way: Option<InTheWay>,
}

#[derive(Clone)]
pub struct PeersSnapshot {
    pub name: NodeName,
    pub nodes: Vec<Peer>,
    pub histories: Result<LeaseHistories, Fault>,
    pub boot_id: Result<String, Fault>,
    /// Only the nodes that are in the way have been read since the list. It shows no room.
    pub is_followed: bool,
}

impl PeersSnapshot {
    pub fn this(&self) -> Option<&Peer> {
        self.nodes.iter().find(|node| node.name == self.name.name)
    }

    /// As it will be once the nodes that are behind this one in line have withdrawn their turns.
    pub fn withdraw_later_turns(&mut self) {
        let Some(this) = self.this().filter(|this| this.turn.is_some()).cloned() else {
            return;
        };
        let later = self
            .nodes
            .iter_mut()
            .filter(|node| node.place_in_line() > this.place_in_line());
        later.for_each(Peer::withdraw_turn);
    }

    pub(super) fn budget<'a>(&'a self, options: &'a CanStop, proof: PeerProof) -> Option<Budget<'a>> {
        Some(Budget::new(options, proof, self.this()?, &self.nodes, &self.histories))
    }

    fn quorum(&self, options: &CanStop) -> Option<Quorum<'_>> {
        Quorum::new(options.voters, self.this()?, &self.nodes)
    }
}

impl<'a> CanStopCheck<'a> {
    pub fn new(options: &'a CanStop) -> Self {
        Self {
            options,
            budget_proof: options.proof,
            quorum_proof: PeerProof::Lease,
            histories: LeaseHistories::default(),
            downtime: Downtime::default(),
            voters: Vec::new(),
            in_the_way: None,
        }
    }

    /// For the second check, when a drain ends. The nodes have given their proof, so no Lease has to be seen to renew:
    /// it is enough that it has not lapsed.
    pub fn in_one_reading(options: &'a CanStop) -> Self {
        Self {
            budget_proof: match options.proof {
                PeerProof::None => PeerProof::None,
                PeerProof::Fresh | PeerProof::Lease => PeerProof::Fresh,
            },
            quorum_proof: PeerProof::Fresh,
            ..Self::new(options)
        }
    }

    async fn read_leases_and_nodes(&mut self, cx: &Context, name: NodeName) -> Result<PeersSnapshot, Fault> {
        let (options, cluster) = (self.options, cx.peers());
        let leases = cx.sample(async {
            match self.budget_proof {
                PeerProof::None => cluster.node_leases(&self.voters).await,
                PeerProof::Fresh | PeerProof::Lease => cluster.all_node_leases().await,
            }
        });
        // Quorum needs every Node, so the selector is not sent.
        let nodes = Peer::list(cluster, &options.rules, options.selector.as_ref(), async |convert| {
            let keep = |node: Node| Peer {
                is_long_down: node.name == name.name && self.downtime.is_down(&node, host::now(), cx.now()),
                ..convert(node)
            };
            cluster.nodes(None, keep).await
        });
        // Boxed, since each future that holds them would otherwise have room for both.
        let (leases, nodes) = (Box::pin(leases), Box::pin(nodes));
        // A Node has to be newer than the renewal that vouches for it. A first sample shows none, and an age needs none.
        let needs_renewals =
            self.budget_proof == PeerProof::Lease || !self.voters.is_empty() || self.histories.lack_an_age();
        let (sample, nodes) = if self.histories.is_empty() || !needs_renewals {
            cluster.side_by_side(leases, nodes).await
        } else {
            (leases.await, nodes.await)
        };
        let histories = self.histories.follow(sample);
        Ok(PeersSnapshot {
            name,
            nodes: nodes?,
            histories,
            boot_id: host::boot_id(),
            is_followed: false,
        })
    }

    /// Has the next reading list all Nodes.
    pub fn list_again(&mut self) {
        self.in_the_way = None;
    }

    async fn list(&mut self, cx: &Context) -> Result<PeersSnapshot, Fault> {
        let mut snapshot = self.read_leases_and_nodes(cx, cx.name().await?).await?;
        // With no proof for the budget, only the Leases of the voters that were known have been read.
        if self.note_voters(&snapshot) && self.budget_proof == PeerProof::None {
            snapshot = self.read_leases_and_nodes(cx, snapshot.name).await?;
            if self.note_voters(&snapshot) {
                return Err(Fault::new("the voters changed during the reading"));
            }
        }
        if !self.voters.is_empty() {
            let pods = cx.peers().etcd_pods().await;
            for voter in snapshot
                .nodes
                .iter_mut()
                .filter(|node| self.voters.contains(&node.name))
            {
                voter.weigh_etcd_pods(&pods);
            }
        }
        if snapshot.this().is_none() && snapshot.name.is_typed() {
            // A name that the kubelet's credential bears out is no typing mistake.
            let kubelets = this_machine::kubelets_name(cx).await?;
            if let Some(name) = kubelets.filter(|kubelets| kubelets.name == snapshot.name.name) {
                snapshot.name = name;
            }
        }
        // A confirmed turn is never failed by one that is not, since that node has yet to see this one's.
        if snapshot.this().is_some_and(|this| this.place_in_line().0.is_none()) {
            snapshot.withdraw_later_turns();
        }
        Ok(snapshot)
    }

    /// Returns whether they differ from the last list's.
    fn note_voters(&mut self, snapshot: &PeersSnapshot) -> bool {
        let voters = snapshot.quorum(self.options).map(|quorum| quorum.to_prove());
        std::mem::replace(&mut self.voters, voters.unwrap_or_default()) != self.voters
    }
}

impl Stage for CanStopCheck<'_> {
    type Snapshot = Rc<PeersSnapshot>;
    type Plan = ();

    fn subject(&self) -> &'static str {
        "Nodes"
    }

    async fn read(&mut self, cx: &Context) -> Result<Rc<PeersSnapshot>, Fault> {
        if let Some(in_the_way) = &mut self.in_the_way {
            if let Some(snapshot) = in_the_way.follow(cx, self.options, self.budget_proof).await? {
                return Ok(snapshot);
            }
            self.in_the_way = None;
        }
        let snapshot = Rc::new(self.list(cx).await?);
        self.in_the_way = InTheWay::of(&snapshot, self.options, self.budget_proof, cx.now());
        Ok(snapshot)
    }

    fn judge(&self, snapshot: &Rc<PeersSnapshot>, out: &mut Assessment) {
        let Some(budget) = snapshot.budget(self.options, self.budget_proof) else {
            let is_here = |node: &&Peer, boot_id: &str| !boot_id.is_empty() && node.boot_id == boot_id;
            let found_name =
                |boot_id: String| Some(snapshot.nodes.iter().find(|node| is_here(node, &boot_id))?.name.clone());
            return out.add(registration::absent(
                &snapshot.name,
                &snapshot.boot_id.clone().map(found_name),
            ));
        };
        budget.judge(out);
        if let Some(quorum) = snapshot.quorum(self.options) {
            quorum.judge(self.quorum_proof, &snapshot.histories, out);
        }
    }
}

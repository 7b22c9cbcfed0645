//! The cluster can spare this node.

use super::budget::Budget;
use super::options::{CanStop, PeerProof};
use super::peer::Peer;
use super::peer::turn_held_by;
use super::quorum::Quorum;
use crate::api::{Node, NodeName};
use crate::engine::{Assessment, Context, Stage};
use crate::fault::Fault;
use crate::health::registration;
use crate::host;
use crate::liveness::history::LeaseHistories;
use std::time::SystemTime;

pub struct Spare<'a> {
    options: &'a CanStop,
    histories: LeaseHistories,
    /// The voters whose Leases matter, as of the last list.
    voters: Vec<String>,
}

#[derive(Clone)]
pub struct Facts {
    pub name: NodeName,
    pub nodes: Vec<Peer>,
    pub histories: Result<LeaseHistories, Fault>,
    pub boot_id: Result<String, Fault>,
}

impl Facts {
    pub fn this(&self) -> Option<&Peer> {
        self.nodes.iter().find(|node| node.name == self.name.name)
    }

    pub fn budget<'a>(&'a self, options: &'a CanStop) -> Option<Budget<'a>> {
        Some(Budget::new(options, self.this()?, &self.nodes, &self.histories))
    }

    fn quorum(&self, options: &CanStop) -> Option<Quorum<'_>> {
        Quorum::new(options.voters, self.this()?, &self.nodes)
    }
}

pub fn peer(options: &CanStop, node: Node, now: SystemTime) -> Peer {
    let turn = turn_held_by(&node, now).map(Box::new);
    Peer {
        turn,
        ..Peer::of(node, &options.rules, options.selector.as_ref(), now)
    }
}

impl<'a> Spare<'a> {
    pub fn new(options: &'a CanStop) -> Self {
        Self {
            options,
            histories: LeaseHistories::default(),
            voters: Vec::new(),
        }
    }

    /// The Nodes come after the Leases, so that each is newer than the renewal that vouches for it.
    async fn read_once(&mut self, cx: &Context, name: NodeName) -> Result<Facts, Fault> {
        let (options, cluster, now) = (self.options, cx.peers(), SystemTime::now());
        let sample = match options.proof {
            PeerProof::Lease => cx.sample(cluster.all_node_leases()).await,
            PeerProof::None => cx.sample(cluster.node_leases(&self.voters)).await,
        };
        let histories = self.histories.follow(sample);
        // Quorum needs every Node, so the selector is not sent.
        let nodes = cluster.nodes(None, |node| peer(options, node, now)).await?;
        Ok(Facts {
            name,
            nodes,
            histories,
            boot_id: host::boot_id(),
        })
    }
}

impl Stage for Spare<'_> {
    type Facts = Facts;

    const SUBJECT: &'static str = "Nodes";

    async fn read(&mut self, cx: &Context) -> Result<Facts, Fault> {
        let facts = self.read_once(cx, cx.name().await?).await?;
        let voters = facts
            .quorum(self.options)
            .map(|quorum| quorum.to_prove())
            .unwrap_or_default();
        if self.options.proof == PeerProof::Lease || std::mem::replace(&mut self.voters, voters) == self.voters {
            return Ok(facts);
        }
        // The list has named other voters than those whose Leases were read.
        self.read_once(cx, facts.name).await
    }

    fn judge(&self, facts: &Facts) -> Assessment {
        let Some(budget) = facts.budget(self.options) else {
            let is_here = |node: &&Peer, boot_id: &str| !boot_id.is_empty() && node.boot_id == boot_id;
            let found_name =
                |boot_id: String| Some(facts.nodes.iter().find(|node| is_here(node, &boot_id))?.name.clone());
            return Assessment::of(registration::absent(
                &facts.name,
                &facts.boot_id.clone().map(found_name),
            ));
        };
        let mut out = Assessment::default();
        budget.judge(&mut out);
        if let Some(quorum) = facts.quorum(self.options) {
            quorum.judge(&facts.histories, &mut out);
        }
        out
    }
}

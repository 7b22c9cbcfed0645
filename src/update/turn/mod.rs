//! `pre-stop --take-turn`: the cluster can spare this node, and the list that says so shows its turn if it has one.

pub mod asker;

use super::baseline::record;
use crate::api::Node;
use crate::engine::{Assessment, Check, Context, Finding, Stage, State};
use crate::fault::Fault;
use crate::fleet::options::CanStop;
use crate::fleet::spare::{self, Spare};
use crate::state::Record;

pub struct Turn<'a>(Spare<'a>);

pub struct Facts {
    pub peers: Result<spare::Facts, Fault>,
    /// As the credential that writes sees it, after the list.
    pub node: Option<Node>,
}

impl<'a> Turn<'a> {
    pub fn new(options: &'a CanStop) -> Self {
        Self(Spare::new(options))
    }
}

impl Stage for Turn<'_> {
    type Facts = Facts;

    async fn read(&mut self, cx: &Context) -> Result<Facts, Fault> {
        let name = cx.name().await?;
        let peers = self.0.read(cx).await;
        Ok(Facts {
            peers,
            node: cx.cluster.node(&name.name).await?,
        })
    }

    fn judge(&self, facts: &Facts) -> Assessment {
        let holds_turn = match facts.node.as_ref().map(Record::of).transpose() {
            Ok(record) => record.is_some_and(|record| record.turn.is_some()),
            Err(why) => return Assessment::of(record::unreadable(why)),
        };
        let peers = match &facts.peers {
            Ok(peers) => peers,
            Err(fault) if fault.is_denial() => {
                let step =
                    "give --peers-kubeconfig a credential with the role in node-gate's templates/rbac/can-stop.yaml";
                return Assessment::of(Finding::unseen(Check::Api, "Nodes", fault).next_step(step));
            }
            Err(fault) => return Assessment::of(Finding::unseen(Check::Api, "Nodes", fault)),
        };
        let mut out = self.0.judge(peers);
        if peers.this().map(|this| this.turn.is_some()) != facts.node.as_ref().map(|_| holds_turn) {
            let detail = "the list of Nodes does not show this node and its turn as they are";
            let step = "check that --peers-kubeconfig is for the same cluster, and that no cache is in between";
            out.add(Finding::new(Check::Turn, "turn", State::Unknown, detail).next_step(step));
        }
        out
    }
}

#[cfg(test)]
mod simulation;

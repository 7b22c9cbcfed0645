//! Enough nodes, and the control plane, are healthy.

use super::leaders;
use super::options::Cluster;
use super::peer::Peer;
use super::proof::PeerProof;
use super::ready_nodes::Count;
use crate::engine::{Assessment, Check, Context, Finding, Stage};
use crate::fault::Fault;
use crate::health::api_ready;
use crate::liveness::history::LeaseHistories;
use std::time::SystemTime;

pub struct Fleet<'a> {
    options: &'a Cluster,
    kubelets: LeaseHistories,
    leaders: LeaseHistories,
}

/// What is `None` was not asked for.
pub struct Facts {
    pub readyz: Option<Result<Vec<String>, Fault>>,
    pub leaders: Option<Result<LeaseHistories, Fault>>,
    pub kubelets: Option<Result<LeaseHistories, Fault>>,
    pub nodes: Result<Vec<Peer>, Fault>,
}

impl Facts {
    pub fn count<'a>(&'a self, options: &'a Cluster) -> Result<Count<'a>, &'a Fault> {
        Ok(Count::new(options, self.nodes.as_ref()?, self.kubelets.as_ref()))
    }
}

impl<'a> Fleet<'a> {
    pub fn new(options: &'a Cluster) -> Self {
        Self {
            options,
            kubelets: LeaseHistories::default(),
            leaders: LeaseHistories::default(),
        }
    }
}

impl Stage for Fleet<'_> {
    type Facts = Facts;

    async fn read(&mut self, cx: &Context) -> Result<Facts, Fault> {
        let (options, cluster, now) = (self.options, &cx.cluster, SystemTime::now());
        let readyz = if options.steady.api_ready {
            Some(cluster.readyz().await)
        } else {
            None
        };
        let (mut leaders, mut kubelets) = (None, None);
        if options.leaders {
            leaders = Some(
                self.leaders
                    .follow(cx.sample(cluster.leases("kube-system", &leaders::LEADERS)).await),
            );
        }
        if options.proof != PeerProof::None {
            kubelets = Some(self.kubelets.follow(cx.sample(cluster.all_node_leases()).await));
        }
        // The Nodes come last, so that each is newer than the renewal that vouches for it.
        let selector = options.selector.as_ref();
        let keep = |node| Peer::of(node, &options.rules, selector, now);
        let nodes = cluster.nodes(selector.map(|selector| &*selector.text), keep).await;
        Ok(Facts {
            readyz,
            leaders,
            kubelets,
            nodes,
        })
    }

    fn judge(&self, facts: &Facts) -> Assessment {
        let mut out = Assessment::default();
        facts.readyz.iter().for_each(|readyz| out.add(api_ready::judge(readyz)));
        facts
            .leaders
            .iter()
            .for_each(|histories| leaders::judge(histories, &mut out));
        match facts.count(self.options) {
            Ok(count) => count.judge(&mut out),
            Err(fault) => out.add(Finding::unseen(Check::Api, "Nodes", fault)),
        }
        out
    }
}

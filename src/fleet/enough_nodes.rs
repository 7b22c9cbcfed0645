//! Enough nodes, and the control plane, are healthy.

use super::leaders;
use super::options::ClusterOptions;
use super::peer::Peer;
use super::proof::PeerProof;
use super::ready_nodes::ReadyNodes;
use crate::engine::{Assessment, Check, Context, Finding, Stage};
use crate::fault::Fault;
use crate::health::api_ready;
use crate::liveness::history::LeaseHistories;

pub struct EnoughNodes<'a> {
    options: &'a ClusterOptions,
    kubelets: LeaseHistories,
    leaders: LeaseHistories,
}

/// What is `None` was not asked for.
pub struct ClusterSnapshot {
    pub readyz: Option<Result<Vec<String>, Fault>>,
    pub leaders: Option<Result<LeaseHistories, Fault>>,
    pub kubelets: Option<Result<LeaseHistories, Fault>>,
    pub nodes: Result<Vec<Peer>, Fault>,
}

impl ClusterSnapshot {
    pub fn count<'a>(&'a self, options: &'a ClusterOptions) -> Result<ReadyNodes<'a>, &'a Fault> {
        Ok(ReadyNodes::new(options, self.nodes.as_ref()?, self.kubelets.as_ref()))
    }
}

impl<'a> EnoughNodes<'a> {
    pub fn new(options: &'a ClusterOptions) -> Self {
        Self {
            options,
            kubelets: LeaseHistories::default(),
            leaders: LeaseHistories::default(),
        }
    }
}

impl Stage for EnoughNodes<'_> {
    type Snapshot = ClusterSnapshot;
    type Plan = ();

    async fn read(&mut self, cx: &Context) -> Result<ClusterSnapshot, Fault> {
        let (options, cluster) = (self.options, &cx.cluster);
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
        let sent = selector.map(|selector| &*selector.text);
        let nodes = Peer::list(cluster, &options.rules, selector, async |convert| {
            cluster.nodes(sent, convert).await
        })
        .await;
        Ok(ClusterSnapshot {
            readyz,
            leaders,
            kubelets,
            nodes,
        })
    }

    fn judge(&self, snapshot: &ClusterSnapshot, out: &mut Assessment) {
        snapshot
            .readyz
            .iter()
            .for_each(|readyz| out.add(api_ready::judge(readyz)));
        snapshot
            .leaders
            .iter()
            .for_each(|histories| leaders::judge(histories, out));
        match snapshot.count(self.options) {
            Ok(count) => count.judge(out),
            Err(fault) => out.add(Finding::unseen(Check::Api, "Nodes", fault)),
        }
    }
}

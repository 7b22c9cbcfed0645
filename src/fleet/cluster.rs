//! `cluster`: until enough nodes, and the control plane, are healthy and have stayed so.

use super::leaders;
use super::options::ClusterOptions;
use super::peer::Peer;
use super::proof::PeerProof;
use super::ready_nodes::ReadyNodes;
use crate::engine::{Assessment, Blocked, Check, Command, Context, Setup, Stage, only_if};
use crate::fault::Fault;
use crate::health::api_ready;
use crate::health::wait::healthy_for;
use crate::liveness::history::LeaseHistories;

impl Command for &ClusterOptions {
    fn setup(&self) -> Setup {
        Setup::new("cluster", "is not healthy", &self.live)
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let hold = self.steady.hold(self.live.timeout);
        let fleet = cx.wait_for(EnoughNodes::new(self), hold).passed().await?;
        let tally = fleet.count(self).map(|count| count.tally()).unwrap_or_default();
        Ok(format!("{}: {tally}", healthy_for(hold)))
    }
}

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
        let readyz = only_if(options.steady.api_ready, cluster.readyz()).await;
        let leaders = cx.sample(cluster.leases("kube-system", &leaders::LEADERS));
        let leaders = only_if(options.leaders, leaders).await;
        let kubelets = only_if(options.proof != PeerProof::None, cx.sample(cluster.all_node_leases())).await;
        let leaders = leaders.map(|sample| self.leaders.follow(sample));
        let kubelets = kubelets.map(|sample| self.kubelets.follow(sample));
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
            Err(fault) => out.add(Check::Api.unseen("Nodes", fault)),
        }
    }
}

//! Enough nodes, and the control plane, are healthy.

use crate::check::peer::Peer;
use crate::check::ready_nodes::Count;
use crate::check::{api_ready, leaders};
use crate::evidence::Pulses;
use crate::fault::Fault;
use crate::finding::{Assessment, Check, Finding};
use crate::options::{Cluster, PeerProof};
use crate::run::{Context, Stage};
use std::time::SystemTime;

pub struct Fleet<'a> {
    options: &'a Cluster,
    kubelets: Pulses,
    leaders: Pulses,
}

/// What is `None` was not asked for.
pub struct Facts {
    pub readyz: Option<Result<Vec<String>, Fault>>,
    pub leaders: Option<Result<Pulses, Fault>>,
    pub kubelets: Option<Result<Pulses, Fault>>,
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
            kubelets: Pulses::default(),
            leaders: Pulses::default(),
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
        if options.proof == PeerProof::Lease {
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
        facts.leaders.iter().for_each(|pulses| leaders::judge(pulses, &mut out));
        match facts.count(self.options) {
            Ok(count) => count.judge(&mut out),
            Err(fault) => out.add(Finding::unseen(Check::Api, "Nodes", fault)),
        }
        out
    }
}

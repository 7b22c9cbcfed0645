//! This node is healthy, and a live kubelet is behind its status.

use super::options::{Proof, Wait};
use super::{api_ready, halt, node, pods, registration, version};
use crate::api::{Node, NodeName, Pod, Wakeup};
use crate::engine::{Assessment, Check, Context, Finding, Sample, Stage, State};
use crate::fault::{Fault, Seen};
use crate::host;
use crate::liveness::history::LeaseHistories;
use crate::liveness::proof::{self, Life};
use std::time::SystemTime;

pub struct Healthy<'a> {
    options: &'a Wait,
    reads_pods: bool,
    kubelet_finder: host::KubeletFinder,
    histories: LeaseHistories,
    /// Under `--proof local`, the Lease is read only once the heartbeat has proved not to be enough.
    needs_lease: bool,
    wakeup: Wakeup,
    /// The name and resourceVersion last read. The version of an absent Node is empty.
    seen: Option<(String, String)>,
}

#[derive(Clone)]
pub struct Facts {
    pub now: SystemTime,
    pub name: NodeName,
    pub node: Seen<Node>,
    pub life: Life,
    /// `None` where they were not asked for.
    pub pods: Option<Result<Vec<Pod>, Fault>>,
    pub readyz: Option<Result<Vec<String>, Fault>>,
}

impl<'a> Healthy<'a> {
    pub fn new(options: &'a Wait) -> Self {
        Self {
            options,
            reads_pods: options.wants_pods(),
            kubelet_finder: host::KubeletFinder::default(),
            histories: LeaseHistories::default(),
            needs_lease: options.proof == Proof::Lease,
            wakeup: Wakeup::default(),
            seen: None,
        }
    }

    /// Lists the pods even where no flag judges them.
    pub fn reading_pods(self) -> Self {
        Self {
            reads_pods: true,
            ..self
        }
    }

    /// `others` are reads that run while the pods are listed, and so before the Node is read.
    pub async fn read_beside(&mut self, cx: &Context, others: impl Future<Output = ()>) -> Result<Facts, Fault> {
        self.seen = None;
        let (name, cluster) = (cx.name().await?, &cx.cluster);
        let readyz = if self.options.steady.api_ready {
            Some(cluster.readyz().await)
        } else {
            None
        };
        let lease = cx
            .sample(cluster.node_leases(self.needs_lease.then_some(&name.name).as_slice()))
            .await;
        let pods = async {
            if self.reads_pods {
                Some(cluster.pods_on(&name.name).await)
            } else {
                None
            }
        };
        let (pods, ()) = cluster.side_by_side(pods, others).await;
        // The Node comes last, so that it is newer than the renewal that vouches for it, and than a slow list.
        let node = cluster.node(&name.name).await;
        let mut life = Life::Unasked;
        if let Ok(node) = &node {
            let version = node.as_ref().map(|node| node.resource_version.clone());
            self.seen = Some((name.name.clone(), version.unwrap_or_default()));
            if let Some(node) = node {
                life = self.life(cx, node, lease).await;
            }
        }
        Ok(Facts {
            now: SystemTime::now(),
            name,
            node,
            life,
            pods,
            readyz,
        })
    }

    async fn life(&mut self, cx: &Context, node: &Node, lease: Result<Sample, Fault>) -> Life {
        match self.options.proof {
            Proof::None => Life::Unasked,
            Proof::Lease => Life::Lease(self.histories.follow(lease.map(|sample| sample.of(&node.uid)))),
            Proof::Local => {
                cx.waiting_for(host::SEARCH);
                let host = self.kubelet_finder.read(node.kubelet_port).await;
                let kubelet = host.as_ref().ok().and_then(|host| host.kubelet.as_ref());
                self.needs_lease = kubelet.is_some_and(|kubelet| !kubelet.has_reported(node, SystemTime::now()));
                let holder = (&node.uid, kubelet.map(|kubelet| kubelet.socket));
                let histories = self.histories.follow(lease.map(|sample| sample.of(holder)));
                Life::Local(host, histories)
            }
        }
    }
}

impl Stage for Healthy<'_> {
    type Facts = Facts;

    async fn read(&mut self, cx: &Context) -> Result<Facts, Fault> {
        self.read_beside(cx, async {}).await
    }

    fn judge(&self, facts: &Facts) -> Assessment {
        assess(self.options, facts, &facts.node)
    }

    async fn change(&mut self, cx: &Context) {
        match &self.seen {
            Some((name, version)) => self.wakeup.change(&cx.cluster, name, version).await,
            None => std::future::pending().await,
        }
    }
}

/// `node` is the Node as it is to be judged.
pub fn assess(options: &Wait, facts: &Facts, node: &Seen<Node>) -> Assessment {
    let mut out = Assessment::default();
    facts.readyz.iter().for_each(|readyz| out.add(api_ready::judge(readyz)));
    match node {
        Err(fault) => out.add(Finding::unseen(Check::Api, "Node", fault)),
        Ok(None) => out.add(registration::awaited(&facts.name)),
        Ok(Some(node)) => {
            out.findings.extend(node::judge(&options.rules, node, facts.now));
            out.fingerprints.extend(node::fingerprints(&options.rules, node));
            out.findings
                .extend(halt::judge(node, facts.now).map(Finding::into_note));
            if node.is_being_deleted {
                out.add(Finding::new(
                    Check::Registration,
                    "Node",
                    State::Note,
                    "is being deleted",
                ));
            }
            proof::judge(&facts.life, node, facts.now, &mut out);
            out.findings
                .extend(options.kubelet_version.iter().map(|want| version::judge(want, node)));
            match facts.pods.as_ref().filter(|_| options.wants_pods()) {
                Some(Ok(listed)) => pods::judge(options, listed, facts.now, &mut out),
                Some(Err(fault)) => out.add(Finding::unseen(Check::Pod, "pods", fault)),
                None => {}
            }
        }
    }
    out
}

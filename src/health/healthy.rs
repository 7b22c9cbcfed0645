//! This node is healthy, and a live kubelet is behind its status.

use super::commands::CommandRunner;
use super::options::{Proof, Wait};
use super::{api_ready, halt, node, pods, registration, version};
use crate::api::{Node, NodeName, Pod, ReadLimit, Wakeup};
use crate::engine::{Assessment, Check, Context, Finding, Sample, Stage, only_if};
use crate::fault::{Fault, Seen};
use crate::host;
use crate::liveness::history::LeaseHistories;
use crate::liveness::proof::{self, SignsOfLife};
use std::time::{Duration, SystemTime};

pub struct Healthy<'a> {
    options: &'a Wait,
    kubelet_finder: host::KubeletFinder,
    histories: LeaseHistories,
    /// Under `--proof local`, renewals are counted only once the heartbeat has proved not to be enough.
    needs_renewals: bool,
    /// Whose Lease was last read, and until when it cannot lapse. It need not be read again before then.
    fresh_until: Option<(String, Duration)>,
    wakeup: Wakeup,
    commands: CommandRunner,
    /// The name and resourceVersion last read. The version of an absent Node is empty.
    seen: Option<(String, String)>,
}

#[derive(Clone)]
pub struct HealthSnapshot {
    pub now: SystemTime,
    pub name: NodeName,
    pub node: Seen<Node>,
    pub life: SignsOfLife,
    /// `None` where they were not asked for.
    pub pods: Option<Result<Vec<Pod>, Fault>>,
    pub readyz: Option<Result<Vec<String>, Fault>>,
    /// What came of `--check`.
    pub check: Option<Finding>,
}

impl<'a> Healthy<'a> {
    pub fn new(options: &'a Wait) -> Self {
        Self {
            options,
            kubelet_finder: host::KubeletFinder::default(),
            histories: LeaseHistories::default(),
            needs_renewals: options.proof == Proof::Lease,
            fresh_until: None,
            wakeup: Wakeup::default(),
            commands: CommandRunner::default(),
            seen: None,
        }
    }

    /// The Node is read last, so that it is newer than the renewal that vouches for it, and than a slow list.
    ///
    /// `read_pods` is given the node's name. It can read whatever else has to come before the Node too.
    pub async fn read_with(
        &mut self,
        cx: &Context,
        read_pods: impl AsyncFnOnce(&str) -> Option<Result<Vec<Pod>, Fault>>,
    ) -> Result<HealthSnapshot, Fault> {
        self.seen = None;
        let name = cx.name().await?;
        let check = self.commands.read(cx, &self.options.commands, &name.name).await;
        let readyz = only_if(self.options.steady.api_ready, cx.cluster.readyz()).await;
        let lease = only_if(self.needs_renewals, cx.sample(cx.cluster.node_leases(&[&name.name]))).await;
        let pods = read_pods(&name.name).await;
        let node = cx.cluster.node(&name.name).await;
        let mut life = SignsOfLife::Unasked;
        if let Ok(node) = &node {
            let version = node.as_ref().map(|node| node.resource_version.clone());
            self.seen = Some((name.name.clone(), version.unwrap_or_default()));
            if let Some(node) = node {
                life = self.life(cx, node, lease).await;
            }
        }
        Ok(HealthSnapshot {
            now: host::now(),
            name,
            node,
            life,
            pods,
            readyz,
            check,
        })
    }

    /// `lease` was read before the Node, if renewals are being counted.
    async fn life(&mut self, cx: &Context, node: &Node, lease: Option<Result<Sample, Fault>>) -> SignsOfLife {
        match (self.options.proof, lease) {
            (Proof::Local, lease) => self.local_life(cx, node, lease).await,
            (Proof::Lease, Some(lease)) => {
                SignsOfLife::Lease(self.histories.follow(lease.map(|sample| sample.of(&node.uid))))
            }
            _ => SignsOfLife::Unasked,
        }
    }

    fn lease_is_fresh(&self, node: &str, now: Duration) -> bool {
        matches!(&self.fresh_until, Some((name, until)) if name == node && now < *until)
    }

    async fn local_life(&mut self, cx: &Context, node: &Node, mut lease: Option<Result<Sample, Fault>>) -> SignsOfLife {
        let is_fresh = self.lease_is_fresh(&node.name, cx.now());
        // The request runs while /proc is searched, so it adds little to a short run.
        let read_lease = async {
            if lease.is_none() && !is_fresh {
                lease = Some(cx.sample(cx.cluster.node_leases(&[&node.name])).await);
            }
            cx.waiting_for(host::SEARCH);
        };
        let (host, ()) = tokio::join!(self.kubelet_finder.read(node.kubelet_port), read_lease);
        let kubelet = host.as_ref().ok().and_then(host::Host::running_kubelet);
        let cannot_look = host.as_ref().is_ok_and(|host| host.kubelet.is_err());
        self.needs_renewals = cannot_look || kubelet.is_some_and(|kubelet| !kubelet.has_reported(node, host::now()));
        let Some(lease) = lease else {
            // No history shows neither a lapse nor a renewal.
            return SignsOfLife::Local(host, Ok(LeaseHistories::default()));
        };
        let asked_at = lease.as_ref().map(|sample| sample.started).unwrap_or_default();
        let holder = (&node.uid, kubelet.map(|kubelet| kubelet.socket));
        let histories = self.histories.follow(lease.map(|sample| sample.of(holder)));
        let history = self.histories.get(&node.name);
        self.fresh_until = history.map(|history| (node.name.clone(), asked_at + history.time_left()));
        SignsOfLife::Local(host, histories)
    }
}

impl Stage for Healthy<'_> {
    type Snapshot = HealthSnapshot;
    type Plan = ();

    const READ_LIMIT: Option<ReadLimit> = Some(ReadLimit::a_second(3));

    async fn read(&mut self, cx: &Context) -> Result<HealthSnapshot, Fault> {
        let wants_pods = self.options.wants_pods();
        let read_pods = async |name: &str| only_if(wants_pods, cx.cluster.pods_on(name)).await;
        self.read_with(cx, read_pods).await
    }

    fn judge(&self, snapshot: &HealthSnapshot, out: &mut Assessment) {
        judge(self.options, snapshot, &snapshot.node, out);
        if let Ok(Some(node)) = &snapshot.node {
            out.findings
                .extend(node::notes_on_scheduling(&self.options.rules, node));
            out.findings
                .extend(halt::judge(node, snapshot.now).map(Finding::into_note));
        }
    }

    async fn change(&mut self, cx: &Context) {
        match &self.seen {
            Some((name, version)) => self.wakeup.change(&cx.cluster, name, version).await,
            None => std::future::pending().await,
        }
    }
}

/// All that can block. `node` is the Node as it is to be judged.
pub fn judge(options: &Wait, snapshot: &HealthSnapshot, node: &Seen<Node>, out: &mut Assessment) {
    snapshot
        .readyz
        .iter()
        .for_each(|readyz| out.add(api_ready::judge(readyz)));
    out.findings.extend(snapshot.check.clone());
    match node {
        Err(fault) => out.add(Check::Api.unseen("Node", fault)),
        Ok(None) => out.add(registration::awaited(&snapshot.name)),
        Ok(Some(node)) => {
            out.findings.extend(node::judge(&options.rules, node, snapshot.now));
            out.fingerprints.extend(node::fingerprints(&options.rules, node));
            if node.is_being_deleted {
                out.add(registration::being_deleted(node));
            }
            proof::judge(&snapshot.life, node, snapshot.now, out);
            out.findings
                .extend(options.kubelet_version.iter().map(|want| version::judge(want, node)));
            match snapshot.pods.as_ref().filter(|_| options.wants_pods()) {
                Some(Ok(listed)) => pods::judge(options, listed, snapshot.now, out),
                Some(Err(fault)) => out.add(Check::Pod.unseen("pods", fault)),
                None => {}
            }
        }
    }
}

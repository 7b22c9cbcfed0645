//! Reads what the policy needs, from the API server and from this host.

mod api;
mod host;
mod listener;
mod name;
mod objects;
mod reply;
mod watch;

use crate::blocking;
use crate::policy::{Command, Policy, Proof};
use crate::snapshot::{Fault, Kubelet, LEADERS, Lease, Node, NodeName, Pulses, Snapshot};
use api::Api;
use kube::api::ListParams;
use std::time::{Duration, SystemTime};
use tokio::time::Instant;

const NODE_LEASES: Option<&str> = Some("kube-node-lease");

pub struct Observer<'a> {
    policy: &'a Policy,
    began: Instant,
    api: Api,
    finder: name::Finder,
    name: Option<NodeName>,
    node_pulses: Pulses,
    leader_pulses: Pulses,
    /// Whose renewals `node_pulses` counts: the Node's uid, and the kubelet's socket.
    pulse_owner: (String, Option<u64>),
    /// Under `--proof local`, the Lease is read only once the heartbeat has proved not to be enough.
    needs_lease: bool,
    kubelet: Option<Kubelet>,
    first_uid: Option<String>,
    watch: watch::Watch,
    /// The resourceVersion last read: empty for an absent Node, `None` if it could not be seen.
    version: Option<String>,
}

impl<'a> Observer<'a> {
    pub fn new(policy: &'a Policy, began: Instant) -> Self {
        Self {
            policy,
            began,
            api: Api::new(policy.source.clone()),
            finder: name::Finder::default(),
            name: policy.node.clone(),
            node_pulses: Pulses::default(),
            leader_pulses: Pulses::default(),
            pulse_owner: Default::default(),
            needs_lease: policy.proof == Proof::Lease,
            kubelet: None,
            first_uid: None,
            watch: watch::Watch::new(),
            version: None,
        }
    }

    pub fn node_name(&self) -> Option<&str> {
        self.name.as_ref().map(|name| &*name.name)
    }

    pub fn waiting_for(&self) -> &str {
        &self.api.waiting_for
    }

    /// How long the last reading's requests were allowed to take.
    pub fn allowance(&self) -> Duration {
        self.api.allowance
    }

    pub fn not_before(&self) -> Instant {
        self.api.not_before
    }

    pub async fn read(&mut self) -> Snapshot {
        self.version = None;
        let mut snapshot = self.try_read().await.unwrap_or_else(|fault| Snapshot::blind(SystemTime::now(), &fault));
        snapshot.now = SystemTime::now();
        self.node_pulses = snapshot.node_leases.clone().unwrap_or_default();
        self.leader_pulses = snapshot.leader_leases.clone().unwrap_or_default();
        snapshot
    }

    /// Nobody watched the Leases for a while, as after a reading that failed.
    pub fn forget_leases(&mut self) {
        (self.node_pulses, self.leader_pulses) = Default::default();
    }

    async fn try_read(&mut self) -> Result<Snapshot, Fault> {
        let link = self.api.begin_round().await?;
        if self.policy.node.is_none() && self.policy.command != Command::Cluster {
            self.name = Some(self.finder.find(&mut self.api, &link).await?);
        }
        let name = self.node_name().unwrap_or_default().to_owned();
        let mut snapshot = Snapshot { name: self.name.clone(), ..Snapshot::unread(SystemTime::now()) };
        if self.policy.api_ready {
            snapshot.readyz = self.api.get("/readyz?verbose").await.and_then(|reply| reply.readyz());
        }
        match self.policy.command {
            Command::Wait => self.read_for_wait(&name, &mut snapshot).await,
            Command::CanStop => self.read_for_can_stop(&mut snapshot).await,
            Command::Cluster => self.read_for_cluster(&mut snapshot).await,
            Command::Deregister => self.read_for_deregister(&name, &mut snapshot).await,
            Command::Check => {}
        }
        Ok(snapshot)
    }

    async fn read_for_wait(&mut self, name: &str, snapshot: &mut Snapshot) {
        snapshot.node_leases = if self.needs_lease { self.node_leases(&[name]).await } else { Ok(Pulses::default()) };
        if self.policy.wants_pods() {
            snapshot.pods =
                self.api.list(None, ListParams::default().fields(&format!("spec.nodeName={name}")), |pod| pod).await;
        }
        // The Node comes last, so that it is newer than the renewal that vouches for it, and than a slow list.
        snapshot.node = self.api.object(None, name).await;
        self.version = snapshot
            .node
            .is_ok()
            .then(|| snapshot.seen_node().map(|node| node.resource_version.clone()).unwrap_or_default());
        if self.policy.proof == Proof::Local && snapshot.seen_node().is_some() {
            self.read_host(snapshot).await;
            self.needs_lease = snapshot.seen_kubelet().is_some() && !snapshot.kubelet_has_reported();
        }
        self.forget_others_renewals(snapshot);
    }

    /// Renewals by an earlier kubelet, or for an earlier Node, say nothing of this one.
    fn forget_others_renewals(&mut self, snapshot: &mut Snapshot) {
        let Some(node) = snapshot.seen_node() else { return };
        let owner = (node.uid.clone(), snapshot.seen_kubelet().map(|kubelet| kubelet.socket));
        let has_changed = std::mem::replace(&mut self.pulse_owner, owner) != self.pulse_owner;
        if let (true, Ok(pulses)) = (has_changed, &mut snapshot.node_leases) {
            pulses.forget_renewals();
        }
    }

    async fn read_for_can_stop(&mut self, snapshot: &mut Snapshot) {
        // Quorum needs every Node, so the selector is not sent.
        snapshot.nodes = self.nodes(ListParams::default()).await;
        snapshot.boot_id = host::boot_id();
        let voters = snapshot.fellow_voters().filter(|others| others.len() > 1).unwrap_or_default();
        let names: Vec<&str> = voters.iter().map(|voter| &*voter.name).collect();
        if !names.is_empty() {
            snapshot.node_leases = self.node_leases(&names).await;
        }
    }

    async fn read_for_cluster(&mut self, snapshot: &mut Snapshot) {
        if self.policy.leaders {
            let reading = leases(&mut self.api, Some("kube-system"), &LEADERS);
            snapshot.leader_leases = next_pulses(&self.leader_pulses, self.began, reading).await;
        }
        if self.policy.proof == Proof::Lease {
            let reading = self.api.list(NODE_LEASES, ListParams::default(), |lease| lease);
            snapshot.node_leases = next_pulses(&self.node_pulses, self.began, reading).await;
        }
        let label_selector = Some(self.policy.selector.text.clone()).filter(|text| !text.is_empty());
        snapshot.nodes = self.nodes(ListParams { label_selector, ..ListParams::default() }).await;
    }

    async fn read_for_deregister(&mut self, name: &str, snapshot: &mut Snapshot) {
        snapshot.node = self.api.object(None, name).await;
        let Some(node) = snapshot.seen_node() else { return };
        let first_uid = self.first_uid.get_or_insert_with(|| node.uid.clone()).clone();
        (snapshot.has_nodes_address, snapshot.first_uid) = (host::has_any(&node.addresses), Some(first_uid));
        if self.policy.proof == Proof::Local {
            self.read_host(snapshot).await;
        }
        if !snapshot.is_on_the_node() {
            snapshot.node_leases = self.node_leases(&[name]).await;
        }
    }

    /// Deletes the snapshot's Node, and reads whether it is gone.
    pub async fn delete_node(&mut self, snapshot: &mut Snapshot) {
        let Some(node) = snapshot.seen_node().cloned() else { return };
        snapshot.deletion = self.api.delete(&node).await;
        if snapshot.deletion.is_ok() {
            snapshot.node = self.api.object(None, &node.name).await;
        }
    }

    async fn read_host(&mut self, snapshot: &mut Snapshot) {
        snapshot.boot_id = host::boot_id();
        let Some(port) = snapshot.seen_node().map(|node| node.kubelet_port) else { return };
        let known = self.kubelet.take();
        self.api.waiting_for = "the search for the kubelet in /proc".into();
        snapshot.kubelet = blocking::run(&self.api.waiting_for, move || host::kubelet(port, known)).await.flatten();
        self.kubelet = snapshot.seen_kubelet().cloned();
    }

    async fn nodes(&mut self, params: ListParams) -> Result<Vec<Node>, Fault> {
        let selector = &self.policy.selector;
        self.api
            .list(None, params, |node: Node| Node {
                is_selected: selector.matches(&node.labels),
                labels: Default::default(),
                ..node
            })
            .await
    }

    async fn node_leases(&mut self, names: &[&str]) -> Result<Pulses, Fault> {
        next_pulses(&self.node_pulses, self.began, leases(&mut self.api, NODE_LEASES, names)).await
    }

    /// Ends when the Node seems to have changed and the rate of requests allows a look. It may never end.
    pub async fn early_change(&mut self) {
        let (Some(name), Some(version)) = (&self.name, &self.version) else {
            return std::future::pending().await;
        };
        self.watch.keep_open(&mut self.api, &name.name);
        self.watch.change_from(version).await;
        let room = self.api.room_for_a_round();
        if room > Instant::now() {
            tokio::time::sleep_until(room).await;
        }
    }
}

/// Takes a reading of Leases, and dates it on the gate's own clock.
async fn next_pulses(
    last: &Pulses,
    began: Instant,
    reading: impl Future<Output = Result<Vec<Lease>, Fault>>,
) -> Result<Pulses, Fault> {
    let started = began.elapsed();
    let leases = reading.await?;
    Ok(last.after(started, began.elapsed(), leases))
}

async fn leases(api: &mut Api, namespace: Option<&str>, names: &[&str]) -> Result<Vec<Lease>, Fault> {
    let mut leases = Vec::new();
    for name in names {
        leases.push(api.object(namespace, name).await?.unwrap_or_else(|| Lease::absent(name)));
    }
    Ok(leases)
}

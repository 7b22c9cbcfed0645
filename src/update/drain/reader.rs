//! Takes a drain's snapshots.

use super::consent::{self, Treatment};
use super::evictions::Eviction;
use super::memory::Memory;
use super::options::Request;
use super::other_turns::OtherTurns;
use super::services::ServiceReader;
use super::snapshot::{LeavingPod, Snapshot};
use super::surges::{NoSurge, surge_of};
use super::ties::Ties;
use super::vendors::is_csi_controller;
use super::volumes::Volumes;
use crate::api::{Disk, Node, Owner, Pod, Surged, TEMPLATE_HASH};
use crate::engine::{Context, Stage};
use crate::fault::Fault;
use crate::fleet::can_stop_check::CanStopCheck;
use crate::host;
use crate::liveness::downtime::Downtime;
use crate::update::baseline::Baseline;
use crate::update::lifecycle::Lifecycle;
use crate::update::surge::PatchAccess;
use crate::update::workloads::{Workload, WorkloadReader, namespace_of};
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

/// The run before this one may have put a pod back just now.
const TIME_TO_ADOPT: Duration = Duration::from_millis(1500);

pub struct Drainer<'a> {
    pub(super) request: Request<'a>,
    pub(super) lifecycle: &'a Lifecycle,
    pub(super) memory: Memory,
    /// For the second check of the budget and quorum.
    pub(super) can_stop_check: Option<CanStopCheck<'a>>,
    downtime: Downtime,
    volumes: Volumes,
    ties: Ties,
    other_turns: OtherTurns,
    workloads: WorkloadReader,
    services: ServiceReader,
    pub(super) patch_access: PatchAccess,
    /// No eviction will show which pods a budget holds.
    pub(super) is_preview: bool,
}

impl<'a> Drainer<'a> {
    pub fn new(request: Request<'a>, lifecycle: &'a Lifecycle) -> Self {
        Self {
            request,
            lifecycle,
            memory: Memory::default(),
            can_stop_check: request.budget.map(CanStopCheck::in_one_reading),
            downtime: Downtime::default(),
            volumes: Volumes::default(),
            ties: Ties::default(),
            other_turns: OtherTurns::default(),
            workloads: WorkloadReader::default(),
            services: ServiceReader::default(),
            patch_access: PatchAccess::default(),
            is_preview: false,
        }
    }

    /// Starts from this baseline. The wait for a turn may have been long, so the other nodes are looked at anew.
    pub(super) fn begin(&mut self, baseline: Baseline) {
        (self.memory, self.ties) = (Memory::new(baseline), Ties::default());
        self.other_turns = OtherTurns::default();
        self.services.forget_services();
    }

    /// For a drain that has not begun. Each reading looks anew at where the pods could go.
    pub(super) async fn read_everything(&mut self, cx: &Context) -> Result<Snapshot, Fault> {
        self.ties = Ties::default();
        self.read(cx).await
    }

    pub(super) async fn read(&mut self, cx: &Context) -> Result<Snapshot, Fault> {
        let (name, started) = (cx.name().await?.name, cx.now());
        let pods = cx.cluster.pods_on(&name).await?;
        self.require_adoption(&pods, started)?;
        let began = self
            .memory
            .began(pods.first().and_then(|pod| pod.served).unwrap_or_else(host::now));
        let mut treatments = self.treatments(cx, &pods).await?;
        let is_to_move = |(pod, treatment): &(&Pod, &Treatment)| {
            **treatment == Treatment::Leaves
                && pod.is_live()
                && Workload::of(pod).is_some()
                && !self.memory.evictions.has_returned(pod)
        };
        let to_move = pods.iter().zip(&treatments).filter(is_to_move).map(|(pod, _)| pod);
        let to_move: Vec<&Pod> = to_move.filter(|_| !self.request.ignores_workloads).collect();

        self.volumes.read(cx, &to_move).await?;
        self.ties.read(cx, &to_move, &self.volumes).await?;
        self.services.read(cx, &to_move).await?;
        let followed = self.read_workloads(cx, &to_move, &name, began).await;
        self.other_turns
            .read(cx, self.nodes_counted_on(&to_move, &name))
            .await?;
        let surges = self.read_surges(cx, &pods, &to_move).await?;
        self.keep_guards_of_nodes(cx, &pods, &mut treatments).await?;
        let (ready_for, failing_for) = self.memory.times();
        let since = self.memory.last_look_since.unwrap_or(started).min(started);
        let is_last_look = followed.iter().all(|name| self.memory.read_at(name) >= Some(since));
        let peers = match &mut self.can_stop_check {
            Some(check) if self.memory.is_over => Some(check.read(cx).await),
            _ => None,
        };

        let own = self.lifecycle.read(cx).await?;
        let own = own.ok_or_else(|| Fault::new("its Node was deleted during the drain"))?;
        let (mut leaving, mut staying) = (Vec::new(), Vec::new());
        for (pod, mut treatment) in pods.into_iter().zip(treatments) {
            if own.state.awaits_fix() {
                treatment = consent::before_a_fix(&pod, treatment);
            }
            match treatment {
                Treatment::Leaves => leaving.push(LeavingPod {
                    workload: Workload::of(&pod).map(|it| it.name).filter(|it| followed.contains(it)),
                    eviction: Eviction::Untried,
                    pod,
                }),
                treatment => staying.push((pod, treatment)),
            }
        }
        let Memory {
            evictions, departures, ..
        } = &mut self.memory;
        evictions.follow(&mut leaving, own.node.is_cordoned, &mut departures.left_otherwise);
        let mut counts = self.memory.baseline.workloads.0.clone();
        counts.retain(|name, _| followed.contains(name));
        let mut snapshot = Snapshot {
            is_down: self.downtime.is_down(&own.node, host::now(), cx.now()),
            is_only_node: self.ties.is_only_node,
            stopping_nodes: self.other_turns.stopping(&name, own.state.holds_turn(), cx.now()),
            own,
            now: host::now(),
            elapsed: cx.now(),
            began,
            leaving,
            staying,
            mobility: self.ties.known.clone(),
            counts,
            workloads: self.memory.workloads.clone(),
            ready_for,
            failing_for,
            services: self.memory.services_with_floors(&self.services.found, began),
            surges,
            no_pod_made_for: self.memory.no_pod_made_for(cx.now()),
            departures: self.memory.departures.clone(),
            has_had_a_replacement: !self.memory.been_back.is_empty(),
            troubled_nodes: BTreeMap::new(),
            is_last_look,
            disks_in_use: None,
            peers,
            unread: self.unread(),
        };
        snapshot.disks_in_use = self.read_disks(cx, &snapshot).await?;
        snapshot.troubled_nodes = read_troubled_nodes(cx, &snapshot).await?;
        Ok(snapshot)
    }

    /// A pod that was put back has no controller for a moment, and must not be taken for one that needs consent.
    fn require_adoption(&self, pods: &[Pod], elapsed: Duration) -> Result<(), Fault> {
        let may_be_put_back = |pod: &Pod| {
            self.memory.put_back.contains(&pod.uid)
                || (pod.labels.contains_key(TEMPLATE_HASH) && elapsed < TIME_TO_ADOPT)
        };
        let is_orphan = |pod: &&Pod| pod.owner == Owner::Nobody && pod.is_live() && may_be_put_back(pod);
        match pods.iter().find(is_orphan).map(Pod::path) {
            Some(pod) => Err(Fault::new(format!(
                "pod {pod} has yet to be taken back by its ReplicaSet"
            ))),
            None => Ok(()),
        }
    }

    async fn treatments(&self, cx: &Context, pods: &[Pod]) -> Result<Vec<Treatment>, Fault> {
        let (options, evictions) = (self.request.options, &self.memory.evictions);
        let taken = pods.iter().filter(|pod| options.takes(pod) && !pod.is_terminating);
        let at_risk =
            taken.flat_map(|pod| consent::empty_dirs_at_risk(options, pod).map(|name| (pod.uid.clone(), name.clone())));
        let mut without_data: Vec<(String, String)> = at_risk.collect();
        if !without_data.is_empty() {
            // On another machine, the folder of that name would be no evidence.
            let is_on_the_node = self.lifecycle.read(cx).await?.is_some_and(|own| host::is(&own.node));
            without_data.retain(|_| is_on_the_node);
            without_data = host::empty_dirs_without_data(without_data).await;
        }
        // An evicted pod reads as finished just before it goes, and still has its volumes.
        let is_ending = |pod: &Pod| pod.is_terminating && pod.held_by_finalizers.is_empty() && evictions.follows(pod);
        let treatment = |pod: &Pod| {
            if is_ending(pod) {
                Treatment::Leaves
            } else {
                consent::treatment(options, pod, &without_data)
            }
        };
        Ok(pods.iter().map(treatment).collect())
    }

    /// Reads the namespaces in which something is due. Returns the names of all workloads that the drain follows.
    async fn read_workloads(
        &mut self,
        cx: &Context,
        to_move: &[&Pod],
        node: &str,
        began: SystemTime,
    ) -> BTreeSet<String> {
        if self.request.ignores_workloads {
            return BTreeSet::new();
        }
        let leaving = self.memory.note_leaving(to_move, host::now());
        let mut due: Vec<_> = self.memory.followed(&leaving).collect();
        let followed = due.iter().map(|(name, _)| (*name).clone()).collect();
        let changing = due.iter().filter(|(name, _)| self.memory.is_due(name, cx.now()));
        let namespaces = BTreeSet::from_iter(changing.map(|(name, _)| namespace_of(name)));
        due.retain(|(name, _)| namespaces.contains(namespace_of(name)));
        let read = self.workloads.read(cx, &due, &self.services.found).await;
        self.memory
            .note_workloads(read, &self.ties.known, node, began, host::now());
        followed
    }

    /// The other nodes that have Ready pods in the namespaces of these.
    fn nodes_counted_on(&self, to_move: &[&Pod], own: &str) -> BTreeSet<String> {
        let namespaces = BTreeSet::from_iter(to_move.iter().map(|pod| &pod.namespace));
        let pods = self.memory.all_pods();
        let counted = pods.filter(|pod| pod.is_ready() && pod.node != own && namespaces.contains(&pod.namespace));
        counted.map(|pod| pod.node.clone()).collect()
    }

    /// The credential is looked for only once a pod may need it.
    async fn read_surges(
        &mut self,
        cx: &Context,
        pods: &[Pod],
        to_move: &[&Pod],
    ) -> Result<BTreeMap<String, Result<Surged, NoSurge>>, Fault> {
        let (mut surges, mut has_looked) = (BTreeMap::new(), false);
        for pod in to_move {
            let members = Workload::of(pod).and_then(|it| self.memory.workloads.get(&it.name)?.as_ref().ok());
            let Some(members) = members else { continue };
            let mut surge = match self.memory.ruled_out.get(&pod.uid) {
                Some(reason) => Err(reason.clone()),
                None if self.ties.is_tied(pod) => Err(NoSurge::because("no other node fits it")),
                None if self.services.may_not_list => Err(NoSurge::because("its Services cannot be read")),
                None => surge_of(pod, &members.spec, &self.services.found),
            };
            let is_alone = members.pods.iter().filter(|it| it.is_ready()).count() == 1;
            let may_need_it =
                self.is_preview || is_alone || pod.surged.is_some() || self.memory.evictions.is_held_by_budget(pod);
            if let (Ok(surged), true, false) = (&surge, may_need_it, has_looked) {
                self.patch_access.find(cx, pods, pod, surged).await?;
                has_looked = true;
            }
            if let (Ok(_), PatchAccess::Lacking(why)) = (&surge, &self.patch_access) {
                surge = Err(NoSurge::Unprepared(why));
            }
            surges.insert(pod.uid.clone(), surge);
        }
        Ok(surges)
    }

    /// Has the last pod behind a webhook on Nodes stay, if it can run only here.
    async fn keep_guards_of_nodes(
        &mut self,
        cx: &Context,
        pods: &[Pod],
        treatments: &mut [Treatment],
    ) -> Result<(), Fault> {
        let is_tied = |pod: &Pod| pod.is_live() && self.ties.is_tied(pod);
        for service in self.services.found.clone() {
            let Some(first) = pods.iter().position(|pod| is_tied(pod) && service.selects(pod)) else {
                continue;
            };
            let serves_meanwhile = |pod: &Pod| service.selects(pod) && pod.is_ready() && !is_tied(pod);
            if !self.memory.all_pods().any(serves_meanwhile)
                && self.services.is_webhook_on_nodes(cx, &service).await?
                && treatments[first] == Treatment::Leaves
            {
                treatments[first] = Treatment::GuardsNodes(service.path());
            }
        }
        Ok(())
    }

    /// They matter once no pod is left to evict but those that go last.
    async fn read_disks(&mut self, cx: &Context, snapshot: &Snapshot) -> Result<Option<Vec<Disk>>, Fault> {
        let is_last = |it: &LeavingPod| {
            it.eviction == Eviction::Returned
                || is_csi_controller(&it.pod)
                || (it.pod.is_critical && !snapshot.is_free(&it.pod))
        };
        if snapshot.own.node.volumes_attached.is_empty() || !snapshot.leaving.iter().all(is_last) {
            return Ok(None);
        }
        let has_ended = |pod: &Pod| (pod.is_terminating && pod.is_finished()) || !pod.held_by_finalizers.is_empty();
        let pods = snapshot
            .staying
            .iter()
            .map(|(pod, _)| pod)
            .chain(snapshot.leaving.iter().map(|it| &it.pod));
        let pods: Vec<&Pod> = pods.filter(|pod| !has_ended(pod)).collect();
        self.volumes.read(cx, &pods).await?;
        Ok(Some(self.volumes.disks_of(&pods)))
    }

    fn unread(&self) -> Vec<&'static str> {
        let denials = [
            (
                self.workloads.specs.has_only_scales.get(),
                "Deployments and StatefulSets",
            ),
            (self.services.may_not_read_webhooks(), "webhook configurations"),
            (self.services.may_not_list, "Services"),
        ];
        denials
            .into_iter()
            .filter_map(|(is_denied, what)| is_denied.then_some(what))
            .collect()
    }
}

async fn read_troubled_nodes(cx: &Context, snapshot: &Snapshot) -> Result<BTreeMap<String, Node>, Fault> {
    let mut names = BTreeSet::from_iter(snapshot.suspects().iter().map(|suspect| &suspect.node));
    for name in snapshot.counts.keys() {
        let pods = snapshot.pods_of(name).iter();
        let failing = pods.filter(|pod| snapshot.failing_for.contains_key(&pod.uid) && snapshot.is_new(name, pod));
        names.extend(failing.map(|pod| &pod.node));
    }
    let mut nodes = BTreeMap::new();
    for name in names {
        nodes.extend(cx.peers().peer(name).await?.map(|node| (name.clone(), node)));
    }
    Ok(nodes)
}

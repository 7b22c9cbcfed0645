//! The readings of a drain. It is over when the pods and their volumes are gone, and the workloads are back.

use super::applications::{Applications, Availabilities};
use super::consent::{self, Role};
use super::evictions::{Evictions, Progress};
use super::order::{self, Delay, Situation};
use super::volumes::{self, Volumes};
use super::{Request, report};
use crate::api::{Disk, Node, Pod, ReadLimit};
use crate::engine::{Assessment, Check, Context, Finding, Stage, State};
use crate::fault::Fault;
use crate::fleet::can_stop_check::{CanStopCheck, PeersSnapshot};
use crate::host;
use crate::liveness::downtime::Downtime;
use crate::update::lifecycle::{Lifecycle, OwnNode};
use crate::update::turn;
use crate::update::workloads::{Counts, WorkloadReader};
use std::collections::BTreeMap;
use std::time::SystemTime;

pub struct Drained<'a> {
    request: Request<'a>,
    lifecycle: &'a Lifecycle,
    /// For the second check of the budget and quorum.
    check: Option<CanStopCheck<'a>>,
    downtime: Downtime,
    volumes: Volumes,
    workload_reader: WorkloadReader,
    is_only_node: Option<bool>,
    pub applications: Applications<'a>,
    pub evictions: Evictions,
}

pub struct Facts {
    pub own: OwnNode,
    pub is_down: bool,
    now: SystemTime,
    pub leaving: Vec<(Pod, Progress)>,
    pub staying: Vec<Pod>,
    pub availabilities: Availabilities,
    pub plan: BTreeMap<String, Option<Delay>>,
    pub is_only_node: bool,
    /// The volumes of the pods that are still there. `None` until they matter.
    pub disks_in_use: Option<Vec<Disk>>,
    /// Read only once the drain itself is over.
    pub peers: Option<Result<PeersSnapshot, Fault>>,
}

impl Facts {
    /// Whether this pod is one of those that have to come back.
    pub fn is_counted(&self, pod: &Pod) -> bool {
        self.availabilities
            .values()
            .any(|availability| availability.wanted > 0 && availability.ready.contains(&pod.uid))
    }

    /// The pods to evict now.
    pub fn due(&self) -> Vec<&Pod> {
        self.leaving
            .iter()
            .map(|(pod, _)| pod)
            .filter(|pod| self.plan.get(&pod.uid) == Some(&None))
            .collect()
    }
}

impl<'a> Drained<'a> {
    pub fn new(
        request: Request<'a>,
        lifecycle: &'a Lifecycle,
        node: String,
        recorded: BTreeMap<String, Counts>,
    ) -> Self {
        Self {
            request,
            lifecycle,
            check: request.budget.map(CanStopCheck::in_one_reading),
            downtime: Downtime::default(),
            volumes: Volumes::default(),
            workload_reader: WorkloadReader::default(),
            is_only_node: None,
            applications: Applications::new(node, recorded, request.accepted, request.is_leaving),
            evictions: Evictions::default(),
        }
    }

    async fn read_availabilities(&mut self, cx: &Context, leaving: &[Pod]) -> Result<Availabilities, Fault> {
        if self.request.ignores_workloads {
            return Ok(Availabilities::new());
        }
        let names = self.applications.note_leaving(
            leaving.iter().filter(|pod| !self.evictions.has_returned(pod)),
            host::now(),
        );
        let workloads = self.applications.to_read(&names);
        if self.is_only_node.is_none() && !workloads.is_empty() {
            self.is_only_node = Some(cx.peers().has_only_one_node().await?);
        }
        let census = self.workload_reader.read(cx, &workloads).await?;
        Ok(self
            .applications
            .follow(&census, &names, self.is_only_node == Some(true), host::now(), cx.now()))
    }

    /// They matter once no pod is left to evict but CSI controllers.
    async fn read_disks(
        &mut self,
        cx: &Context,
        node: &Node,
        leaving: &[(Pod, Progress)],
        staying: &[Pod],
    ) -> Result<Option<Vec<Disk>>, Fault> {
        let is_last =
            |(pod, progress): &(Pod, Progress)| *progress == Progress::Returned || order::is_csi_controller(pod);
        if node.volumes_attached.is_empty() || !leaving.iter().all(is_last) {
            return Ok(None);
        }
        let has_ended = |pod: &Pod| (pod.is_terminating && pod.is_finished()) || !pod.held_by_finalizers.is_empty();
        let pods = staying
            .iter()
            .chain(leaving.iter().map(|(pod, _)| pod))
            .filter(|pod| !has_ended(pod));
        self.volumes.of(cx, pods.collect()).await.map(Some)
    }
}

impl Stage for Drained<'_> {
    type Snapshot = Facts;
    type Plan = ();

    const READ_LIMIT: Option<ReadLimit> = Some(ReadLimit {
        reads: 250,
        period: std::time::Duration::from_secs(5),
    });

    async fn read(&mut self, cx: &Context) -> Result<Facts, Fault> {
        let options = self.request.options;
        let pods = cx.cluster.pods_on(&cx.name().await?.name).await?;
        // An evicted pod reads as finished just before it goes, and still has its volumes.
        let is_ending =
            |pod: &Pod| pod.is_terminating && pod.held_by_finalizers.is_empty() && self.evictions.follows(pod);
        let (leaving, staying): (Vec<Pod>, Vec<Pod>) = pods
            .into_iter()
            .partition(|pod| consent::role(options, pod) == Role::Leaves || is_ending(pod));
        let availabilities = self.read_availabilities(cx, &leaving).await?;
        let own = self
            .lifecycle
            .read(cx)
            .await?
            .ok_or_else(|| Fault::new("its Node was deleted during the drain"))?;
        let leaving = self.evictions.follow(leaving, own.node.is_cordoned);
        let disks_in_use = self.read_disks(cx, &own.node, &leaving, &staying).await?;

        let now = host::now();
        let is_down = self.downtime.is_down(&own.node, now, cx.now());
        let mut attached = Assessment::default();
        disks_in_use
            .iter()
            .for_each(|disks| volumes::judge(&own.node, is_down, disks, &mut attached));
        let situation = Situation {
            leaving: &leaving,
            availabilities: &availabilities,
            accepted: self.request.accepted,
            is_down,
            is_only_node: self.is_only_node == Some(true),
            awaits_jobs: staying.iter().any(|pod| consent::role(options, pod) == Role::Awaited),
            volumes_are_free: attached.is_clear() && (disks_in_use.is_some() || own.node.volumes_attached.is_empty()),
            elapsed: cx.now(),
        };
        let plan = situation.plan();
        let mut facts = Facts {
            own,
            is_down,
            now,
            leaving,
            staying,
            availabilities,
            plan,
            is_only_node: self.is_only_node == Some(true),
            disks_in_use,
            peers: None,
        };
        if self.assess(&facts).is_clear()
            && let Some(check) = &mut self.check
        {
            facts.peers = Some(check.read(cx).await);
        }
        Ok(facts)
    }

    fn judge(&self, facts: &Facts, out: &mut Assessment) {
        *out = self.assess(facts);
    }
}

impl Drained<'_> {
    pub fn assess(&self, facts: &Facts) -> Assessment {
        let (own, is_down, options) = (&facts.own, facts.is_down, self.request.options);
        if let Some(objection) = &own.objection {
            return Assessment::of(objection.finding());
        }
        let mut out = Assessment::default();
        if let Some((check, peers)) = self.check.as_ref().zip(facts.peers.as_ref()) {
            turn::judge(check, peers, Some(own), &mut out);
        }
        if !own.node.is_cordoned {
            out.add(Finding::new(
                Check::Cordon,
                "cordon",
                State::Fail,
                "its cordon was lifted during the drain",
            ));
        }
        consent::report_missing_consent(options, &facts.staying, is_down, &mut out);
        consent::report_staying(options, &facts.staying, is_down, &mut out);
        report::workloads(&facts.availabilities, &facts.plan, is_down, facts.now, &mut out);
        if let Some(disks) = &facts.disks_in_use {
            volumes::judge(&own.node, is_down, disks, &mut out);
        }
        report::pods(&facts.leaving, &facts.plan, is_down, facts.now, &mut out);
        out.findings.extend(
            self.evictions
                .left_otherwise
                .iter()
                .map(|(path, fault)| report::left_otherwise(path, fault)),
        );
        if out.findings.is_empty() {
            out.add(Finding::new(Check::Drain, "pods", State::Pass, "none is left to evict"));
        }
        out
    }
}

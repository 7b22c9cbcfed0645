//! The readings of `post-start`.

use super::judge::{self, NextSteps};
use super::options::Options;
use crate::api::{Node, Pod, ReadLimit};
use crate::engine::{Assessment, Context, Stage};
use crate::fault::Fault;
use crate::health::healthy::{HealthSnapshot, Healthy};
use crate::host;
use crate::state::Unreadable;
use crate::update::baseline::{self, Baseline, Names};
use crate::update::canary::Canaries;
use crate::update::lifecycle::{Lifecycle, OwnNode};
use crate::update::survey::{OptionalRead, Survey, SurveyReader};
use crate::update::workloads::WorkloadReader;
use std::time::Duration;

pub struct Restored<'a> {
    options: &'a Options,
    lifecycle: &'a Lifecycle,
    healthy: Healthy<'a>,
    survey_reader: SurveyReader,
    workload_reader: WorkloadReader,
    pub canaries: Canaries,
    /// `None` until the Node has been asked for.
    expected: Option<Expected>,
    /// The latest reading that showed a cordon, or else the first.
    open_since: Option<Duration>,
    last_seen: Option<Node>,
}

/// What the node is held to. It comes from the record that the run began with, and outlasts a reset or a newer run.
#[derive(Clone, PartialEq)]
pub struct Expected {
    pub baseline: Result<Option<Baseline>, Unreadable>,
    pub evicted_dns: bool,
    pub is_on_the_node: bool,
}

impl Expected {
    const NOTHING: Self = Self {
        baseline: Ok(None),
        evicted_dns: false,
        is_on_the_node: false,
    };

    pub fn baseline(&self) -> Option<&Baseline> {
        self.baseline.as_ref().ok()?.as_ref()
    }
}

pub struct RestoredSnapshot {
    pub health: HealthSnapshot,
    /// `None` if the Node is absent or could not be read.
    pub own: Option<OwnNode>,
    pub expected: Expected,
    pub survey: Survey,
    /// How long it has been seen without a cordon.
    pub open_for: Duration,
}

impl RestoredSnapshot {
    pub fn pods(&self) -> OptionalRead<&[Pod]> {
        OptionalRead::of_list(&self.health.pods)
    }
}

impl<'a> Restored<'a> {
    pub fn new(options: &'a Options, lifecycle: &'a Lifecycle) -> Self {
        Self {
            options,
            lifecycle,
            healthy: Healthy::new(&options.wait),
            survey_reader: SurveyReader::default(),
            workload_reader: WorkloadReader::default(),
            canaries: Canaries::default(),
            expected: None,
            open_since: None,
            last_seen: None,
        }
    }

    fn follow_record(&mut self, own: &OwnNode, earlier: &Expected) -> Expected {
        self.last_seen = Some(own.node.clone());
        let mut expected = Expected {
            is_on_the_node: host::is(&own.node),
            ..earlier.clone()
        };
        if own.objection.is_none() && !self.lifecycle.run().has_handed_back() {
            expected.baseline = own
                .state
                .record
                .clone()
                .and_then(|record| Baseline::of(record.as_ref()));
            expected.evicted_dns = own.state.readable_record().is_some_and(|record| record.evicted_dns);
        }
        expected
    }

    /// Reads what it takes to hold the node to `expected`, and then the Node.
    async fn read_for(&mut self, cx: &Context, expected: &Expected) -> Result<RestoredSnapshot, Fault> {
        let mut survey = Survey::default();
        let read_pods_and_survey = async |name: &str| {
            let needs = expected.baseline().map(Baseline::needs).unwrap_or_default();
            let needs = needs.with_probes_only_if(expected.is_on_the_node);
            let read_survey = self.survey_reader.read(cx, name, self.last_seen.as_ref(), needs);
            let pods;
            (pods, survey) = cx.cluster.side_by_side(cx.cluster.pods_on(name), read_survey).await;
            let listed = pods.as_deref().unwrap_or_default();
            let awaits_dns = |pod: &Pod| pod.is_canary() && !self.canaries.is_old(pod) && !pod.is_ready();
            if expected.evicted_dns || listed.iter().any(awaits_dns) {
                self.survey_reader.network.add_dns_endpoints(cx, &mut survey).await;
            }
            if let (Some(had), Ok(pods)) = (expected.baseline(), &pods) {
                survey.deleted_daemon_sets = read_deleted_daemon_sets(cx, had, pods).await;
            }
            let workloads = expected.baseline().map(|had| had.workloads.to_count(listed));
            survey.workloads = self.workload_reader.read(cx, &workloads.unwrap_or_default(), &[]).await;
            Some(pods)
        };
        let mut snapshot = RestoredSnapshot {
            health: self.healthy.read_with(cx, read_pods_and_survey).await?,
            own: None,
            expected: expected.clone(),
            survey,
            open_for: Duration::ZERO,
        };
        if let Ok(Some(node)) = &snapshot.health.node {
            let own = self.lifecycle.observe(cx, node.clone()).await?;
            self.open_since.take_if(|_| node.is_cordoned);
            let open_since = *self.open_since.get_or_insert(cx.now());
            snapshot.open_for = cx.now() - open_since;
            snapshot.expected = self.follow_record(&own, expected);
            snapshot.own = Some(own);
        }
        Ok(snapshot)
    }
}

/// Where it cannot be told, a DaemonSet is taken to be there, and its pod to be lost.
async fn read_deleted_daemon_sets(cx: &Context, had: &Baseline, pods: &[Pod]) -> Names {
    let here = Names::from_iter(pods.iter().filter(|pod| pod.is_live()).filter_map(Pod::daemon_set));
    let mut deleted = Names::new();
    for set in had.daemon_sets.union(&had.canaries).filter(|set| !here.contains(*set)) {
        if cx.peers().is_daemon_set_gone(set).await == Ok(true) {
            deleted.insert(set.clone());
        }
    }
    deleted
}

impl Stage for Restored<'_> {
    type Snapshot = RestoredSnapshot;
    type Plan = NextSteps;

    const READ_LIMIT: Option<ReadLimit> = Some(ReadLimit::a_second(5));

    async fn read(&mut self, cx: &Context) -> Result<RestoredSnapshot, Fault> {
        let expected = match &self.expected {
            Some(known) => known.clone(),
            None => match self.lifecycle.read(cx).await {
                Ok(Some(own)) => self.follow_record(&own, &Expected::NOTHING),
                _ => Expected::NOTHING,
            },
        };
        self.expected = Some(expected.clone());
        let mut snapshot = self.read_for(cx, &expected).await?;
        if snapshot.expected != expected {
            // The Node comes last in a reading, and its record asks for other reads than were made.
            snapshot = self.read_for(cx, &snapshot.expected).await?;
        }
        self.expected = Some(snapshot.expected.clone());

        let RestoredSnapshot {
            health, own, expected, ..
        } = &mut snapshot;
        if let (Some(baseline), Some(own), Some(Ok(pods))) = (expected.baseline(), own, &mut health.pods) {
            let is_recent = |booted: &_| baseline::is_boot_recent(health.life.started(), *booted, health.now);
            let booted = host::boot_time().filter(|booted| expected.is_on_the_node && is_recent(booted));
            baseline.mark_stale(pods, &own.node, booted);
        }
        Ok(snapshot)
    }

    fn judge(&self, snapshot: &RestoredSnapshot, out: &mut Assessment) -> NextSteps {
        judge::judge(self.options, &self.canaries, snapshot, out)
    }
}

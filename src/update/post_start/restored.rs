//! The readings of `post-start`.

use super::options::Options;
use super::verdict::{Facts, Verdict};
use crate::api::Pod;
use crate::engine::{Assessment, Context, Stage};
use crate::fault::Fault;
use crate::health::healthy::Healthy;
use crate::host;
use crate::state::{Record, Unreadable};
use crate::update::baseline::{self, Baseline};
use crate::update::canary::Canaries;
use crate::update::lifecycle::{Lifecycle, OwnNode};
use crate::update::survey::{Denials, Needs, OptionalRead, Survey, Surveyor};
use crate::update::workloads::{CensusTaker, Counts};

pub struct Restored<'a> {
    options: &'a Options,
    lifecycle: &'a Lifecycle,
    healthy: Healthy<'a>,
    surveyor: Surveyor,
    denials: Denials,
    pub canaries: Canaries,
    /// The record that the node is judged by. It outlasts a reset or a newer run.
    record: Result<Option<Record>, Unreadable>,
    /// What the Node called for when it was last read. The Node comes last in a reading, so this is one behind.
    needs: Option<Needs>,
    workloads_to_count: Vec<(String, Counts)>,
    census_taker: CensusTaker,
}

impl<'a> Restored<'a> {
    pub fn new(options: &'a Options, lifecycle: &'a Lifecycle) -> Self {
        Self {
            options,
            lifecycle,
            healthy: Healthy::new(&options.wait).reading_pods(),
            surveyor: Surveyor::default(),
            denials: Denials::default(),
            canaries: Canaries::default(),
            record: Ok(None),
            needs: None,
            workloads_to_count: Vec::new(),
            census_taker: CensusTaker::default(),
        }
    }

    /// Returns the baseline that the node is judged by.
    fn follow_record(&mut self, own: &OwnNode, pods: &[Pod]) -> Result<Option<Baseline>, Unreadable> {
        if own.objection.is_none() && !self.lifecycle.run().has_handed_back() {
            self.record.clone_from(&own.state.record);
        }
        let record = self.record.as_ref().map_err(|why| *why)?.as_ref();
        let baseline = Baseline::of(record)?;
        let mut needs = baseline.as_ref().map(Baseline::needs).unwrap_or_default();
        let awaits_dns = |pod: &Pod| pod.is_canary() && !self.canaries.is_old(pod) && !pod.is_ready();
        needs.dns_endpoints = record.is_some_and(|record| record.evicted_dns) || pods.iter().any(awaits_dns);
        self.needs = Some(needs.with_probes_only_if(host::is(&own.node)));
        let to_count = baseline.iter().flat_map(|baseline| baseline.workloads.to_count(pods));
        self.workloads_to_count = to_count.map(|(name, counts)| (name.clone(), counts.clone())).collect();
        Ok(baseline)
    }
}

impl Stage for Restored<'_> {
    type Facts = Facts;

    async fn read(&mut self, cx: &Context) -> Result<Facts, Fault> {
        let name = cx.name().await?.name;
        if self.needs.is_none() {
            self.needs = Some(Needs::default());
            if let Ok(Some(own)) = self.lifecycle.read(cx).await {
                let _ = self.follow_record(&own, &[]);
            }
        }
        let (needs, mut survey) = (self.needs.unwrap_or_default(), Survey::default());
        let read_survey = async {
            survey = self.surveyor.read(cx, &name, needs).await;
            let workloads: Vec<_> = self
                .workloads_to_count
                .iter()
                .map(|(name, counts)| (name, counts))
                .collect();
            if !workloads.is_empty() {
                survey.census = self
                    .census_taker
                    .read(cx, &workloads)
                    .await
                    .map_or_else(OptionalRead::Failed, OptionalRead::Seen);
            }
        };
        let health = self.healthy.read_beside(cx, read_survey).await?;
        let mut facts = Facts {
            health,
            own: None,
            baseline: Ok(None),
            evicted_dns: false,
            is_on_the_node: false,
            pods: OptionalRead::Unasked,
            survey,
        };
        self.denials.next_reading();
        let Ok(Some(node)) = &facts.health.node else {
            return Ok(facts);
        };

        let own = self.lifecycle.observe(cx, node.clone()).await?;
        facts.is_on_the_node = host::is(node);
        facts.baseline = self.follow_record(&own, facts.pods());
        facts.evicted_dns = matches!(&self.record, Ok(Some(record)) if record.evicted_dns);
        if let (Ok(Some(baseline)), Some(Ok(pods))) = (&facts.baseline, &mut facts.health.pods) {
            let is_recent =
                |booted: &_| baseline::is_boot_recent(facts.health.life.started(), *booted, facts.health.now);
            baseline.mark_stale(
                pods,
                node,
                host::boot_time().filter(|booted| facts.is_on_the_node && is_recent(booted)),
            );
        }
        let listed = facts
            .health
            .pods
            .as_ref()
            .map(|pods| pods.as_ref().map(drop).map_err(Fault::clone));
        facts.pods = self.denials.classify("pods", listed);
        facts.own = Some(own);
        let verdict = Verdict {
            options: self.options,
            canaries: &self.canaries,
            facts: &facts,
        };
        if facts.pods.seen().is_some() && verdict.is_healthy() {
            self.canaries.node_is_healthy(facts.pods());
        }
        Ok(facts)
    }

    fn judge(&self, facts: &Facts) -> Assessment {
        Verdict {
            options: self.options,
            canaries: &self.canaries,
            facts,
        }
        .assess()
    }
}

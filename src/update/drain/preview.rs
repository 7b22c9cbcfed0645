//! What a drain would do if it began now. It reads and judges as the drain does, and evicts nothing.

use super::availability::Recovery;
use super::drained::{Drained, Facts};
use super::evictions::Progress;
use super::order::Situation;
use super::{Request, evict};
use crate::api::Pod;
use crate::engine::{Assessment, Check, Context, Finding, Stage, State};
use crate::fault::Fault;
use crate::text;
use crate::update::baseline::Baseline;
use crate::update::lifecycle::Lifecycle;
use crate::update::workloads::Workload;
use std::collections::BTreeMap;
use std::time::Duration;

/// Returns whether nothing would hold the drain now. Whether the replacements would start cannot be known.
pub async fn preview(cx: &Context, lifecycle: &Lifecycle, request: Request<'_>, baseline: &Baseline) -> bool {
    let request = Request {
        budget: None,
        ..request
    };
    let drained = Drained::new(request, lifecycle, cx.subject(), baseline.workloads.0.clone());
    let mut waiting = cx.wait_for(Preview { request, drained }, Duration::ZERO);
    waiting.decided().await.is_ok_and(|reading| reading.has_passed())
}

struct Preview<'a> {
    request: Request<'a>,
    drained: Drained<'a>,
}

struct Forecast {
    /// A line for each workload, and for each pod that is in none.
    lines: Vec<Finding>,
    /// The drain as it would stand once the node is cordoned, and all that is free to go has gone.
    rest: Facts,
}

impl Preview<'_> {
    async fn try_out_evictions(&mut self, cx: &Context, facts: &mut Facts) -> Result<(), Fault> {
        let evictions = &mut self.drained.evictions;
        for (pod, _) in facts.leaving.iter().filter(|(pod, _)| !pod.is_terminating) {
            evictions.note(pod, cx.now(), evict::try_out(cx, self.request.options, pod).await);
        }
        facts.leaving = evictions.follow(facts.leaving.drain(..).map(|(pod, _)| pod).collect(), false);
        for (_, progress) in facts.leaving.iter().filter(|(_, progress)| !progress.is_refused()) {
            if let Progress::Refused(unanswered) = progress {
                return Err(unanswered.fault.clone());
            }
        }
        Ok(())
    }
}

impl Stage for Preview<'_> {
    type Snapshot = Forecast;
    type Plan = ();

    const SUBJECT: &'static str = "drain";

    async fn read(&mut self, cx: &Context) -> Result<Forecast, Fault> {
        let mut rest = self.drained.read(cx).await?;
        self.try_out_evictions(cx, &mut rest).await?;
        let lines = describe(&rest);
        for availability in rest.availabilities.values_mut() {
            // A pod that has only just become Ready would hold the drain for a few seconds at most.
            availability.steady.clone_from(&availability.ready);
        }
        let situation = Situation {
            leaving: &rest.leaving,
            availabilities: &rest.availabilities,
            accepted: self.request.accepted,
            is_down: rest.is_down,
            is_only_node: rest.is_only_node,
            awaits_jobs: false,
            volumes_are_free: true,
            elapsed: cx.now(),
        };
        rest.plan = situation.held_by_their_workloads();
        rest.leaving
            .retain(|(pod, progress)| progress.is_refused() || rest.plan.contains_key(&pod.uid));
        for (_, progress) in rest.leaving.iter_mut().filter(|(_, progress)| !progress.is_refused()) {
            *progress = Progress::Untried;
        }
        (rest.own.node.is_cordoned, rest.disks_in_use) = (true, None);
        Ok(Forecast { lines, rest })
    }

    fn judge(&self, Forecast { lines, rest }: &Forecast, out: &mut Assessment) {
        *out = self.drained.assess(rest);
        // The lines say which applications would be down.
        out.findings
            .retain(|finding| finding.blocks() || !lines.iter().any(|line| line.is_about_the_same(finding)));
        out.findings.extend(lines.iter().cloned());
    }
}

fn describe(facts: &Facts) -> Vec<Finding> {
    let mut by_subject = BTreeMap::<String, Vec<&Pod>>::new();
    for (pod, _) in facts.leaving.iter().filter(|(pod, _)| !pod.is_terminating) {
        let subject = Workload::of(pod).map_or_else(|| format!("pod/{}", pod.path()), |workload| workload.name);
        by_subject.entry(subject).or_default().push(pod);
    }
    let mut lines = Vec::new();
    for (subject, pods) in &by_subject {
        let going = format!("{} would be evicted", text::count(pods.len(), "pod"));
        let detail = match facts.availabilities.get(subject) {
            None => going,
            Some(it) if it.ready.is_empty() => format!("{going}; none of its pods is Ready now"),
            Some(it) if facts.is_only_node || it.recovery == Recovery::WaitsForNode && it.replicas == 1 => {
                format!("{going}; it can run nowhere else, so it would be down until this node is back")
            }
            Some(it) if it.replicas == 1 => {
                format!("{going}; it has one replica, so it would be down until its replacement is Ready")
            }
            Some(it) if pods.iter().any(|pod| pod.allows_downtime) && it.ready.len() <= pods.len() => {
                format!("{going}; it allows downtime, so it may be down until a replacement is Ready")
            }
            Some(it) => format!("{going}; it has {} Ready in the cluster", it.ready.len()),
        };
        lines.push(Finding::new(Check::Drain, subject, State::Note, detail));
    }
    if lines.is_empty() {
        lines.push(Finding::new(Check::Drain, "pods", State::Note, "none would be evicted"));
    }
    lines
}

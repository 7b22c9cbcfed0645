//! What a drain would do if it began now. It takes the same snapshot, makes the same plan, and evicts nothing.

use super::order::Group;
use super::plan::Plan;
use super::planner::Planner;
use super::snapshot::{LeavingPod, Snapshot};
use super::surges::may_surge;
use super::{Drainer, evict, report};
use crate::engine::{Assessment, Check, Context, Stage};
use crate::fault::{Fault, Kind, or_absent};
use crate::text;
use crate::update::baseline::Baseline;
use crate::update::surge::AT_ONCE;
use futures_util::{StreamExt, stream};
use std::collections::BTreeMap;
use std::time::Duration;

impl Drainer<'_> {
    /// Returns whether nothing would hold the drain now. Whether the replacements would start cannot be known.
    pub async fn preview(&mut self, cx: &Context, baseline: Baseline) -> bool {
        self.begin(baseline);
        self.is_preview = true;
        let mut waiting = cx.wait_for(Preview(self), Duration::ZERO);
        waiting.decided().await.is_ok_and(|reading| reading.has_passed())
    }
}

struct Preview<'d, 'a>(&'d mut Drainer<'a>);

impl Stage for Preview<'_, '_> {
    /// With the refusals of evictions that were only tried out, by the pods' uids.
    type Snapshot = (Snapshot, BTreeMap<String, Fault>);
    type Plan = ();

    fn subject(&self) -> &'static str {
        "drain"
    }

    async fn read(&mut self, cx: &Context) -> Result<Self::Snapshot, Fault> {
        let snapshot = self.0.read_everything(cx).await?;
        let request = self.0.request;
        let try_out = async |LeavingPod { pod, workload, .. }: &LeavingPod| {
            let refusal = if pod.is_ready()
                && workload
                    .as_ref()
                    .is_some_and(|name| may_surge(request, &snapshot, pod, name))
            {
                evict::lasting_refusal(cx, pod).await
            } else {
                or_absent(cx.cluster.evict(pod, None, true).await).err()
            };
            Some((pod.uid.clone(), refusal?))
        };
        let open = snapshot.leaving.iter().filter(|it| it.needs_eviction());
        let answers: Vec<_> = stream::iter(open)
            .map(try_out)
            .buffer_unordered(AT_ONCE)
            .collect()
            .await;
        let mut refusals = BTreeMap::new();
        refusals.extend(answers.into_iter().flatten());
        if let Some(fault) = refusals.values().find(|it| matches!(it.kind, Kind::Local | Kind::Busy)) {
            return Err(fault.clone());
        }
        Ok((snapshot, refusals))
    }

    fn judge(&self, (snapshot, refusals): &Self::Snapshot, out: &mut Assessment) {
        let (request, plan) = (self.0.request, Plan::new(self.0.request, snapshot));
        self.0.judge_record_size(snapshot, out);
        report::obstacles(request, snapshot, &plan, out);
        report::moves(snapshot, &plan, |_| true, out);
        report::staying(snapshot, out);
        for leaving in &snapshot.leaving {
            if leaving.pod.is_stuck_terminating() {
                out.add(report::still_terminating(&leaving.pod, snapshot));
            }
            let refusal = refusals.get(&leaving.pod.uid);
            out.findings
                .extend(refusal.map(|fault| report::refusal(&leaving.pod, fault, snapshot)));
        }
        let planner = plan.planner(request, snapshot);
        let mut lines = BTreeMap::<(Group, String), Vec<&LeavingPod>>::new();
        for leaving in snapshot.leaving.iter().filter(|it| it.needs_eviction()) {
            let subject = leaving
                .workload
                .clone()
                .unwrap_or_else(|| format!("pod/{}", leaving.pod.path()));
            lines
                .entry((planner.group(leaving), subject))
                .or_default()
                .push(leaving);
        }
        if lines.is_empty() {
            out.add(Check::Drain.note("pods", "none would be evicted"));
        }
        let singles = snapshot
            .leaving
            .iter()
            .filter(|it| plan.standing(it).is_some_and(|it| it.replicas == 1));
        report::unprepared(
            singles.filter_map(|it| snapshot.surges.get(&it.pod.uid)?.as_ref().err()),
            out,
        );
        let (mut step, mut latest) = (0, None);
        for ((group, subject), pods) in lines {
            step += usize::from(latest.replace(group) != Some(group));
            let detail = format!(
                "{} would be evicted in step {step}{}",
                text::count(pods.len(), "pod"),
                outlook(&pods, &planner, &plan)
            );
            out.add(Check::Drain.note(&subject, detail));
        }
    }
}

/// What becomes of the workload when these of its pods go.
fn outlook(pods: &[&LeavingPod], planner: &Planner<'_>, plan: &Plan) -> String {
    let snapshot = planner.snapshot;
    let Some(standing) = plan.standing(pods[0]) else {
        return String::new();
    };
    let left = standing
        .ready
        .saturating_sub(pods.iter().filter(|it| it.pod.is_ready()).count() as u32);
    let is_tied = snapshot.is_tied(&pods[0].pod);
    match standing.replicas {
        _ if standing.ready == 0 => "; none of its pods is Ready now".into(),
        _ if is_tied && left == 0 => "; it can run nowhere else, so it would be down until this node is back".into(),
        _ if is_tied => format!("; no other node can take them, so {left} would serve until this node is back"),
        _ if standing.is_surged || planner.wants_surge(pods[0]) => "; its replacement would be started first".into(),
        1 => {
            let reason = snapshot.surges.get(&pods[0].pod.uid).and_then(|it| it.as_ref().err());
            let why = reason.map_or("its loss is accepted", |reason| reason.why());
            format!("; it has one replica, so it would be down until its replacement is Ready: {why}")
        }
        _ if left == 0 && pods.iter().any(|it| it.pod.allows_downtime) => {
            "; it allows downtime, so it may be down until a replacement is Ready".into()
        }
        _ => format!("; it has {} Ready in the cluster", standing.ready),
    }
}

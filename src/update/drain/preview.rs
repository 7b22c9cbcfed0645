//! What a drain would do if it began now. It takes the same snapshot, makes the same plan, and evicts nothing.

use super::floors::Floors;
use super::order::Group;
use super::plan::Plan;
use super::snapshot::{LeavingPod, Snapshot};
use super::ties::Mobility;
use super::{Drainer, evict, report};
use crate::engine::{Assessment, Check, Context, Finding, Stage, State};
use crate::fault::{Fault, Kind};
use crate::text;
use crate::update::baseline::Baseline;
use std::collections::BTreeMap;
use std::time::Duration;

impl Drainer<'_> {
    /// Returns whether nothing would hold the drain now. Whether the replacements would start cannot be known.
    pub async fn preview(&mut self, cx: &Context, baseline: Baseline) -> bool {
        self.reader.begin(baseline);
        let mut waiting = cx.wait_for(Preview(self), Duration::ZERO);
        waiting.decided().await.is_ok_and(|reading| reading.has_passed())
    }
}

struct Preview<'d, 'a>(&'d mut Drainer<'a>);

impl Stage for Preview<'_, '_> {
    /// With the refusals of evictions that were only tried out, by the pods' uids.
    type Snapshot = (Snapshot, BTreeMap<String, Fault>);
    type Plan = ();

    const SUBJECT: &'static str = "drain";

    async fn read(&mut self, cx: &Context) -> Result<Self::Snapshot, Fault> {
        let snapshot = self.0.reader.read_everything(cx).await?;
        let open = snapshot.leaving.iter().filter(|it| it.is_open());
        let mut refusals = BTreeMap::new();
        for (uid, answer) in evict::try_out(cx, self.0.request.options, open.map(|it| &it.pod)).await {
            match answer {
                Err(fault) if matches!(fault.kind, Kind::Local | Kind::Busy) => return Err(fault),
                answer => refusals.extend(answer.err().map(|fault| (uid, fault))),
            }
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
            let refusal = refusals.get(&leaving.pod.uid);
            out.findings
                .extend(refusal.map(|fault| report::refusal(&leaving.pod, fault, snapshot)));
        }
        let floors = Floors {
            request,
            snapshot,
            standings: &plan.standings,
        };
        let mut lines = BTreeMap::<(Group, String), Vec<&LeavingPod>>::new();
        for leaving in snapshot.leaving.iter().filter(|it| it.is_open()) {
            let subject = leaving
                .workload
                .clone()
                .unwrap_or_else(|| format!("pod/{}", leaving.pod.path()));
            lines.entry((floors.group(leaving), subject)).or_default().push(leaving);
        }
        if lines.is_empty() {
            out.add(Finding::new(Check::Drain, "pods", State::Note, "none would be evicted"));
        }
        let (mut step, mut latest) = (0, None);
        for ((group, subject), pods) in lines {
            step += usize::from(latest.replace(group) != Some(group));
            let detail = format!(
                "{} would be evicted in step {step}{}",
                text::count(pods.len(), "pod"),
                outlook(&pods, snapshot, &plan)
            );
            out.add(Finding::new(Check::Drain, &subject, State::Note, detail));
        }
    }
}

/// What becomes of the workload when these of its pods go.
fn outlook(pods: &[&LeavingPod], snapshot: &Snapshot, plan: &Plan) -> String {
    let Some(standing) = plan.standing(pods[0]) else {
        return String::new();
    };
    let left = standing
        .ready
        .saturating_sub(pods.iter().filter(|it| it.pod.is_ready()).count() as u32);
    let is_tied = *snapshot.mobility_of(&pods[0].pod) == Mobility::Tied;
    match standing.replicas {
        _ if standing.ready == 0 => "; none of its pods is Ready now".into(),
        _ if is_tied && left == 0 => "; it can run nowhere else, so it would be down until this node is back".into(),
        _ if is_tied => format!("; no other node can take them, so {left} would serve until this node is back"),
        1 => "; it has one replica, so it would be down until its replacement is Ready".into(),
        _ if left == 0 && pods.iter().any(|it| it.pod.allows_downtime) => {
            "; it allows downtime, so it may be down until a replacement is Ready".into()
        }
        _ => format!("; it has {} Ready in the cluster", standing.ready),
    }
}

//! `pre-stop --drain`: moves the node's pods away, and keeps their applications serving meanwhile.
//!
//! It is also the test of the nodes that were updated before, since that is where the replacements land.

mod applications;
mod consent;
mod drained;
mod evict;
mod evictions;
mod options;
mod order;
mod report;
mod standing;
mod volumes;

pub use consent::report_missing_consent;
pub use options::Drain;

use super::baseline::{AcceptedLosses, Baseline};
use super::lifecycle::Lifecycle;
use super::workloads::Workload;
use crate::api::Pod;
use crate::engine::{Blocked, Context, POLL};
use crate::fault::Fault;
use crate::fleet::options::CanStop;
use crate::state::{Recording, Step, StoredBaseline};
use consent::Role;
use drained::{Drained, Facts};
use standing::Standing;
use std::cell::Cell;
use std::time::Duration;

/// How soon after an eviction the pods are listed. Most end quickly; for those that do not, the pause grows.
const SHORTEST_POLL: Duration = Duration::from_millis(150);

/// The pause that each request of a reading adds, which keeps a drain below 50 reads a second.
const PAUSE_A_READ: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub options: &'a Drain,
    pub accepted: &'a AcceptedLosses,
    /// With a turn, the budget and quorum have to hold at the end too.
    pub budget: Option<&'a CanStop>,
    pub ignores_workloads: bool,
    pub is_leaving: bool,
}

pub fn evicts(options: &Drain, pod: &Pod) -> bool {
    consent::role(options, pod) == Role::Leaves
}

/// Fails if the replacements of these pods could not be read, so that a drain need not begin to find that out.
pub async fn try_reading_replacements(cx: &Context, options: &Drain, pods: &[Pod]) -> Result<(), Fault> {
    let Some(pod) = pods
        .iter()
        .find(|pod| pod.is_live() && evicts(options, pod) && Workload::of(pod).is_some())
    else {
        return Ok(());
    };
    cx.peers().try_pods_in(&pod.namespace).await?;
    cx.peers().has_only_one_node().await.map(drop)
}

/// For a node that is cordoned, and has this baseline. Returns what the summary says of it.
///
/// `should_halt` is kept set for as long as replacements are seen to fail.
pub async fn run(
    cx: &Context,
    lifecycle: &Lifecycle,
    request: Request<'_>,
    mut baseline: Option<Baseline>,
    should_halt: &Cell<bool>,
) -> Result<&'static str, Blocked> {
    let recorded = baseline
        .as_ref()
        .map(|baseline| baseline.workloads.0.clone())
        .unwrap_or_default();
    let mut waiting = cx.wait_for(Drained::new(request, lifecycle, recorded), Duration::ZERO);
    let mut pace = Pace::default();
    loop {
        let reading = lifecycle.next(&mut waiting).await?;
        let pause = pace.pause_after(cx, &reading);
        should_halt.set(!reading.is_down && reading.standings.values().any(Standing::halts));
        if let Some(baseline) = &mut baseline {
            baseline.workloads.0.clone_from(&waiting.stage.applications.counts);
        }
        // The counts are on the Node before any of those pods is evicted. This also sets the cordon again if it was lifted.
        let recording = Recording {
            baseline: baseline.as_ref().and_then(StoredBaseline::new),
            drains: true,
            evicts_dns: reading.leaving.iter().any(|(pod, _)| pod.is_dns()),
        };
        let step = if reading.has_passed() {
            Step::FinishDrain(recording)
        } else {
            Step::Record(recording)
        };
        if !lifecycle.take(&mut waiting, &reading, &reading.own, &step).await {
            continue;
        }
        if reading.has_passed() && reading.is_down {
            return Ok("it is down, and is drained as far as it can be");
        } else if reading.has_passed() {
            cx.journal.confirm(evict::EVICTION);
            return Ok("it is drained");
        }
        if reading.own.node.is_cordoned {
            cx.in_time(evict::pods(
                cx,
                &reading,
                request.options,
                reading.due(),
                &mut waiting.stage.evictions,
            ))
            .await?;
        }
        if reading.peers.is_none() {
            waiting.pause_for(pause);
        }
    }
}

#[derive(Default)]
struct Pace {
    /// How many pods were left when that last changed, and when it did.
    last_change: Option<(usize, Duration)>,
}

impl Pace {
    fn pause_after(&mut self, cx: &Context, facts: &Facts) -> Duration {
        let (left, now) = (facts.leaving.len(), cx.now());
        let is_first = self.last_change.is_none();
        self.last_change.take_if(|(known, _)| *known != left);
        let (_, changed_at) = *self.last_change.get_or_insert((left, now));
        let paces = [&cx.cluster.pace, &cx.peers().pace];
        // The first reading also asks for every scale, once.
        let reads = if is_first {
            0
        } else {
            paces
                .map(|pace| pace.requests_this_round())
                .into_iter()
                .max()
                .unwrap_or(0)
        };
        let cost = paces.map(|pace| pace.cost()).into_iter().max().unwrap_or_default();
        ((now - changed_at) / 8)
            .clamp(SHORTEST_POLL, POLL)
            .max(cost)
            .max(PAUSE_A_READ * reads as u32)
    }
}

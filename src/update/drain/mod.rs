//! `pre-stop --drain`: moves the node's pods away, and keeps their applications serving meanwhile.
//!
//! It is also the test of the nodes that were updated before, since that is where the replacements land.

mod applications;
mod availability;
mod consent;
mod drained;
mod evict;
mod evictions;
mod options;
mod order;
mod preview;
mod report;
mod volumes;

pub use consent::report_missing_consent;
pub use options::Drain;
pub use preview::preview;

use super::baseline::{AcceptedLosses, Baseline};
use super::lifecycle::Lifecycle;
use super::workloads::Workload;
use crate::api::Pod;
use crate::engine::{Blocked, Context, POLL};
use crate::fault::Fault;
use crate::fleet::options::CanStop;
use crate::host;
use crate::state::{Recording, Step, StoredBaseline};
use crate::text;
use availability::{Availability, Recovery};
use consent::Role;
use drained::{Drained, Facts};
use std::cell::Cell;
use std::time::Duration;

/// How soon after an eviction the pods are listed. Most end quickly; for those that do not, the pause grows.
const SHORTEST_POLL: Duration = Duration::from_millis(150);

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

/// What a drain that was cut short now would leave undone, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortfall {
    #[default]
    None,
    PodsWaitForNode,
    PodsAreAway,
    ReplacementsFail,
}

impl Shortfall {
    fn of(availability: &Availability) -> Self {
        match availability.recovery {
            _ if availability.halts() => Self::ReplacementsFail,
            Recovery::Awaited => Self::PodsAreAway,
            Recovery::WaitsForNode => Self::PodsWaitForNode,
            Recovery::Back => Self::None,
        }
    }
}

/// For a node that is cordoned, and has this baseline. Returns what the summary says of it.
///
/// `shortfall` is kept up to date, since the deadline or a signal can end this at any point.
pub async fn run(
    cx: &Context,
    lifecycle: &Lifecycle,
    request: Request<'_>,
    mut baseline: Baseline,
    shortfall: &Cell<Shortfall>,
) -> Result<&'static str, Blocked> {
    let stage = Drained::new(request, lifecycle, cx.subject(), baseline.workloads.0.clone());
    let mut waiting = cx.wait_for(stage, Duration::ZERO);
    let mut pace = Backoff::default();
    loop {
        let reading = lifecycle.next(&mut waiting).await?;
        let pause = pace.pause_after(cx, &reading);
        let seen = reading
            .availabilities
            .values()
            .map(Shortfall::of)
            .max()
            .unwrap_or_default();
        // The pods of a node that is down would have been lost with no drain too.
        let seen = if reading.is_down {
            seen.min(Shortfall::PodsAreAway)
        } else {
            seen
        };
        shortfall.set(seen);
        if reading.has_passed() {
            waiting.stage.applications.forget_totals_that_are_back();
        }
        baseline.workloads.0.clone_from(&waiting.stage.applications.counts);
        // The counts are on the Node before any of those pods is evicted. This also sets the cordon again if it was lifted.
        let recording = Recording {
            baseline: StoredBaseline::new(&baseline),
            is_leaving: request.is_leaving,
            drains: true,
            evicts_dns: reading.leaving.iter().any(|(pod, _)| pod.is_dns()),
        };
        let step = if reading.has_passed() && request.is_leaving {
            Step::Leave(text::time(host::now()))
        } else if reading.has_passed() {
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
            let due = reading.due();
            let serving: Vec<&Pod> = due.iter().copied().filter(|pod| reading.is_counted(pod)).collect();
            let away_if = |is_so: bool| shortfall.set(if is_so { seen.max(Shortfall::PodsAreAway) } else { seen });
            away_if(!serving.is_empty());
            cx.in_time(evict::pods(
                cx,
                &reading,
                request.options,
                due,
                &mut waiting.stage.evictions,
            ))
            .await?;
            away_if(serving.iter().any(|pod| waiting.stage.evictions.may_be_evicted(pod)));
        }
        if reading.peers.is_none() {
            waiting.pause_at_least(pause);
        }
    }
}

#[derive(Default)]
struct Backoff {
    /// How many pods were left when that last changed, and when it did.
    last_change: Option<(usize, Duration)>,
}

impl Backoff {
    fn pause_after(&mut self, cx: &Context, facts: &Facts) -> Duration {
        let (left, now) = (facts.leaving.len(), cx.now());
        self.last_change.take_if(|(known, _)| *known != left);
        let (_, changed_at) = *self.last_change.get_or_insert((left, now));
        ((now - changed_at) / 8).clamp(SHORTEST_POLL, POLL)
    }
}

//! `pre-stop --drain`: moves the node's pods away, and keeps their applications serving meanwhile.
//!
//! It follows **moves**: one pod that leaves, and its replacement. So it is also the test of the nodes that were updated
//! before, since that is where the replacements land. `reader` takes a snapshot, `plan` turns it into actions, and this
//! file carries those out.

mod consent;
mod evict;
mod evictions;
mod floors;
mod memory;
mod moves;
mod obstacles;
mod options;
mod order;
mod other_turns;
mod plan;
mod planner;
mod preview;
#[cfg(test)]
mod properties;
mod reader;
mod report;
mod services;
mod snapshot;
mod surges;
mod suspects;
mod ties;
mod vendors;
mod volumes;

pub use options::{Drain, Request};
pub use reader::Drainer;

use super::baseline::Baseline;
use super::surge;
use crate::api::ReadLimit;
use crate::engine::{Assessment, Blocked, Context, POLL, Reading, Stage, Waiting};
use crate::fault::Fault;
use crate::state::{Recording, Step, StoredBaseline};
use crate::{host, text};
use plan::Plan;
use snapshot::Snapshot;
use std::cell::Cell;
use std::time::Duration;

/// How soon after an eviction the pods are listed. Most end quickly; for those that do not, the pause grows.
const SHORTEST_POLL: Duration = Duration::from_millis(150);

/// What a drain that was cut short now would leave undone, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortfall {
    #[default]
    None,
    PodsWaitForNode,
    PodsAreAway,
    ReplacementsFail,
}

impl Drainer<'_> {
    /// Waits until a drain could begin, and changes nothing. What waiting cannot mend ends it at once.
    pub async fn look_ahead(&mut self, cx: &Context, baseline: Baseline) -> Result<(), Blocked> {
        self.begin(baseline);
        let lifecycle = self.lifecycle;
        let mut waiting = cx.wait_for(Drainable(self), Duration::ZERO);
        loop {
            let reading = lifecycle.next(&mut waiting).await?;
            if reading.plan {
                return Err(Blocked);
            } else if reading.has_passed() {
                cx.note_progress();
                return Ok(());
            }
        }
    }

    /// For a node that is cordoned, and has this baseline. Returns what the summary says of it.
    ///
    /// `shortfall` is kept up to date, since the deadline or a signal can end this at any point.
    pub async fn run(
        &mut self,
        cx: &Context,
        baseline: Baseline,
        shortfall: &Cell<Shortfall>,
    ) -> Result<&'static str, Blocked> {
        self.begin(baseline);
        cx.note_progress();
        let (request, lifecycle) = (self.request, self.lifecycle);
        let mut waiting = cx.wait_for(Drained(self), Duration::ZERO);
        loop {
            let reading = lifecycle.next(&mut waiting).await?;
            let (plan, memory) = (&reading.plan, &mut waiting.stage.0.memory);
            shortfall.set(plan.shortfall(&reading, shortfall.get()));
            if memory.take_in(&reading, plan, reading.has_passed()) {
                cx.note_progress();
            }
            let pause = SHORTEST_POLL.max(memory.unchanged_for(cx.now()) / 8);
            // The counts are on the Node before any of those pods is evicted. This also sets the cordon again if it was lifted.
            let recording = Recording {
                suspects: Some(plan.suspects.clone()),
                ..recording(request, &memory.baseline, &reading)
            };
            let step = match (reading.has_passed(), request.is_leaving) {
                (true, true) => Step::Leave(text::time(host::now())),
                (true, false) => Step::FinishDrain(recording),
                (false, _) => Step::Record(recording),
            };
            if !lifecycle.take(&mut waiting, &reading, &reading.own, &step).await {
                continue;
            } else if reading.has_passed() && reading.is_down {
                return Ok("it is down, and is drained as far as it can be");
            } else if reading.has_passed() {
                cx.journal.confirm(surge::EVICTION);
                cx.journal.confirm(surge::SURGE);
                cx.journal.confirm(surge::PUT_BACK);
                return Ok("it is drained");
            } else if plan.is_hopeless(&reading) {
                return Err(Blocked);
            } else if reading.own.node.is_cordoned {
                act_on_pods(&mut waiting, &reading, shortfall).await?;
            }
            match (plan.is_over, reading.peers.is_some()) {
                (true, false) => waiting.pause_at_least(Duration::ZERO),
                (false, _) if pause < POLL => waiting.pause_at_least(pause),
                // Nothing has moved for a while, or only the other nodes hold it now, so the usual pause will do.
                _ => {}
            }
        }
    }
}

fn recording(request: Request<'_>, baseline: &Baseline, snapshot: &Snapshot) -> Recording {
    Recording {
        baseline: StoredBaseline::new(baseline),
        is_leaving: request.is_leaving,
        drains: true,
        evicts_dns: snapshot.leaving.iter().any(|leaving| leaving.pod.is_dns()),
        suspects: None,
    }
}

async fn act_on_pods<'d, 'a>(
    waiting: &mut Waiting<'_, Drained<'d, 'a>>,
    reading: &Reading<Drained<'d, 'a>>,
    shortfall: &Cell<Shortfall>,
) -> Result<(), Blocked> {
    let (cx, drainer, before) = (waiting.context(), &mut *waiting.stage.0, shortfall.get());
    let (plan, leaving) = (&reading.plan, reading.leaving.iter());
    let due = Vec::from_iter(
        leaving
            .clone()
            .filter_map(|it| Some((it, *plan.actions.get(&it.pod.uid)?))),
    );
    let awaited = leaving
        .filter(|it| plan.evicts(&it.pod) && it.pod.is_ready() && plan.standing(it).is_some_and(|it| it.replicas > 0));
    let away_if = |is_so: bool| {
        shortfall.set(if is_so {
            before.max(Shortfall::PodsAreAway)
        } else {
            before
        })
    };
    away_if(awaited.clone().next().is_some());
    cx.in_time(drainer.carry_out(cx, reading, &due)).await?;
    let evictions = &drainer.memory.evictions;
    away_if(awaited.clone().any(|it| evictions.may_be_evicted(&it.pod)));
    Ok(())
}

const READ_LIMIT: Option<ReadLimit> = Some(ReadLimit {
    reads: 250,
    period: Duration::from_secs(5),
});

/// Nothing is known to keep a drain from ending.
struct Drainable<'d, 'a>(&'d mut Drainer<'a>);

impl Stage for Drainable<'_, '_> {
    type Snapshot = Snapshot;
    /// Whether it is certain that waiting cannot help.
    type Plan = bool;

    const READ_LIMIT: Option<ReadLimit> = READ_LIMIT;

    fn subject(&self) -> &'static str {
        "drain"
    }

    async fn read(&mut self, cx: &Context) -> Result<Snapshot, Fault> {
        self.0.read_everything(cx).await
    }

    fn judge(&self, snapshot: &Snapshot, out: &mut Assessment) -> bool {
        let plan = Plan::new(self.0.request, snapshot);
        report::obstacles(self.0.request, snapshot, &plan, out);
        self.0.judge_record_size(snapshot, out) || plan.is_hopeless(snapshot)
    }
}

impl Drainer<'_> {
    /// Returns whether the record would pass its limit, with the most that the drain could add to it.
    fn judge_record_size(&self, snapshot: &Snapshot, out: &mut Assessment) -> bool {
        let mut largest = self.memory.baseline.clone();
        largest.workloads.0.values_mut().for_each(|counts| counts.waits = true);
        let step = Step::Record(recording(self.request, &largest, snapshot));
        let refusal = self.lifecycle.refusal(&snapshot.own, &step);
        refusal.map(|refusal| out.add(refusal.finding())).is_some()
    }
}

/// The pods and their volumes are gone, and the replacements are back.
struct Drained<'d, 'a>(&'d mut Drainer<'a>);

impl Stage for Drained<'_, '_> {
    type Snapshot = Snapshot;
    type Plan = Plan;

    const READ_LIMIT: Option<ReadLimit> = READ_LIMIT;

    async fn read(&mut self, cx: &Context) -> Result<Snapshot, Fault> {
        self.0.read(cx).await
    }

    fn judge(&self, snapshot: &Snapshot, out: &mut Assessment) -> Plan {
        let plan = Plan::new(self.0.request, snapshot);
        if let Some(objection) = &snapshot.own.objection {
            out.add(objection.finding());
            return plan;
        }
        if let Some((check, peers)) = self.0.can_stop_check.as_ref().zip(snapshot.peers.as_ref()) {
            super::turn::judge(check, peers, Some(&snapshot.own), out);
        }
        report::drain(self.0.request, snapshot, &plan, out);
        let (left, most) = (snapshot.leaving.len(), self.0.memory.most_leaving);
        out.headline = Some(format!(
            "draining: {} of {} moved",
            most.saturating_sub(left),
            most.max(left)
        ));
        plan
    }
}

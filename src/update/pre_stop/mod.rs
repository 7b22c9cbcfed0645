//! `pre-stop`: takes a turn; records what the node has; cordons and drains it.

mod checks;
mod dry_run;
mod inventory;
mod options;

pub use dry_run::DryRun;
pub use options::Options;

use super::baseline::Baseline;
use super::drain::{self, Shortfall};
use super::lifecycle::{BETWEEN_TRIES, Lifecycle, RECORD};
use super::surge::{self, Replacements};
use super::turn;
use crate::engine::{Blocked, CLEAN_UP, Command, Context, Ending, PATIENT_CLEAN_UP, Setup};
use crate::fault::Fault;
use crate::host;
use crate::state::{Step, halt_text};
use crate::text;
use checks::checks_pass;
use inventory::{Inventory, InventorySnapshot, Purpose};
use std::cell::Cell;
use std::time::Duration;

/// After a longer wait for the turn, the commands of `--check` run again.
const CHECK_LASTS: Duration = Duration::from_secs(5);

pub struct PreStop<'a> {
    options: &'a Options,
    lifecycle: Lifecycle,
    shortfall: Cell<Shortfall>,
    is_recorded: Cell<bool>,
    has_begun_to_drain: Cell<bool>,
    /// DNS answered while this node had a pod of it, which this run's drain then takes.
    moves_dns: Cell<bool>,
}

enum RecordOutcome {
    NoNode,
    LeftToItsOwner,
    /// `None` for a node that leaves for good.
    Baseline(Option<Box<Baseline>>),
}

impl Command for PreStop<'_> {
    fn setup(&self) -> Setup {
        self.options.setup("may not stop").cleaning_up(Duration::ZERO)
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let (options, drains) = (self.options, self.options.drain.is_wanted);
        if options.can_stop.live.warn_only && (options.take_turn || drains) && !options.leaving {
            // The stop goes on whatever follows, and post-start needs something to compare with.
            self.record(cx, Purpose::RecordOnly).await?;
        }
        let mut drain = drain::Drainer::new(options.drain_request(), &self.lifecycle);
        if drains && let RecordOutcome::Baseline(Some(baseline)) = self.record(cx, Purpose::LookAhead).await? {
            drain.look_ahead(cx, *baseline).await?;
        }
        let mut done = Vec::new();
        self.pass_checks(cx).await?;
        if options.take_turn {
            let checked = cx.now();
            turn::take(cx, &self.lifecycle, &options.can_stop).await?;
            if cx.now() > checked + CHECK_LASTS {
                self.pass_checks(cx).await?;
            }
            done.push(
                if options.leaving {
                    "it had its turn"
                } else {
                    "it holds a turn"
                }
                .to_owned(),
            );
        }
        let baseline = match self.record(cx, Purpose::Record).await? {
            RecordOutcome::NoNode => return Ok("may stop: it has no Node".into()),
            RecordOutcome::LeftToItsOwner => {
                return Ok("may stop: its record is left to the update that is under way".into());
            }
            RecordOutcome::Baseline(baseline) => baseline,
        };
        if let Some(baseline) = baseline.as_deref().filter(|_| drains) {
            self.has_begun_to_drain.set(true);
            done.push(drain.run(cx, baseline.clone(), &self.shortfall).await?.to_owned());
            if self.moves_dns.get() && !options.leaving {
                self.record(cx, Purpose::AfterMovingDns).await?;
            }
        }
        if options.leaving {
            let _ = self.lifecycle.remove_copy(cx).await;
        }
        let baseline = baseline.filter(|_| !options.leaving);
        done.push(baseline.map_or("it is marked as leaving".into(), |had| {
            format!("its record has {}", had.describe())
        }));
        Ok(format!("may stop: {}", done.join("; ")))
    }

    async fn clean_up(&self, cx: &Context, ending: &Ending, summary: &str) {
        let last_step = self.last_step(ending, summary);
        // The stop goes on, and post-start needs something to compare with.
        let is_unrecorded = matches!(ending, Ending::Bypassed(_)) && !self.options.leaving && !self.is_recorded.get();
        // Another run's surges are left to it, for as long as it may be at work.
        let ends_surges = self.has_begun_to_drain.get() && !matches!(ending, Ending::Passed(_));
        let write_to_node = async {
            if is_unrecorded {
                self.record_if_possible(cx).await;
            }
            if let Some(step) = &last_step {
                self.lifecycle.finish_with(cx, step).await;
            }
        };
        let write_to_pods = async {
            if ends_surges {
                self.end_surges(cx).await;
            }
        };
        // Side by side, since a slow server may leave time for only one of them.
        let write = async { tokio::join!(biased; write_to_node, write_to_pods).0 };
        let limit = if !is_unrecorded
            && cx.journal.outcome(surge::SURGE).is_none()
            && (matches!(ending, Ending::Bypassed(_)) || last_step.is_none())
        {
            CLEAN_UP
        } else {
            PATIENT_CLEAN_UP
        };
        cx.finish(limit, write, self.lifecycle.announce(cx, "PreStop", ending, summary))
            .await;
    }
}

impl<'a> PreStop<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            lifecycle: Lifecycle::new(options.shared.owner.clone(), false),
            shortfall: Cell::default(),
            is_recorded: Cell::default(),
            has_begun_to_drain: Cell::default(),
            moves_dns: Cell::default(),
        }
    }

    async fn pass_checks(&self, cx: &Context) -> Result<(), Blocked> {
        if !self.options.commands.check.is_empty() {
            cx.until(checks_pass(cx, &self.options.commands, &self.lifecycle))
                .await?;
        }
        Ok(())
    }

    fn last_step(&self, ending: &Ending, summary: &str) -> Option<Step> {
        let (run, shortfall) = (self.lifecycle.run(), self.shortfall.get());
        if matches!(ending, Ending::Passed(_)) || run.is_overtaken() {
            return None;
        }
        let is_failed = matches!(ending, Ending::Failed);
        if matches!(ending, Ending::Bypassed(_)) || (is_failed && self.options.can_stop.live.warn_only) {
            // The stop goes on, so what has been done is still wanted. Only a node that leaves has yet to be marked.
            return self.options.leaving.then(|| Step::Leave(text::time(host::now())));
        }
        if !run.may_have_written() {
            return None;
        }
        if shortfall == Shortfall::ReplacementsFail {
            return Some(Step::HaltDrain(halt_text(host::now(), summary)));
        }
        // Pods that only wait for this node come back by themselves, unless an earlier run's cordon stays.
        let harmless = if run.found_our_cordon() {
            Shortfall::None
        } else {
            Shortfall::PodsWaitForNode
        };
        Some(Step::Undo {
            keeps_baseline: shortfall > harmless,
        })
    }

    /// It tries until it is done, or the caller's time is over.
    async fn end_surges(&self, cx: &Context) {
        let replacements = match self.shortfall.get() {
            Shortfall::ReplacementsFail => Replacements::InDoubt,
            _ => Replacements::Trusted,
        };
        if cx.journal.outcome(surge::SURGE).is_some() {
            let fault = Fault::new("there was no answer in time");
            cx.journal.note_refusal(surge::CLEAN_UP_OF_SURGES, "", &fault);
        }
        loop {
            cx.cluster.begin_round(None);
            cx.peers().begin_round(None);
            let settled =
                async { surge::settle(cx, &cx.cluster.pods_on(&cx.name().await?.name).await?, replacements).await };
            if settled.await.is_ok() || cx.journal.outcome(surge::SURGE).is_none() {
                return cx.journal.forget_refusals(surge::CLEAN_UP_OF_SURGES);
            }
            tokio::time::sleep(BETWEEN_TRIES).await;
        }
    }

    /// Gives up at once if the cluster cannot be seen at all, since that may be why the gate is bypassed.
    async fn record_if_possible(&self, cx: &Context) {
        let fault = Fault::new("the cluster could not be read in time");
        cx.journal.note_refusal(RECORD, "", &fault);
        cx.cluster.begin_round(None);
        let is_seen = tokio::time::timeout(CLEAN_UP, self.lifecycle.read(cx))
            .await
            .is_ok_and(|own| own.is_ok());
        if is_seen && self.record(cx, Purpose::RecordOnly).await.is_ok() {
            cx.journal.forget_refusals(RECORD);
        }
    }

    async fn record(&self, cx: &Context, purpose: Purpose) -> Result<RecordOutcome, Blocked> {
        let mut waiting = cx.wait_for(Inventory::new(self.options, &self.lifecycle, purpose), Duration::ZERO);
        loop {
            let reading = self.lifecycle.next(&mut waiting).await?;
            let (found, plan) = match (&reading.snapshot, &reading.plan) {
                (_, Some(plan)) if plan.is_refused => return Err(Blocked),
                _ if !reading.has_passed() => continue,
                (InventorySnapshot::NoNode(..), _) => return Ok(RecordOutcome::NoNode),
                (InventorySnapshot::Found(_), None) => return Ok(RecordOutcome::LeftToItsOwner),
                (InventorySnapshot::Found(found), Some(plan)) => (found, plan),
            };
            if purpose == Purpose::LookAhead
                || self
                    .lifecycle
                    .take(&mut waiting, &reading, &found.own, &plan.step)
                    .await
            {
                self.is_recorded
                    .update(|is_recorded| is_recorded || purpose != Purpose::LookAhead);
                self.moves_dns
                    .set(matches!(&plan.step, Step::Record(it) if it.evicts_dns) && found.does_dns_answer());
                return Ok(RecordOutcome::Baseline(plan.baseline.clone().map(Box::new)));
            }
        }
    }
}

//! `pre-stop --dry-run`: judges by the real run's stages, goes on past a refusal, and changes nothing.

use super::checks::checks_pass;
use super::inventory::{Inventory, InventorySnapshot, Purpose, RecordPlan};
use super::options::Options;
use crate::engine::{Blocked, Check, Command, Context, Setup};
use crate::update::lifecycle::Lifecycle;
use crate::update::{drain, turn};
use std::time::Duration;

pub struct DryRun<'a> {
    options: &'a Options,
    lifecycle: Lifecycle,
}

impl<'a> DryRun<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            lifecycle: Lifecycle::new(options.shared.owner.clone(), true),
        }
    }
}

impl Command for DryRun<'_> {
    fn setup(&self) -> Setup {
        self.options.setup("could not stop now (dry run)").without_waiting()
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let (options, lifecycle) = (self.options, &self.lifecycle);
        let verdict = |is_clear: bool| {
            is_clear
                .then(|| "could stop now (dry run: nothing was changed)".into())
                .ok_or(Blocked)
        };
        let checks = async || cx.decide(checks_pass(cx, &options.commands, lifecycle)).await;
        let mut is_clear = options.commands.check.is_empty() || checks().await?.has_passed();
        is_clear &= !options.take_turn || turn::preview(cx, lifecycle, &options.can_stop).await;

        let mut waiting = cx.wait_for(Inventory::new(options, lifecycle, Purpose::Preview), Duration::ZERO);
        let reading = waiting.decided().await?;
        is_clear &= reading.has_passed();
        let (InventorySnapshot::Found(found), Some(RecordPlan { step, baseline, .. })) =
            (reading.snapshot, reading.plan)
        else {
            return verdict(is_clear);
        };
        if let Some(refusal) = lifecycle.try_out(cx, &found.own, &step).await {
            waiting.add_finding(refusal);
            is_clear = false;
        }
        let detail = match baseline.as_ref().filter(|_| !options.leaving) {
            Some(had) => format!("it would have {}", had.describe()),
            None => "it would mark the node as leaving, and keep nothing to compare with".into(),
        };
        waiting.add_finding(Check::Record.note("record", detail));

        if let Some(baseline) = baseline.filter(|_| options.drain.is_wanted) {
            is_clear &= drain::Drainer::new(options.drain_request(), lifecycle)
                .preview(cx, baseline)
                .await;
        }
        verdict(is_clear)
    }
}

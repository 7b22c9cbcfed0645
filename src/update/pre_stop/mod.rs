//! `pre-stop`: takes a turn; records what the node has; cordons and drains it.

mod inventory;
mod options;

pub use options::Options;

use super::baseline::Baseline;
use super::lifecycle::Lifecycle;
use super::{drain, turn};
use crate::engine::{Blocked, CLEAN_UP, Command, Context, Ending, Plan};
use crate::state::{Step, halt_text};
use inventory::{Facts, Inventory, Purpose};
use std::cell::Cell;
use std::time::{Duration, SystemTime};

/// After a signal, the undo may wait this long for an API server that is coming back.
const UNDO_LIMIT: Duration = Duration::from_secs(6);

pub struct PreStop<'a> {
    options: &'a Options,
    lifecycle: Lifecycle,
    /// The drain has seen replacements fail on other nodes.
    should_halt: Cell<bool>,
}

enum Recorded {
    NoNode,
    LeftToItsOwner,
    /// `None` for a node that leaves for good.
    Baseline(Option<Box<Baseline>>),
}

impl Command for PreStop<'_> {
    fn plan(&self) -> Plan<'_> {
        let common = &self.options.can_stop;
        Plan::new("pre-stop", "may not stop", &common.live)
            .about(&common.this)
            .with_kubelets_credential()
            .with_peers(self.options.shared.peers_kubeconfig.as_deref())
            .cleaning_up(Duration::ZERO)
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let (options, drains) = (self.options, self.options.drain.is_wanted);
        if options.can_stop.live.warn_only && (options.take_turn || drains) {
            // The stop goes on whatever follows, and post-start needs something to compare with.
            self.record(cx, Purpose::RecordOnly).await?;
        }
        if options.take_turn && drains {
            // A pod that would be lost blocks before anything is changed.
            self.record(cx, Purpose::LookBeforeTurn).await?;
        }
        let mut done = Vec::new();
        if options.take_turn {
            turn::take(cx, &self.lifecycle, &options.can_stop).await?;
            done.push("it holds a turn".to_owned());
        }
        let baseline = match self.record(cx, Purpose::Record).await? {
            Recorded::NoNode => return Ok("may stop: it has no Node".into()),
            Recorded::LeftToItsOwner => {
                return Ok("may stop: its record is left to the update that is under way".into());
            }
            Recorded::Baseline(baseline) => baseline,
        };
        if drains {
            let request = drain::Request {
                options: &options.drain,
                accepted: &options.accepted,
                budget: options.take_turn.then_some(&options.can_stop),
                ignores_workloads: options.ignore_workloads,
                is_leaving: options.leaving,
            };
            done.push(
                drain::run(
                    cx,
                    &self.lifecycle,
                    request,
                    baseline.as_deref().cloned(),
                    &self.should_halt,
                )
                .await?
                .to_owned(),
            );
        }
        done.push(baseline.map_or("nothing is recorded".into(), |had| {
            format!("its record has {}", had.describe())
        }));
        Ok(format!("may stop: {}", done.join("; ")))
    }

    async fn clean_up(&self, cx: &Context, ending: &Ending, summary: &str) {
        // With --warn-only or a bypass the stop goes on, so what has been done is still wanted.
        let is_stop_off = match ending {
            Ending::Passed(_) | Ending::Bypassed(_) => false,
            Ending::Failed => !self.options.can_stop.live.warn_only,
            Ending::Signal(_) => true,
        };
        let undoes = is_stop_off && self.lifecycle.run().may_have_written() && !self.lifecycle.run().is_overtaken();
        let last_step = match ending {
            Ending::Failed if self.should_halt.get() => Step::HaltDrain(halt_text(SystemTime::now(), summary)),
            _ => Step::Undo,
        };
        let undo = async {
            if undoes {
                self.lifecycle.finish_with(cx, &last_step).await;
            }
        };
        let announce = self.lifecycle.announce(cx, "PreStop", ending, summary);
        cx.finish(if undoes { UNDO_LIMIT } else { CLEAN_UP }, undo, announce)
            .await;
    }
}

impl<'a> PreStop<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            lifecycle: Lifecycle::new(options.shared.owner.clone()),
            should_halt: Cell::new(false),
        }
    }

    async fn record(&self, cx: &Context, purpose: Purpose) -> Result<Recorded, Blocked> {
        let mut waiting = cx.wait_for(Inventory::new(self.options, &self.lifecycle, purpose), Duration::ZERO);
        loop {
            let reading = self.lifecycle.next(&mut waiting).await?;
            let found = match reading.facts() {
                _ if !reading.has_passed() => continue,
                Facts::NoNode(..) => return Ok(Recorded::NoNode),
                Facts::Found(found) if found.own.objection.is_some() => return Ok(Recorded::LeftToItsOwner),
                Facts::Found(found) => found,
            };
            let Ok(baseline) = waiting.stage.baseline(found) else {
                continue;
            };
            let step = Step::Record(waiting.stage.recording(found, baseline.as_ref()));
            if purpose == Purpose::LookBeforeTurn
                || self.lifecycle.take(&mut waiting, &reading, &found.own, &step).await
            {
                if self.options.leaving {
                    self.lifecycle.remove_copy(cx).await;
                }
                return Ok(Recorded::Baseline(baseline.map(Box::new)));
            }
        }
    }
}

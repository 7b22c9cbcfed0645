//! `pre-stop`: takes a turn; records what the node has; cordons and drains it.

pub mod inventory;

use super::baseline::record;
use super::changes::Changes;
use super::drain::drained::Drained;
use super::drain::{evict, rules};
use super::event;
use super::options;
use super::pre_stop::inventory::{Facts, Inventory};
use super::turn::Turn;
use super::turn::asker::{Asker, Move, View};
use crate::engine::{Blocked, CLEAN_UP, Command, Context, Ending, Outcome, POLL, Plan};
use crate::fault::Kind;
use crate::state::Record;
use crate::text;
use crate::update::writes;
use std::time::{Duration, SystemTime};

/// Nodes that asked at once and withdrew ask again at random within this time.
const LONGEST_BACK_OFF: Duration = Duration::from_secs(2);

/// How soon after an eviction the pods are listed. Most end quickly; for those that do not, the pause grows.
const SHORTEST_POLL: Duration = Duration::from_millis(150);

/// After a signal, the undo may wait this long for an API server that is coming back.
const UNDO_LIMIT: Duration = Duration::from_secs(6);

pub struct PreStop<'a> {
    options: &'a options::PreStop,
    changes: Changes,
}

impl Command for PreStop<'_> {
    fn plan(&self) -> Plan<'_> {
        let common = &self.options.can_stop;
        let plan = Plan::new("pre-stop", "may not stop", &common.live)
            .about(&common.this)
            .with_kubelets_credential();
        plan.with_peers(self.options.peers_kubeconfig.as_deref())
            .cleaning_up(Duration::ZERO)
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let (takes_turn, drains) = (self.options.take_turn, self.options.drain.is_wanted);
        if takes_turn && drains {
            // A pod that would be lost blocks before anything is changed.
            cx.until(Inventory::to_drain(self.options)).await?;
        }
        if takes_turn {
            self.take_turn(cx).await?;
        }
        let Some(record) = self.record(cx).await? else {
            return Ok("may stop: it has no Node".into());
        };
        let drained = if drains {
            Some(self.drain(cx, &record).await?)
        } else {
            None
        };
        let recorded = record
            .baseline
            .map(|baseline| format!("its record has {}", record::contents(&baseline)));
        let done = [
            takes_turn.then_some("it holds a turn"),
            drained,
            recorded.as_deref().or(Some("nothing is recorded")),
        ];
        Ok(format!(
            "may stop: {}",
            done.into_iter().flatten().collect::<Vec<_>>().join("; ")
        ))
    }

    async fn clean_up(&self, cx: &Context, ending: &Ending, summary: &str) {
        // With --warn-only or a bypass the stop goes on, so what has been done is still wanted.
        let undoes = match ending {
            Ending::Passed(_) | Ending::Bypassed(_) => false,
            Ending::Deadline => !self.options.can_stop.live.warn_only,
            Ending::Signal(_) => true,
        };
        let undo = async {
            if undoes {
                self.changes.undo(cx).await;
            }
        };
        cx.finish(
            if undoes { UNDO_LIMIT } else { CLEAN_UP },
            undo,
            event::post(cx, "PreStop", ending, summary),
        )
        .await;
    }
}

impl<'a> PreStop<'a> {
    pub fn new(options: &'a options::PreStop) -> Self {
        Self {
            options,
            changes: Changes::default(),
        }
    }

    async fn take_turn(&self, cx: &Context) -> Result<(), Blocked> {
        let (mut waiting, mut asker) = (
            cx.wait_for(Turn::new(&self.options.can_stop), Duration::ZERO),
            Asker::default(),
        );
        loop {
            let Some(reading) = waiting.next().await? else { continue };
            let (node, mut record) = match reading.node.as_ref().map(|node| (node, Record::of(node))) {
                Some((node, Ok(record))) => (node, record),
                None if reading.has_passed() => return Ok(()),
                _ => continue,
            };
            let (write, pause) = match asker.next(View {
                is_clear: reading.has_passed(),
                holds_turn: record.turn.is_some(),
            }) {
                Move::Wait => continue,
                Move::Go => break,
                Move::Write => (writes::TURN, Duration::ZERO),
                Move::Withdraw => (writes::WITHDRAWAL, LONGEST_BACK_OFF.mul_f64(fastrand::f64())),
            };
            record.turn = (write == writes::TURN).then(|| text::time(SystemTime::now()));
            let result = self.changes.write(cx, &reading, write, node, &record, false).await;
            if write == writes::TURN && !result.as_ref().is_err_and(|fault| fault.kind != Kind::Unanswered) {
                asker.may_have_written();
            }
            match result {
                Ok(()) => waiting.pause_for(pause),
                Err(fault) => waiting.retry(writes::failure(write, &fault), &fault),
            }
        }
        cx.journal.confirm(writes::TURN);
        cx.journal.note(writes::TURN, "", Outcome::Already, None);
        Ok(())
    }

    /// `None` if there is no Node.
    async fn record(&self, cx: &Context) -> Result<Option<Record>, Blocked> {
        let mut waiting = cx.wait_for(Inventory::to_record(self.options), Duration::ZERO);
        loop {
            let known = waiting.passed().await?;
            let Facts::Found(found) = known.facts() else {
                return Ok(None);
            };
            let Ok(record) = found.record(self.options) else {
                continue;
            };
            match self
                .changes
                .write(
                    cx,
                    &known,
                    writes::RECORD,
                    &found.node,
                    &record,
                    self.options.drain.is_wanted,
                )
                .await
            {
                Ok(()) if cx.journal.outcome(writes::RECORD).is_some() => return Ok(Some(record)),
                Ok(()) => {
                    cx.journal.note(writes::RECORD, "", Outcome::Already, None);
                    return Ok(Some(record));
                }
                Err(fault) if self.options.drain.is_wanted => {
                    waiting.retry(writes::failure(writes::CORDON, &fault), &fault)
                }
                Err(fault) => waiting.retry(writes::failure(writes::RECORD, &fault), &fault),
            }
        }
    }

    /// Returns what the summary says of it.
    async fn drain(&self, cx: &Context, record: &Record) -> Result<&'static str, Blocked> {
        let options = &self.options.drain;
        let (mut waiting, mut last_news) = (
            cx.wait_for(Drained::new(options, record), Duration::ZERO),
            (cx.now(), 0),
        );
        loop {
            let Some(reading) = waiting.next().await? else { continue };
            let node = &reading.node;
            if reading.has_passed() && node.is_ready() {
                cx.journal.confirm(writes::EVICTION);
                return Ok("it is drained");
            } else if reading.has_passed() {
                return Ok("it is not Ready, and is drained as far as it can be");
            }
            let Some(mut record) = reading.record.clone() else {
                continue;
            };
            if node.is_cordoned {
                let due = rules::due(node, &reading.leaving, cx.now());
                cx.in_time(evict::pods(cx, &reading, options, due, &mut waiting.stage.evictions))
                    .await?;
            } else {
                record.cordon_is_ours = true;
                if let Err(fault) = self
                    .changes
                    .write(cx, &reading, writes::CORDON, node, &record, true)
                    .await
                {
                    waiting.retry(writes::failure(writes::CORDON, &fault), &fault);
                }
            }
            if reading.leaving.len() != last_news.1 {
                last_news = (cx.now(), reading.leaving.len());
            }
            waiting.pause_for(
                ((cx.now() - last_news.0) / 8)
                    .clamp(SHORTEST_POLL, POLL)
                    .max(cx.cluster.pace.cost()),
            );
        }
    }
}

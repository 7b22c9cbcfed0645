//! The one loop for all commands: read, judge, step, pause.

use super::context::Context;
use super::gate::{Gate, Step, Timing};
use super::{Assessment, Check, Finding, State, Write};
use crate::fault::{Fault, Kind};
use std::ops::Deref;
use std::time::Duration;

pub const POLL: Duration = Duration::from_secs(1);

/// After a write that found its object changed, the next reading is likely to settle it.
const AFTER_A_CONFLICT: Duration = Duration::from_millis(250);

/// A denial is believed at the second reading, and a server's error at the third.
const BLIND_READINGS_TO_BELIEVE: u32 = 3;

/// Something to wait for. Its facts are its own: no field is there for another command.
pub trait Stage {
    type Facts;

    /// What could not be seen, when a whole reading fails.
    const SUBJECT: &'static str = "Node";

    async fn read(&mut self, cx: &Context) -> Result<Self::Facts, Fault>;

    fn judge(&self, facts: &Self::Facts) -> Assessment;

    /// Ends when the next reading may come early. It may never end.
    async fn change(&mut self, _cx: &Context) {
        std::future::pending().await
    }
}

/// The deadline came first, or waiting could not help. Why is in the context's findings.
#[derive(Debug, PartialEq, Eq)]
pub struct Blocked;

/// Facts that were read just now, and not across time that nobody watched.
pub struct Reading<F> {
    facts: F,
    has_passed: bool,
    gaps: u64,
}

/// A reading that opened the gate. Only the loop makes one, so a write that takes it cannot come without proof.
pub struct Passed<F>(Reading<F>);

impl<F> Reading<F> {
    pub fn facts(&self) -> &F {
        &self.facts
    }

    pub fn has_passed(&self) -> bool {
        self.has_passed
    }

    pub fn passed(self) -> Option<Passed<F>> {
        self.has_passed.then_some(Passed(self))
    }
}

impl<F> Deref for Reading<F> {
    type Target = F;

    fn deref(&self) -> &F {
        &self.facts
    }
}

impl<F> Deref for Passed<F> {
    type Target = Reading<F>;

    fn deref(&self) -> &Reading<F> {
        &self.0
    }
}

impl Context {
    /// Runs `work`, but not into the time that is kept for cleaning up.
    pub async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, Blocked> {
        self.ticker.within(self.deadline, work).await.ok_or(Blocked)
    }

    /// Starts to wait for a stage, which has to stay clear for `hold`.
    pub fn wait_for<S: Stage>(&self, stage: S, hold: Duration) -> Waiting<'_, S> {
        self.settle(false);
        self.gate.replace(Some(Gate::new(hold, self.deadline)));
        Waiting::new(self, stage)
    }

    /// Waits for a stage that needs no hold.
    pub async fn until<S: Stage>(&self, stage: S) -> Result<Passed<S::Facts>, Blocked> {
        self.wait_for(stage, Duration::ZERO).passed().await
    }

    /// Judges a stage as it is now. See [`Waiting::decided`].
    pub async fn decide<S: Stage>(&self, stage: S) -> Result<Reading<S::Facts>, Blocked> {
        self.wait_for(stage, Duration::ZERO).decided().await
    }

    /// Makes a write that `reading` calls for, unless the gate has been suspended since.
    pub async fn act<F, T>(
        &self,
        reading: &Reading<F>,
        write: Write,
        target: &str,
        request: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        if self.ticker.gaps() != reading.gaps {
            return Err(Fault::new("the reading that called for it was overdue"));
        }
        self.journal.send(write, target, request).await
    }
}

pub struct Waiting<'a, S> {
    cx: &'a Context,
    pub stage: S,
    last: Option<Timing>,
    /// When the next reading is due, if not at the usual time.
    planned: Option<Duration>,
    gaps: u64,
}

impl<'a, S: Stage> Waiting<'a, S> {
    fn new(cx: &'a Context, stage: S) -> Self {
        Self {
            cx,
            stage,
            last: None,
            planned: None,
            gaps: cx.ticker.gaps(),
        }
    }

    pub async fn passed(&mut self) -> Result<Passed<S::Facts>, Blocked> {
        loop {
            if let Some(passed) = self.next().await?.and_then(Reading::passed) {
                return Ok(passed);
            }
        }
    }

    /// The first reading that decides, whether it passes or not. It waits only for proof that is being gathered.
    pub async fn decided(&mut self) -> Result<Reading<S::Facts>, Blocked> {
        let mut blind_readings = 0;
        loop {
            let reading = self.next().await?;
            let has = |state: State| self.with_gate(|gate| gate.findings().iter().any(|it| it.state == state));
            let (is_blind, is_pending) = (reading.is_none() || has(State::Unknown), has(State::Pending));
            blind_readings = if is_blind { blind_readings + 1 } else { 0 };
            if blind_readings >= BLIND_READINGS_TO_BELIEVE || !(is_blind || is_pending) {
                return reading.ok_or(Blocked);
            }
        }
    }

    /// Pauses, and takes one reading. `None` if it failed as a whole, or was overdue.
    pub async fn next(&mut self) -> Result<Option<Reading<S::Facts>>, Blocked> {
        let cx = self.cx;
        if let Some(last) = self.last {
            let due = self.next_due(last).min(cx.deadline);
            cx.ticker.within(due, self.stage.change(cx)).await;
        }
        let started = cx.ticker.now();
        if started >= cx.deadline {
            return Err(Blocked);
        }
        cx.reading_since.set(Some(started));
        cx.cluster.begin_round();
        cx.peers().begin_round();
        let facts = cx.in_time(self.stage.read(cx)).await?;
        let assessment = match &facts {
            Ok(facts) => self.stage.judge(facts),
            Err(fault) => Assessment::of(Finding::unseen(Check::Api, S::SUBJECT, fault)),
        };
        let has_passed = self.step(started, assessment)?;
        let is_overdue = self.last.is_some_and(|last| last.is_overdue);
        Ok(facts.ok().filter(|_| !is_overdue).map(|facts| Reading {
            facts,
            has_passed,
            gaps: self.gaps,
        }))
    }

    pub fn context(&self) -> &'a Context {
        self.cx
    }

    /// From here on, the first reading that is clear passes.
    pub fn end_hold(&mut self) {
        self.with_gate(Gate::end_hold);
    }

    /// Takes the next reading after this long, in place of the usual pause.
    pub fn pause_for(&mut self, time: Duration) {
        self.planned = Some(self.cx.now() + time);
    }

    /// Blocks on a write that failed, until the next reading calls for it again or shows it done.
    pub fn retry(&mut self, failure: Finding, fault: &Fault) {
        if fault.kind == Kind::Conflict {
            self.pause_for(AFTER_A_CONFLICT);
        }
        self.add_finding(failure);
    }

    /// Adds a finding to those of the latest reading.
    pub fn add_finding(&mut self, finding: Finding) {
        self.with_gate(|gate| {
            gate.add_finding(finding);
            self.cx.show_progress(gate);
        });
    }

    fn step(&mut self, started: Duration, assessment: Assessment) -> Result<bool, Blocked> {
        let cx = self.cx;
        let is_overdue = std::mem::replace(&mut self.gaps, cx.ticker.gaps()) != self.gaps;
        let timing = *self.last.insert(Timing {
            started,
            ended: cx.ticker.now(),
            is_overdue,
        });
        cx.blind_readings
            .update(|count| count + u64::from(!assessment.blind.is_empty()));
        self.with_gate(|gate| {
            let step = gate.step(timing, assessment);
            match step {
                Step::Expired => return Err(Blocked),
                Step::Wait => cx.show_progress(gate),
                Step::Pass => {}
            }
            cx.reading_since.take();
            Ok(step == Step::Pass)
        })
    }

    fn next_due(&mut self, last: Timing) -> Duration {
        let (own, peers) = (&self.cx.cluster.pace, &self.cx.peers().pace);
        let usual = last.ended + POLL.max(own.cost()).max(peers.cost());
        // The reading that ends the hold takes the place of the one before it, so that two never fall in one second.
        let hold_ends = self
            .with_gate(|gate| gate.hold_ends().filter(|_| !gate.hold().is_zero()))
            .filter(|end| *end > last.started && *end < usual + POLL);
        self.planned
            .take()
            .or(hold_ends)
            .unwrap_or(usual)
            .max(self.cx.now() + own.rest().max(peers.rest()))
    }

    fn with_gate<T>(&self, work: impl FnOnce(&mut Gate) -> T) -> T {
        work(self.cx.gate.borrow_mut().get_or_insert_default())
    }
}

#[cfg(test)]
mod tests;

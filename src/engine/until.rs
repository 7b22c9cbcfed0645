//! The one loop for all commands: read, judge, step, pause.

use super::context::Context;
use super::gate::{Decision, Gate, Timing};
use super::{Assessment, Check, Finding, Stage, State, Write};
use crate::api::Pace;
use crate::fault::{Fault, Kind};
use std::ops::Deref;
use std::time::Duration;

pub const POLL: Duration = Duration::from_secs(1);

/// After a write that found its object changed, or a single 429, the next reading is likely to settle it.
const AFTER_A_CONFLICT: Duration = Duration::from_millis(250);

/// A command that does not wait for a pass gives up after this many readings in a row that could not see.
const MOST_BLIND_READINGS: u32 = 3;

/// The deadline came first, or waiting could not help. Why is in the context's findings.
#[derive(Debug, PartialEq, Eq)]
pub struct Blocked;

/// A snapshot that was taken just now, and not across time that nobody watched. Only the loop makes one.
pub struct Reading<S: Stage> {
    pub snapshot: S::Snapshot,
    pub plan: S::Plan,
    has_passed: bool,
    gaps: u64,
}

impl<S: Stage> Reading<S> {
    pub fn has_passed(&self) -> bool {
        self.has_passed
    }
}

impl<S: Stage> Deref for Reading<S> {
    type Target = S::Snapshot;

    fn deref(&self) -> &S::Snapshot {
        &self.snapshot
    }
}

impl Context {
    /// Runs `work`, but not into the time that is kept for cleaning up.
    pub async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, Blocked> {
        self.ticker.within(self.deadline, work).await.ok_or(Blocked)
    }

    /// Starts to wait for a stage, which has to stay clear for `hold`.
    pub fn wait_for<S: Stage>(&self, stage: S, hold: Duration) -> Waiting<'_, S> {
        self.settle(false, true);
        self.gate.replace(Some(Gate::new(hold, self.deadline)));
        Waiting::new(self, stage)
    }

    /// Waits for a stage that needs no hold.
    pub async fn until<S: Stage>(&self, stage: S) -> Result<Reading<S>, Blocked> {
        self.wait_for(stage, Duration::ZERO).passed().await
    }

    /// Judges a stage as it is now. See [`Waiting::decided`].
    pub async fn decide<S: Stage>(&self, stage: S) -> Result<Reading<S>, Blocked> {
        self.wait_for(stage, Duration::ZERO).decided().await
    }

    /// Makes a write that `reading` calls for, unless the gate has been suspended since.
    pub async fn act<T>(
        &self,
        reading: &Reading<impl Stage>,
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

    pub async fn passed(&mut self) -> Result<Reading<S>, Blocked> {
        loop {
            if let Some(passed) = self.next().await?.filter(Reading::has_passed) {
                return Ok(passed);
            }
        }
    }

    /// The first reading that decides, whether it passes or not. It waits only for proof that is being gathered.
    pub async fn decided(&mut self) -> Result<Reading<S>, Blocked> {
        let mut blind_readings = 0;
        loop {
            let reading = self.next().await?;
            let has = |state: State| self.with_gate(|gate| gate.findings().iter().any(|it| it.state == state));
            let (is_blind, is_pending) = (reading.is_none() || has(State::Unknown), has(State::Pending));
            blind_readings = if is_blind { blind_readings + 1 } else { 0 };
            if blind_readings >= MOST_BLIND_READINGS || !(is_blind || is_pending) {
                return reading.ok_or(Blocked);
            }
        }
    }

    /// Pauses, and takes one reading. `None` if it failed as a whole, or was overdue.
    pub async fn next(&mut self) -> Result<Option<Reading<S>>, Blocked> {
        let cx = self.cx;
        if let Some(last) = self.last {
            let (earliest, due) = self.next_due(last);
            cx.ticker.within(due.min(cx.deadline), self.stage.change(cx)).await;
            cx.ticker.sleep_until(earliest.min(cx.deadline)).await;
        }
        let started = cx.ticker.now();
        if started >= cx.gives_up_at() {
            return Err(Blocked);
        }
        cx.reading_since.set(Some(started));
        let limit = S::READ_LIMIT.filter(|_| self.last.is_some());
        cx.cluster.begin_round(limit);
        cx.peers().begin_round(limit);
        let snapshot = cx.in_time(self.stage.read(cx)).await?;
        let mut assessment = Assessment::default();
        let judged = snapshot.map(|snapshot| (self.stage.judge(&snapshot, &mut assessment), snapshot));
        if let Err(fault) = &judged {
            assessment.add(Check::Api.unseen(self.stage.subject(), fault));
        }
        let has_passed = self.step(started, assessment)?;
        let is_overdue = self.last.is_some_and(|last| last.is_overdue);
        Ok(judged.ok().filter(|_| !is_overdue).map(|(plan, snapshot)| Reading {
            snapshot,
            plan,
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

    /// The same, but for at least as long as the lists of the last reading took.
    pub fn pause_at_least(&mut self, time: Duration) {
        self.pause_for(time.max(self.longest(Pace::time_listing)));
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
            let decision = gate.step(timing, assessment);
            match decision {
                Decision::Expired => return Err(Blocked),
                Decision::Wait => cx.show_progress(gate),
                Decision::Pass => {}
            }
            cx.reading_since.take();
            Ok(decision == Decision::Pass)
        })
    }

    /// The longer of what the two credentials' paces ask for.
    fn longest(&self, time: fn(&Pace) -> Duration) -> Duration {
        time(&self.cx.cluster.pace).max(time(&self.cx.peers().pace))
    }

    /// When the next reading may begin if something changes, and when it is due if nothing does.
    fn next_due(&mut self, last: Timing) -> (Duration, Duration) {
        let after_lists = last.ended + self.longest(Pace::pause_for_lists);
        let is_soon = self.cx.cluster.pace.is_worth_repeating_soon() || self.cx.peers().pace.is_worth_repeating_soon();
        let usual = after_lists.max(last.ended + if is_soon { AFTER_A_CONFLICT } else { POLL });
        // The reading that ends the hold takes the place of the one before it, so that two never fall in one second.
        let hold_ends = self
            .with_gate(|gate| gate.hold_ends().filter(|_| !gate.hold().is_zero()))
            .filter(|end| *end > last.started && *end < usual + POLL);
        let due = self.planned.take().or(hold_ends).unwrap_or(usual);
        let allowed = self.cx.now() + self.longest(Pace::retry_after);
        (after_lists.min(due).max(allowed), due.max(allowed))
    }

    fn with_gate<T>(&self, work: impl FnOnce(&mut Gate) -> T) -> T {
        work(self.cx.gate.borrow_mut().get_or_insert_default())
    }
}

#[cfg(test)]
mod tests;

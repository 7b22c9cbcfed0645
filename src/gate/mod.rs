//! The hold and the deadline. Time is an argument: the time since the process began.

use crate::finding::{Assessment, Finding, Mark, State};
use crate::text;
use std::collections::HashMap;
use std::time::Duration;

/// A request open for less than this at the deadline was cut short, not left unanswered.
const SHORTEST_SILENCE: Duration = Duration::from_secs(1);

/// When a reading was taken.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub started: Duration,
    pub ended: Duration,
    /// A reading that ends after this leaves a stretch of time that nobody watched.
    pub due: Duration,
}

impl Timing {
    pub fn is_overdue(self) -> bool {
        self.ended > self.due
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Pass,
    Wait,
    Expired,
}

#[derive(Debug, Default)]
pub struct Gate {
    hold: Duration,
    timeout: Duration,
    findings: Vec<Finding>,
    last: Option<Timing>,
    /// The end of the first reading in the present run of healthy ones.
    healthy_since: Option<Duration>,
    /// Each mark's value, and since when it has had it.
    marks: HashMap<String, (u64, Duration)>,
    held_since: Option<Duration>,
    last_restart: Option<(Duration, String)>,
    has_passed: bool,
}

impl Gate {
    pub fn new(hold: Duration, timeout: Duration) -> Self {
        Self { hold, timeout, ..Self::default() }
    }

    pub fn step(&mut self, timing: Timing, assessment: Assessment) -> Step {
        if timing.ended > self.timeout {
            return Step::Expired;
        }
        let is_overdue = timing.is_overdue();
        let is_clear = assessment.is_clear();
        if let Some(relapse) = assessment.findings.iter().find(|finding| finding.restarts_hold()) {
            self.restart(timing.ended, &relapse.brief);
        } else {
            if is_overdue {
                self.restart(timing.ended, "a reading was overdue");
            }
            self.extend_hold(timing.ended, assessment.marks, assessment.marks_needed);
        }
        self.findings = assessment.findings;
        self.last = Some(timing);
        // The last reading must begin after the hold, so that it vouches for all of it.
        let has_held = self.hold.is_zero() || self.hold_ends().is_some_and(|end| timing.started >= end);
        self.has_passed = is_clear && has_held && !is_overdue;
        if self.has_passed { Step::Pass } else { Step::Wait }
    }

    fn restart(&mut self, at: Duration, why: &str) {
        if self.held_since.take().is_some() {
            self.last_restart = Some((at, why.to_owned()));
        }
        self.healthy_since = None;
        self.marks.clear();
    }

    fn extend_hold(&mut self, now: Duration, marks: Vec<Mark>, needed: Option<usize>) {
        let healthy_since = *self.healthy_since.get_or_insert(now);
        // Twin conditions share a key. Summing keeps a change in either, whatever their order.
        let mut merged: HashMap<String, (u64, bool)> = HashMap::with_capacity(marks.len());
        for mark in marks {
            let (value, _) = merged.entry(mark.meaning).or_insert((0, mark.counts));
            *value = value.wrapping_add(mark.value);
        }
        let since = |meaning: &str, value: u64| match self.marks.get(meaning) {
            Some(&(last, since)) if last == value => since,
            _ => now,
        };
        // The hold is as old as the youngest mark that is needed, taking those that count first.
        let mut ranked: Vec<(bool, Duration, &str)> =
            merged.iter().map(|(meaning, &(value, counts))| (!counts, since(meaning, value), &**meaning)).collect();
        ranked.sort_unstable();
        ranked.truncate(needed.unwrap_or(usize::MAX));
        let youngest = ranked.iter().map(|&(_, since, meaning)| (since, meaning)).max();
        if let (Some((since, meaning)), Some(held_since)) = (youngest, self.held_since)
            && since > held_since
        {
            self.last_restart = Some((since, meaning.to_owned()));
        }
        self.held_since = Some(youngest.map_or(healthy_since, |(since, _)| since));
        self.marks = merged
            .into_iter()
            .map(|(meaning, (value, _))| {
                let since = since(&meaning, value);
                (meaning, (value, since))
            })
            .collect();
    }

    pub fn hold_ends(&self) -> Option<Duration> {
        Some(self.held_since? + self.hold)
    }

    /// How long health has held by the latest reading.
    pub fn held(&self) -> Option<Duration> {
        Some(self.last?.started.saturating_sub(self.held_since?))
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn last_restart(&self) -> Option<&(Duration, String)> {
        self.last_restart.as_ref()
    }

    /// The findings to report. Unless the gate has opened, at least one of them blocks.
    ///
    /// `open` is how long the reading that was under way had taken, and `waiting_for` what held it up.
    pub fn conclude(mut self, open: Duration, waiting_for: &str) -> Vec<Finding> {
        let is_silent = self.last.is_none_or(|last| open > SHORTEST_SILENCE.max((last.ended - last.started) * 2));
        if is_silent && !self.has_passed && !self.findings.iter().any(Finding::restarts_hold) {
            let detail = format!("still waiting for {waiting_for}");
            return vec![
                Finding::new("api", "reading", State::Unknown, format!("{detail} after {}", text::span(open)))
                    .brief(detail),
            ];
        }
        let hold = self.hold_finding();
        self.findings.extend(hold);
        self.findings
    }

    fn hold_finding(&self) -> Option<Finding> {
        let finding = |state: State, detail: String| Finding::new("hold", "hold", state, detail);
        let restart = self.last_restart.as_ref().filter(|_| !self.hold.is_zero());
        let restarted = restart.map(|(at, why)| format!("last restarted at {}: {why}", text::span(*at)));
        if self.has_passed || self.findings.iter().any(Finding::blocks) {
            return restarted.map(|restarted| finding(State::Note, restarted));
        }
        if self.hold.is_zero() {
            return Some(finding(State::Unknown, "the last reading was overdue".into()));
        }
        let held =
            format!("healthy for only {} of {}", text::span(self.held().unwrap_or_default()), text::span(self.hold));
        Some(match restarted {
            Some(restarted) => finding(State::Fail, format!("{held}; {restarted}")),
            None => finding(State::Fail, held).next_step("allow a longer --timeout"),
        })
    }
}

#[cfg(test)]
mod tests;

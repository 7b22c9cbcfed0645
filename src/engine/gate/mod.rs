//! The hold and the deadline. Time is an argument: the time since the process began.

use super::{Assessment, Check, Finding, Fingerprint, Key, State};
use crate::fault::Fault;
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
    /// The gate was suspended or starved since the reading before, so there is time that nobody watched.
    pub is_overdue: bool,
}

/// What was under way when the wait was ended.
pub struct Interruption {
    /// How long the reading had taken.
    pub open: Duration,
    pub waiting_for: String,
    pub is_signal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Pass,
    Wait,
    Expired,
}

#[derive(Debug, Default)]
pub struct Gate {
    hold: Duration,
    timeout: Duration,
    findings: Vec<Finding>,
    headline: Option<String>,
    /// Faults that were seen, and when, which the readings since have been unable to look at.
    standing: Vec<(Duration, Finding)>,
    last: Option<Timing>,
    /// The end of the first reading in the present run of healthy ones.
    healthy_since: Option<Duration>,
    /// Each fingerprint's value, and since when it has had it.
    fingerprints: HashMap<Key, (u64, Duration)>,
    held_since: Option<Duration>,
    last_restart: Option<(Duration, String)>,
    has_passed: bool,
}

impl Gate {
    pub fn new(hold: Duration, timeout: Duration) -> Self {
        Self {
            hold,
            timeout,
            ..Self::default()
        }
    }

    pub fn step(&mut self, timing: Timing, assessment: Assessment) -> Decision {
        if timing.ended > self.timeout {
            return Decision::Expired;
        }
        let is_overdue = timing.is_overdue;
        let is_clear = assessment.is_clear();
        if let Some(relapse) = assessment.findings.iter().find(|finding| finding.restarts_hold()) {
            self.restart(timing.ended, &relapse.brief);
        } else {
            if is_overdue {
                self.restart(timing.ended, "a reading was overdue");
            }
            self.extend_hold(timing.ended, assessment.fingerprints, assessment.fingerprints_needed);
        }
        self.carry_over(&assessment.findings, &assessment.blind);
        (self.findings, self.headline) = (assessment.findings, assessment.headline);
        self.last = Some(timing);
        // The last reading must begin after the hold, so that it vouches for all of it.
        let has_held = self.hold.is_zero() || self.hold_ends().is_some_and(|end| timing.started >= end);
        self.has_passed = is_clear && has_held && !is_overdue;
        if self.has_passed {
            Decision::Pass
        } else {
            Decision::Wait
        }
    }

    /// A fault that was seen stands until a reading clears it. One that could not look does not.
    fn carry_over(&mut self, findings: &[Finding], blind: &[Check]) {
        if blind.is_empty() {
            return self.standing.clear();
        }
        let seen_at = self.last.map(|last| last.ended).unwrap_or_default();
        let faults = self.findings.drain(..).filter(|finding| finding.state == State::Fail);
        self.standing.extend(faults.map(|fault| (seen_at, fault)));
        self.standing.retain(|(_, fault)| {
            let is_judged = |new: &Finding| new.state != State::Unknown && new.is_about_the_same(fault);
            (blind.contains(&Check::Api) || blind.contains(&fault.check)) && !findings.iter().any(is_judged)
        });
    }

    /// Adds what went wrong after the latest reading, such as a write that it called for.
    pub fn add_finding(&mut self, finding: Finding) {
        self.has_passed &= !finding.blocks();
        self.findings.push(finding);
    }

    fn restart(&mut self, at: Duration, why: &str) {
        if self.held_since.take().is_some() {
            self.last_restart = Some((at, why.to_owned()));
        }
        self.healthy_since = None;
        self.fingerprints.clear();
    }

    fn extend_hold(&mut self, now: Duration, fingerprints: Vec<Fingerprint>, needed: Option<usize>) {
        let healthy_since = *self.healthy_since.get_or_insert(now);
        // Twin conditions share a key. Summing keeps a change in either, whatever their order.
        let mut merged: HashMap<Key, (u64, bool)> = HashMap::with_capacity(fingerprints.len());
        for fingerprint in fingerprints {
            let (value, _) = merged.entry(fingerprint.key).or_insert((0, fingerprint.counts));
            *value = value.wrapping_add(fingerprint.value);
        }
        let since = |key: &Key, value: u64| match self.fingerprints.get(key) {
            Some(&(last, since)) if last == value => since,
            _ => now,
        };
        // The hold is as old as the youngest fingerprint that is needed, taking those that count first.
        let mut ranked: Vec<(bool, Duration, &Key)> = merged
            .iter()
            .map(|(key, &(value, counts))| (!counts, since(key, value), key))
            .collect();
        ranked.sort_unstable();
        ranked.truncate(needed.unwrap_or(usize::MAX));
        let youngest = ranked.iter().map(|&(_, since, key)| (since, key)).max();
        if let (Some((since, key)), Some(held_since)) = (youngest, self.held_since)
            && since > held_since
        {
            self.last_restart = Some((since, key.to_string()));
        }
        self.held_since = Some(youngest.map_or(healthy_since, |(since, _)| since));
        self.fingerprints = merged
            .into_iter()
            .map(|(key, (value, _))| {
                let since = since(&key, value);
                (key, (value, since))
            })
            .collect();
    }

    pub fn end_hold(&mut self) {
        self.hold = Duration::ZERO;
    }

    pub fn hold(&self) -> Duration {
        self.hold
    }

    pub fn hold_ends(&self) -> Option<Duration> {
        Some(self.held_since? + self.hold)
    }

    /// How long health has held by the latest reading.
    pub fn held(&self) -> Option<Duration> {
        Some(self.last?.started.saturating_sub(self.held_since?))
    }

    pub fn headline(&self) -> Option<&str> {
        self.headline.as_deref()
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn last_restart(&self) -> Option<&(Duration, String)> {
        self.last_restart.as_ref()
    }

    /// The findings to report. Unless the gate has opened, at least one of them blocks.
    ///
    /// `needs_hold` is false if the node has held once already, so that a later hold says nothing against it.
    pub fn conclude(mut self, interruption: Interruption, needs_hold: bool) -> Vec<Finding> {
        let is_silent = self
            .last
            .is_none_or(|last| interruption.open > SHORTEST_SILENCE.max((last.ended - last.started) * 2));
        if is_silent && !self.has_passed && !self.findings.iter().any(Finding::restarts_hold) {
            return vec![interruption.finding()];
        }
        let hold = self.hold_finding(interruption.is_signal).filter(|_| needs_hold);
        let dated = |(at, fault): (Duration, Finding)| Finding {
            detail: format!("{} (last seen at {})", fault.detail, text::span(at)),
            ..fault
        };
        self.findings.splice(..0, self.standing.into_iter().map(dated));
        self.findings.extend(hold);
        self.findings
    }

    fn hold_finding(&self, is_signal: bool) -> Option<Finding> {
        let finding = |state: State, detail: String| Finding::new(Check::Hold, "hold", state, detail);
        let restart = self.last_restart.as_ref().filter(|_| !self.hold.is_zero());
        let restarted = restart.map(|(at, why)| format!("last restarted at {}: {why}", text::span(*at)));
        if self.has_passed || self.findings.iter().any(Finding::blocks) {
            return restarted.map(|restarted| finding(State::Note, restarted));
        }
        if self.hold.is_zero() {
            return Some(finding(State::Unknown, "the last reading was overdue".into()));
        }
        let held = format!(
            "healthy for only {} of {}",
            text::span(self.held().unwrap_or_default()),
            text::span(self.hold)
        );
        Some(match restarted {
            Some(restarted) => finding(State::Fail, format!("{held}; {restarted}")),
            None if is_signal => finding(State::Fail, format!("{held} when the signal came")),
            None => finding(State::Fail, held).next_step("allow a longer --timeout"),
        })
    }
}

impl Interruption {
    pub fn finding(self) -> Finding {
        let detail = format!("still waiting for {}", self.waiting_for);
        let since = if self.open.is_zero() {
            String::new()
        } else {
            format!(" after {}", text::span(self.open))
        };
        let silence = Fault::new(format!("{detail}{since}"));
        Check::Api.unseen("reading", &silence).brief(detail)
    }
}

#[cfg(test)]
mod tests;

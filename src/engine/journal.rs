//! What this run has written to the cluster. It outlives the deadline and signals, and is part of every report.

use super::{Check, Finding, Outcome, State};
use crate::fault::{Fault, Kind};
use crate::text;
use std::cell::RefCell;

/// A kind of write, with the words that the report has for it. Each feature declares its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Write {
    check: Check,
    subject: &'static str,
    /// What it means once it is done.
    done: &'static str,
    /// What to do if it was refused, or is not confirmed.
    next_step: Option<&'static str>,
    /// What to do once it is done.
    follow_up: Option<&'static str>,
}

impl Write {
    pub const fn new(check: Check, subject: &'static str, done: &'static str) -> Self {
        Self {
            check,
            subject,
            done,
            next_step: None,
            follow_up: None,
        }
    }

    pub const fn or_else(self, next_step: &'static str) -> Self {
        Self {
            next_step: Some(next_step),
            ..self
        }
    }

    pub const fn followed_by(self, follow_up: &'static str) -> Self {
        Self {
            follow_up: Some(follow_up),
            ..self
        }
    }

    /// The finding that blocks while this write fails.
    pub fn failure(self, fault: &Fault) -> Finding {
        self.check.unseen(self.subject, fault)
    }
}

struct Entry {
    write: Write,
    /// What it is made on, where there can be several: a pod.
    target: String,
    outcome: Outcome,
    fault: Option<Fault>,
}

#[derive(Default)]
pub struct Journal(RefCell<Vec<Entry>>);

impl Journal {
    /// Sends a write. It is entered first, so that it is reported even if this future is dropped.
    pub async fn send<T>(
        &self,
        write: Write,
        target: &str,
        request: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let earlier = self.take(write, target);
        self.enter(write, target, earlier, Outcome::Unconfirmed, None);
        let result = request.await;
        let outcome = match result.as_ref().map_err(|fault| &fault.kind) {
            Ok(_) => Outcome::Done,
            Err(Kind::Unanswered) => Outcome::Unconfirmed,
            Err(Kind::Absent) => Outcome::Already,
            Err(_) => Outcome::Refused,
        };
        self.take(write, target);
        self.enter(write, target, earlier, outcome, result.as_ref().err());
        result
    }

    /// For a write that needed no request.
    pub fn note(&self, write: Write, outcome: Outcome) {
        self.enter(write, "", self.take(write, ""), outcome, None);
    }

    /// For a write that could not be sent.
    pub fn note_refusal(&self, write: Write, target: &str, fault: &Fault) {
        self.enter(write, target, self.take(write, target), Outcome::Refused, Some(fault));
    }

    fn take(&self, write: Write, target: &str) -> Option<Outcome> {
        let mut entries = self.0.borrow_mut();
        let place = entries.iter().position(|it| it.write == write && it.target == target)?;
        Some(entries.remove(place).outcome)
    }

    /// A refusal says nothing of an earlier try, so the outcome never falls below `earlier`.
    fn enter(&self, write: Write, target: &str, earlier: Option<Outcome>, outcome: Outcome, fault: Option<&Fault>) {
        self.0.borrow_mut().push(Entry {
            write,
            target: target.to_owned(),
            outcome: earlier.unwrap_or(outcome).max(outcome),
            fault: fault.cloned(),
        });
    }

    /// A reading shows what this write would do, so a try whose answer was lost did it, and a refusal is moot.
    pub fn confirm(&self, write: Write) {
        self.forget_refusals(write);
        let mut entries = self.0.borrow_mut();
        let lost = entries
            .iter_mut()
            .filter(|entry| entry.write == write && entry.outcome == Outcome::Unconfirmed);
        lost.for_each(|entry| entry.outcome = Outcome::Done);
    }

    pub fn forget_refusals(&self, write: Write) {
        self.0
            .borrow_mut()
            .retain(|entry| entry.write != write || entry.outcome != Outcome::Refused);
    }

    pub fn outcome(&self, write: Write) -> Option<Outcome> {
        self.0
            .borrow()
            .iter()
            .filter(|entry| entry.write == write)
            .map(|entry| entry.outcome)
            .max()
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Adds a finding for each kind of write and outcome, or marks the one that already blocks on it.
    pub fn report_in(&self, findings: &mut Vec<Finding>) {
        let entries = self.0.borrow();
        let mut left: Vec<&Entry> = entries.iter().collect();
        while let Some(&first) = left.first() {
            let alike = left.extract_if(.., |entry| (entry.write, entry.outcome) == (first.write, first.outcome));
            let targets: Vec<&str> = alike
                .map(|entry| &*entry.target)
                .filter(|target| !target.is_empty())
                .collect();
            let finding = first.finding(&text::some_of(&targets, ", "));
            match findings
                .iter_mut()
                .find(|other| other.blocks() && other.is_about_the_same(&finding))
            {
                Some(blocking) if first.outcome != Outcome::Done => blocking.write = finding.write,
                _ => findings.push(finding),
            }
        }
    }
}

impl Entry {
    fn finding(&self, targets: &str) -> Finding {
        let Write {
            check,
            subject,
            done,
            next_step,
            follow_up,
        } = self.write;
        let cause = self
            .fault
            .as_ref()
            .map(|fault| format!(": {}", fault.cause))
            .unwrap_or_default();
        let (plain, named) = match targets {
            "" => (String::new(), String::new()),
            _ => (format!(" {targets}"), format!(" ({targets})")),
        };
        let (state, detail) = match self.outcome {
            Outcome::Done => (State::Pass, format!("{done}{plain}")),
            Outcome::Already => (State::Pass, format!("already so{named}")),
            Outcome::Unconfirmed => (State::Note, format!("sent, and not confirmed{named}{cause}")),
            Outcome::Refused => (State::Note, format!("not written{named}{cause}")),
        };
        let finding = Finding {
            write: Some(self.outcome),
            ..Finding::new(check, subject, state, detail)
        };
        match if state == State::Note { next_step } else { follow_up } {
            Some(step) => finding.next_step(step),
            None => finding,
        }
    }
}

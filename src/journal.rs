//! What this run has written to the cluster. It outlives the deadline and signals, and is part of every report.

use crate::fault::{Fault, Kind};
use crate::finding::{Check, Finding, Outcome, State};
use std::cell::RefCell;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    Deletion,
}

impl Write {
    /// Its check, its subject, and what it means once it is done.
    fn words(self) -> (Check, &'static str, &'static str) {
        match self {
            Self::Deletion => (Check::Deregister, "deletion", "the API server took the deletion of its Node"),
        }
    }

    /// The finding that blocks while this write fails.
    pub fn failure(self, fault: &Fault) -> Finding {
        let (check, subject, _) = self.words();
        Finding::unseen(check, subject, fault)
    }
}

struct Entry {
    write: Write,
    outcome: Outcome,
    fault: Option<Fault>,
}

#[derive(Default)]
pub struct Journal(RefCell<Vec<Entry>>);

impl Journal {
    /// Sends a write. It is entered first, so that it is reported even if this future is dropped.
    pub async fn send<T>(&self, write: Write, request: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let earlier = self.outcome(write);
        self.enter(write, Outcome::Unconfirmed, None);
        let result = request.await;
        let outcome = match &result {
            Ok(_) => Outcome::Done,
            Err(Fault { kind: Kind::Unanswered, .. }) => Outcome::Unconfirmed,
            Err(Fault { kind: Kind::Absent, .. }) => Outcome::Already,
            Err(_) => Outcome::Refused,
        };
        // A refusal says nothing of an earlier try whose answer was lost.
        let lost = earlier.filter(|earlier| *earlier == Outcome::Unconfirmed);
        self.enter(write, outcome.max(lost.unwrap_or(outcome)), result.as_ref().err().cloned());
        result
    }

    /// A reading shows what this write would do, so a try whose answer was lost did it.
    pub fn confirm(&self, write: Write) {
        if self.outcome(write) == Some(Outcome::Unconfirmed) {
            self.enter(write, Outcome::Done, None);
        }
    }

    pub fn outcome(&self, write: Write) -> Option<Outcome> {
        self.0.borrow().iter().find(|entry| entry.write == write).map(|entry| entry.outcome)
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    fn enter(&self, write: Write, outcome: Outcome, fault: Option<Fault>) {
        let mut entries = self.0.borrow_mut();
        entries.retain(|entry| entry.write != write);
        entries.push(Entry { write, outcome, fault });
    }

    /// Adds a finding for each write, or marks the one that already blocks on it.
    pub fn report_in(&self, findings: &mut Vec<Finding>) {
        for entry in self.0.borrow().iter() {
            let finding = entry.finding();
            match findings.iter_mut().find(|other| other.blocks() && other.is_about_the_same(&finding)) {
                Some(blocking) if entry.outcome != Outcome::Done => blocking.write = finding.write,
                _ => findings.push(finding),
            }
        }
    }
}

impl Entry {
    fn finding(&self) -> Finding {
        let (check, subject, done) = self.write.words();
        let cause = self.fault.as_ref().map(|fault| format!(": {}", fault.cause)).unwrap_or_default();
        let (state, detail) = match self.outcome {
            Outcome::Done => (State::Pass, done.to_owned()),
            Outcome::Already => (State::Note, "already so, and not written".to_owned()),
            Outcome::Unconfirmed => (State::Note, format!("sent, and not confirmed{cause}")),
            Outcome::Refused => (State::Note, format!("not written{cause}")),
        };
        Finding { write: Some(self.outcome), ..Finding::new(check, subject, state, detail) }
    }
}

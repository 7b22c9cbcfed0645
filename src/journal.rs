//! What this run has written to the cluster. It outlives the deadline and signals, and is part of every report.

use crate::fault::{Fault, Kind};
use crate::finding::{Check, Finding, Outcome, State};
use crate::text;
use std::cell::RefCell;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    Deletion,
    Turn,
    Withdrawal,
    Record,
    Cordon,
    Lift,
    Disown,
    Eviction,
    Canary,
    HandBack,
    Fence,
    Undo,
    Halt,
    Event,
}

impl Write {
    /// Its check, its subject, and what it means once it is done.
    fn words(self) -> (Check, &'static str, &'static str) {
        match self {
            Self::Deletion => (
                Check::Deregister,
                "deletion",
                "the API server took the deletion of its Node",
            ),
            Self::Turn => (Check::Turn, "turn", "written"),
            Self::Withdrawal => (
                Check::Turn,
                "withdrawal",
                "the turn was given up, since it was not granted",
            ),
            Self::Record => (Check::Record, "record", "written"),
            Self::Cordon => (Check::Cordon, "cordon", "set"),
            Self::Lift => (
                Check::Cordon,
                "uncordon",
                "lifted for the comparison, since DNS has no ready endpoint",
            ),
            Self::Disown => (
                Check::Cordon,
                "record",
                "somebody else has cordoned the node, so the cordon is theirs",
            ),
            Self::Eviction => (Check::Drain, "evictions", "evicted"),
            Self::Canary => (Check::Canary, "canary", "deleted"),
            Self::HandBack => (Check::Record, "hand-back", "removed"),
            Self::Fence => (
                Check::Record,
                "fence",
                "the Node was touched, so that an unconfirmed write can no longer arrive",
            ),
            Self::Undo => (
                Check::Record,
                "undo",
                "this run's cordon, turn and record were taken back",
            ),
            Self::Halt => (
                Check::Halt,
                "halt",
                "noted on the Node, until a post-start passes or node-gate reset is run",
            ),
            Self::Event => (Check::Event, "event", "posted"),
        }
    }

    /// The finding that blocks while this write fails.
    pub fn failure(self, fault: &Fault) -> Finding {
        let (check, subject, _) = self.words();
        let finding = Finding::unseen(check, subject, fault);
        match self {
            // The node was seen, and it stays out of the rollout.
            Self::HandBack => Finding {
                state: State::Fail,
                ..finding.brief(format!("cannot hand back: {}", fault.cause))
            },
            // This is no blindness that a hook could let pass: the node has not got its turn, or cannot be drained.
            Self::Turn | Self::Cordon if fault.is_denial() || fault.kind == Kind::Refused => Finding {
                state: State::Fail,
                ..finding
            },
            _ => finding,
        }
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
        let earlier = self.note(write, target, Outcome::Unconfirmed, None);
        let result = request.await;
        self.finish(write, target, earlier, result.as_ref().err());
        result
    }

    fn finish(&self, write: Write, target: &str, earlier: Option<Outcome>, fault: Option<&Fault>) {
        let outcome = match fault.map(|fault| &fault.kind) {
            None => Outcome::Done,
            Some(Kind::Unanswered) => Outcome::Unconfirmed,
            Some(Kind::Absent) => Outcome::Already,
            Some(_) => Outcome::Refused,
        };
        self.0
            .borrow_mut()
            .retain(|entry| entry.write != write || entry.target != target);
        self.note(write, target, earlier.unwrap_or(outcome).max(outcome), fault);
    }

    /// Enters an outcome, unless more is known: a refusal says nothing of an earlier try. Returns what was known.
    pub fn note(&self, write: Write, target: &str, outcome: Outcome, fault: Option<&Fault>) -> Option<Outcome> {
        let mut entries = self.0.borrow_mut();
        let place = entries
            .iter()
            .position(|entry| entry.write == write && entry.target == target);
        let earlier = place.map(|place| entries.remove(place).outcome);
        let outcome = earlier.unwrap_or(outcome).max(outcome);
        entries.push(Entry {
            write,
            target: target.to_owned(),
            outcome,
            fault: fault.cloned(),
        });
        earlier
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
        let (check, subject, done) = self.write.words();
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
        match (self.write, state) {
            (Write::Undo | Write::HandBack, State::Note) => {
                finding.next_step("the node may keep our cordon, turn and record; to remove them, run node-gate reset")
            }
            _ => finding,
        }
    }
}

//! What checks produce: findings, and the marks by which the gate notices change.

use crate::snapshot::Fault;
use crate::text;
use serde::Serialize;
use std::hash::{DefaultHasher, Hash, Hasher};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Pass,
    Note,
    /// Proof is still being gathered: it blocks, but the hold runs alongside.
    #[serde(rename = "fail")]
    Pending,
    Unknown,
    Fail,
}

/// One judged fact. Its constructors clean the text, so it is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub node: Option<String>,
    pub subject: String,
    pub state: State,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_step: Option<String>,
    /// The cause in a few words, for the summary. It holds no age, so progress can tell change from time passing.
    #[serde(skip)]
    pub brief: String,
}

impl Finding {
    pub fn new(check: &'static str, subject: &str, state: State, detail: impl AsRef<str>) -> Self {
        let detail = text::clean(detail.as_ref());
        let brief = detail.clone();
        Self { check, node: None, subject: text::quote(subject), state, detail, next_step: None, brief }
    }

    pub fn unseen(check: &'static str, subject: &str, fault: &Fault) -> Self {
        let next_step = fault.next_step.as_deref().map(text::clean);
        Self { next_step, ..Self::new(check, subject, State::Unknown, &fault.cause) }
    }

    pub fn brief(self, brief: impl AsRef<str>) -> Self {
        Self { brief: text::clean(brief.as_ref()), ..self }
    }

    pub fn next_step(self, step: impl AsRef<str>) -> Self {
        Self { next_step: Some(text::clean(step.as_ref())), ..self }
    }

    pub fn on(self, node: &str) -> Self {
        Self { node: Some(text::quote(node)), ..self }
    }

    pub fn blocks(&self) -> bool {
        self.state >= State::Pending
    }

    pub fn restarts_hold(&self) -> bool {
        self.state > State::Pending
    }
}

/// Something that must stay the same throughout the hold.
#[derive(Clone, Debug)]
pub struct Mark {
    /// What a change means: "the kubelet restarted". It is also the mark's key.
    pub meaning: String,
    pub value: u64,
    /// False while its owner does not count yet. Its steadiness is timed all the same.
    pub counts: bool,
}

impl Mark {
    pub fn new(meaning: impl AsRef<str>, value: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        Self { meaning: text::clean(meaning.as_ref()), value: hasher.finish(), counts: true }
    }
}

/// All that the checks make of one snapshot.
#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub findings: Vec<Finding>,
    pub marks: Vec<Mark>,
    /// How many marks must hold, if not all of them.
    pub marks_needed: Option<usize>,
}

impl Assessment {
    pub fn add(&mut self, finding: Finding) {
        // One outage fails every reading; saying so once is enough.
        let repeats = |other: &Finding| other.state == State::Unknown && other.detail == finding.detail;
        if finding.state != State::Unknown || !self.findings.iter().any(repeats) {
            self.findings.push(finding);
        }
    }

    pub fn is_clear(&self) -> bool {
        !self.findings.iter().any(Finding::blocks)
    }
}

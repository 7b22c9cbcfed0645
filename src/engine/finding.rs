//! What checks produce: findings, and the fingerprints by which the gate notices change.

use crate::fault::Fault;
use crate::text;
use serde::Serialize;
use std::fmt;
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    /// The Node or the list of Nodes, without which nothing else can be judged.
    Api,
    ApiReady,
    Budget,
    Bypass,
    Canary,
    Command,
    Condition,
    Cordon,
    Deregister,
    Drain,
    Event,
    Halt,
    Hold,
    Input,
    Leader,
    Loss,
    Pod,
    Proof,
    Quorum,
    ReadyNodes,
    Record,
    Registration,
    Resource,
    Runtime,
    Taint,
    Turn,
    Version,
}

impl Check {
    pub fn pass(self, subject: &str, detail: impl AsRef<str>) -> Finding {
        Finding::new(self, subject, State::Pass, detail)
    }

    pub fn note(self, subject: &str, detail: impl AsRef<str>) -> Finding {
        Finding::new(self, subject, State::Note, detail)
    }

    pub fn pending(self, subject: &str, detail: impl AsRef<str>) -> Finding {
        Finding::new(self, subject, State::Pending, detail)
    }

    pub fn fail(self, subject: &str, detail: impl AsRef<str>) -> Finding {
        Finding::new(self, subject, State::Fail, detail)
    }

    pub fn unseen(self, subject: &str, fault: &Fault) -> Finding {
        Finding {
            next_step: fault.next_step.as_deref().map(text::clean),
            unanswered: self == Self::Api && fault.is_silence(),
            ..Finding::new(self, subject, State::Unknown, &fault.cause)
        }
    }
}

/// What became of a write. A later variant is never replaced by an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Refused,
    Already,
    Unconfirmed,
    Done,
}

/// One judged fact. Its constructors clean the text, so it is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub check: Check,
    pub node: Option<String>,
    pub subject: String,
    pub state: State,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_step: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write: Option<Outcome>,
    /// The API server gave no answer, which a denial would be.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unanswered: bool,
    /// The cause in a few words, for the summary. It holds no age, so progress can tell change from time passing.
    #[serde(skip)]
    pub brief: String,
    /// What `--accept-loss` would have to be given. The report says that once for all findings.
    #[serde(skip)]
    pub loss: Option<Box<str>>,
}

impl Finding {
    pub fn new(check: Check, subject: &str, state: State, detail: impl AsRef<str>) -> Self {
        let detail = text::clean(detail.as_ref());
        let brief = detail.clone();
        Self {
            check,
            node: None,
            subject: text::quote(subject),
            state,
            detail,
            next_step: None,
            write: None,
            unanswered: false,
            brief,
            loss: None,
        }
    }

    pub fn brief(self, brief: impl AsRef<str>) -> Self {
        Self {
            brief: text::clean(brief.as_ref()),
            ..self
        }
    }

    pub fn next_step(self, step: impl AsRef<str>) -> Self {
        Self {
            next_step: Some(text::clean(step.as_ref())),
            ..self
        }
    }

    /// Names the flag that gets past this finding. Where a tool has a command to give it, the next step ends with that.
    pub fn waived_by(self, flag: &str) -> Self {
        match (&self.next_step, super::wording::command_to_give(flag)) {
            (Some(step), Some(command)) => {
                let step = format!("{step}; to give {flag}: {command}");
                self.next_step(step)
            }
            _ => self,
        }
    }

    pub fn accepted_by(self, loss: String) -> Self {
        Self {
            loss: Some(text::clean(&loss).into()),
            ..self
        }
    }

    pub fn on(self, node: &str) -> Self {
        Self {
            node: Some(text::quote(node)),
            ..self
        }
    }

    pub fn into_note(self) -> Self {
        Self {
            state: State::Note,
            ..self
        }
    }

    pub fn blocks(&self) -> bool {
        self.state >= State::Pending
    }

    /// Whether it blocks only for want of evidence, which a later reading may bring.
    pub fn is_undecided(&self) -> bool {
        matches!(self.state, State::Pending | State::Unknown)
    }

    pub fn restarts_hold(&self) -> bool {
        self.state > State::Pending
    }

    pub fn is_about_the_same(&self, other: &Self) -> bool {
        self.check == other.check && self.subject == other.subject && self.node == other.node
    }
}

/// What a fingerprint stands for. It is displayed as what a change of that fingerprint means.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Condition(String),
    Pod(String),
    Peer(String),
    Kubelet,
    NodeUid,
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Condition(name) | Self::Peer(name) => {
                write!(formatter, "{} changed between readings", text::quote(name))
            }
            Self::Pod(name) => write!(formatter, "pod {} changed between readings", text::quote(name)),
            Self::Kubelet => formatter.write_str("the kubelet restarted"),
            Self::NodeUid => formatter.write_str("the Node was re-created"),
        }
    }
}

/// Something that must stay the same throughout the hold.
#[derive(Clone, Debug)]
pub struct Fingerprint {
    pub key: Key,
    pub value: u64,
    /// False while its owner does not count yet. Its steadiness is timed all the same.
    pub counts: bool,
}

impl Fingerprint {
    pub fn new(key: Key, value: impl Hash) -> Self {
        Self {
            key,
            value: digest(value),
            counts: true,
        }
    }
}

/// For comparing within one run only: it may differ between releases.
pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// All that the checks make of one reading.
#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub findings: Vec<Finding>,
    pub fingerprints: Vec<Fingerprint>,
    /// How many fingerprints must hold, if not all of them.
    pub fingerprints_needed: Option<usize>,
    /// The checks whose facts could not be read.
    pub blind: Vec<Check>,
    /// How far the work has come, for the lines of progress.
    pub headline: Option<String>,
}

impl Assessment {
    #[cfg(test)]
    pub fn of(finding: Finding) -> Self {
        let mut assessment = Self::default();
        assessment.add(finding);
        assessment
    }

    pub fn add(&mut self, finding: Finding) {
        if finding.state == State::Unknown {
            self.blind.push(finding.check);
            // One outage fails every request; saying so once is enough.
            if self
                .findings
                .iter()
                .any(|other| other.state == State::Unknown && other.detail == finding.detail)
            {
                return;
            }
        }
        self.findings.push(finding);
    }

    pub fn is_clear(&self) -> bool {
        !self.findings.iter().any(Finding::blocks)
    }
}

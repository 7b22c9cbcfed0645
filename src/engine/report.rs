//! Text, JSON and the exit code, all from one value.

use super::options::Format;
use super::{Check, Finding, Outcome, State, wording};
use crate::text;
use serde::Serialize;
use std::collections::HashSet;
use std::fmt::Write as _;
use std::io::Write as _;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    Unknown,
    Bypassed,
}

impl Verdict {
    /// A fault that was seen outranks what could not be seen, which outranks proof that is still awaited.
    pub fn of(findings: &[Finding]) -> Self {
        match findings.iter().map(|finding| finding.state).max() {
            Some(State::Pass | State::Note) => Self::Pass,
            Some(State::Pending | State::Fail) => Self::Fail,
            Some(State::Unknown) | None => Self::Unknown,
        }
    }

    pub fn exit_code(self, warn_only: bool) -> u8 {
        match self {
            Self::Fail if !warn_only => 1,
            Self::Unknown if !warn_only => 3,
            _ => 0,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub verdict: Verdict,
    pub command: &'static str,
    pub node: Option<String>,
    #[serde(rename = "elapsed_seconds", serialize_with = "seconds")]
    pub elapsed: Duration,
    pub summary: String,
    pub findings: Vec<Finding>,
    #[serde(flatten)]
    pub listing: Option<Listing>,
}

/// A table of nodes. In text it stands in place of the findings.
#[derive(Debug, Serialize)]
pub struct Listing {
    #[serde(skip)]
    pub text: String,
    pub nodes: Vec<Box<serde_json::value::RawValue>>,
}

fn seconds<S: serde::Serializer>(elapsed: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(elapsed.as_millis() as f64 / 1000.0)
}

impl Report {
    /// A closed pipe or a full disk must not change the verdict.
    pub fn print(self, format: Format) {
        let _ = std::io::stdout().write_all(self.render(format).as_bytes());
    }

    pub fn render(mut self, format: Format) -> String {
        for finding in &mut self.findings {
            finding.node = finding.node.take().or_else(|| self.node.clone());
            finding.next_step = finding.next_step.as_deref().map(wording::reword);
        }
        match format {
            Format::Json => serde_json::to_string(&self).unwrap_or_default() + "\n",
            Format::Text => self.text(),
        }
    }

    fn text(&self) -> String {
        if let Some(listing) = &self.listing {
            return format!("{}{}\n", listing.text, self.summary);
        }
        let mut out = String::new();
        let those = |wanted: fn(&&Finding) -> bool| self.findings.iter().filter(wanted);
        let shown = those(|finding| finding.blocks())
            .chain(those(|finding| finding.state == State::Note))
            .chain(those(|finding| {
                finding.write == Some(Outcome::Done) && finding.check != Check::Event
            }));
        for finding in shown {
            let label = match finding.state {
                State::Pass => "done",
                State::Note => "note",
                State::Unknown => "UNKNOWN",
                State::Pending | State::Fail => "FAIL",
            };
            let node = other_node(finding, self.node.as_deref());
            let _ = writeln!(out, "{label:<7} {node}{}: {}", finding.subject, finding.detail);
            if let Some(step) = &finding.next_step {
                let _ = writeln!(out, "        next: {step}");
            }
        }
        out + &self.summary + "\n"
    }
}

pub fn way_to_accept_losses(findings: &[Finding]) -> Option<Finding> {
    let losses = findings
        .iter()
        .filter(|finding| finding.blocks())
        .filter_map(|it| it.loss.as_ref());
    let flags = Vec::from_iter(losses.map(|loss| format!("--accept-loss {loss}")));
    let note = Check::Loss.note("losses", "one that is meant can be accepted");
    (!flags.is_empty()).then(|| note.next_step(format!("only then, add {}", text::some_of(&flags, " "))))
}

/// `name: ` for a finding about a node other than the report's own.
fn other_node(finding: &Finding, own: Option<&str>) -> String {
    finding
        .node
        .as_deref()
        .filter(|node| Some(*node) != own)
        .map(|node| format!("{node}: "))
        .unwrap_or_default()
}

/// What blocks, in one line; empty if nothing does.
pub fn causes(own: Option<&str>, findings: &[Finding]) -> String {
    text::some_of(&Vec::from_iter(briefs(own, findings)), "; ")
}

/// The first of them, and those after it that fit in `room` characters.
pub fn first_causes(own: Option<&str>, findings: &[Finding], room: usize) -> String {
    let mut briefs = briefs(own, findings);
    let mut line = briefs.next().unwrap_or_default();
    while let Some(brief) = briefs.next().filter(|brief| line.len() + brief.len() < room) {
        line = format!("{line}; {brief}");
    }
    line
}

fn briefs<'a>(own: Option<&'a str>, findings: &'a [Finding]) -> impl Iterator<Item = String> + 'a {
    let mut seen = HashSet::new();
    let blocking = findings.iter().filter(|finding| finding.blocks());
    let briefs = blocking.map(move |finding| other_node(finding, own) + &finding.brief);
    briefs.filter(move |brief| seen.insert(brief.clone()))
}

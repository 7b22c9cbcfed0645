//! Text, JSON and the exit code, all from one value.

use crate::finding::{Finding, State};
use crate::policy::{Command, Policy};
use crate::text;
use serde::Serialize;
use std::collections::HashSet;
use std::fmt::Write;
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
    command: &'static str,
    node: Option<String>,
    elapsed_seconds: f64,
    pub summary: String,
    findings: Vec<Finding>,
}

impl Report {
    pub fn new(policy: &Policy, node: Option<&str>, elapsed: Duration, mut findings: Vec<Finding>) -> Self {
        let node = node.map(text::quote);
        for finding in findings.iter_mut().filter(|finding| finding.node.is_none()) {
            finding.node.clone_from(&node);
        }
        let verdict = Verdict::of(&findings);
        let summary = match policy.command {
            Command::Check => saved_summary(node.as_deref(), &findings),
            _ => live_summary(policy, node.as_deref(), elapsed, &findings),
        };
        let elapsed_seconds = elapsed.as_millis() as f64 / 1000.0;
        Self { verdict, command: policy.command.name(), node, elapsed_seconds, summary, findings }
    }

    pub fn bypassed(policy: &Policy, node: Option<&str>, elapsed: Duration) -> Self {
        let file = policy.bypass_file.clone().unwrap_or_default();
        let summary = format!("bypassed: {} exists, so {} was not judged", file.display(), subject(policy, node));
        Self {
            verdict: Verdict::Bypassed,
            summary: text::clean(&summary),
            ..Self::new(policy, node, elapsed, Vec::new())
        }
    }

    pub fn render(&self, json: bool) -> String {
        if json {
            return serde_json::to_string(self).unwrap_or_default() + "\n";
        }
        let mut out = String::new();
        let blocking = self.findings.iter().filter(|finding| finding.blocks());
        let notes = self.findings.iter().filter(|finding| finding.state == State::Note);
        for finding in blocking.chain(notes) {
            let label = match finding.state {
                State::Note => "note",
                State::Unknown => "UNKNOWN",
                _ => "FAIL",
            };
            let _ = writeln!(
                out,
                "{label:<7} {}{}: {}",
                other_node(finding, self.node.as_deref()),
                finding.subject,
                finding.detail
            );
            if let Some(step) = &finding.next_step {
                let _ = writeln!(out, "        next: {step}");
            }
        }
        out + &self.summary + "\n"
    }
}

/// `name: ` for a finding about a node other than the report's own.
fn other_node(finding: &Finding, own: Option<&str>) -> String {
    finding.node.as_deref().filter(|node| Some(*node) != own).map(|node| format!("{node}: ")).unwrap_or_default()
}

/// What blocks, in one line; empty if nothing does.
pub fn causes(own: Option<&str>, findings: &[Finding]) -> String {
    let mut seen = HashSet::new();
    let blocking = findings.iter().filter(|finding| finding.blocks());
    let briefs: Vec<String> = blocking
        .map(|finding| other_node(finding, own) + &finding.brief)
        .filter(|brief| seen.insert(brief.clone()))
        .collect();
    text::some_of(&briefs, "; ")
}

pub fn subject<'a>(policy: &Policy, node: Option<&'a str>) -> &'a str {
    node.unwrap_or(if policy.command == Command::Cluster { "the cluster" } else { "this node" })
}

fn live_summary(policy: &Policy, node: Option<&str>, elapsed: Duration, findings: &[Finding]) -> String {
    let (subject, elapsed, causes) = (subject(policy, node), text::span(elapsed), causes(node, findings));
    let passed = |check: &str| {
        let finding = findings.iter().find(|finding| finding.check == check && finding.state == State::Pass);
        finding.map(|finding| format!(": {}", finding.detail)).unwrap_or_default()
    };
    match (Verdict::of(findings), policy.command) {
        (Verdict::Pass, Command::CanStop) => format!("{subject} can stop{}", passed("budget")),
        (Verdict::Pass, Command::Deregister) if policy.dry_run && !passed("proof").is_empty() => {
            format!("{subject} would be deregistered (dry run){}", passed("proof"))
        }
        (Verdict::Pass, Command::Deregister) => format!("{subject} is deregistered{}", passed("deregister")),
        (Verdict::Pass, _) if policy.hold.is_zero() => format!("{subject} is healthy{}", passed("ready-nodes")),
        (Verdict::Pass, _) => {
            format!("{subject} is healthy and stayed so for {}{}", text::span(policy.hold), passed("ready-nodes"))
        }
        (Verdict::Fail, Command::CanStop) => format!("{subject} cannot be spared after {elapsed}: {causes}"),
        (Verdict::Fail, Command::Deregister) => format!("{subject} is not deregistered after {elapsed}: {causes}"),
        (Verdict::Fail, _) => format!("{subject} is not healthy after {elapsed}: {causes}"),
        _ => format!("{subject} could not be judged after {elapsed}: {causes}"),
    }
}

fn saved_summary(node: Option<&str>, findings: &[Finding]) -> String {
    let count = |wanted: fn(&&Finding) -> bool| {
        findings.iter().filter(wanted).map(|finding| &finding.node).collect::<HashSet<_>>().len()
    };
    let (all, failing, causes) = (count(|_| true), count(|finding| finding.blocks()), causes(node, findings));
    match (node, failing) {
        (Some(node), 0) => format!("{node} would pass"),
        (Some(node), _) => format!("{node} would stop a rollout: {causes}"),
        (None, 0) => format!("all {all} Nodes would pass"),
        (None, _) => format!("{failing} of {all} Nodes would stop a rollout: {causes}"),
    }
}

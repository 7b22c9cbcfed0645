//! What a command's steps share, and what is left of them for the report when they are cut short.

use super::gate::{Gate, Interruption};
use super::journal::Journal;
use super::progress::Progress;
use super::report::{self, Report, Verdict};
use super::ticker::Ticker;
use super::watchdog::{FallbackReport, Watchdog};
use super::{Check, Ending, Finding, Outcome, Setup, State, digest};
use crate::api::{Cluster, Identity, Lease, NodeName, Role};
use crate::connect::WaitingFor;
use crate::fault::Fault;
use crate::text;
use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::time::Duration;
use tokio::time::Instant;

/// The time for a last write when the process has been held up past its timeout. It fits the promised half second.
const LAST_CHANCE: Duration = Duration::from_millis(250);

/// The watchdog's report has only so many findings, since it is made anew after every reading.
const FINDINGS_IN_FALLBACK: usize = 6;

pub struct Context {
    pub cluster: Cluster,
    peers: Option<Cluster>,
    pub journal: Journal,
    /// The table of a command that shows one, once it has seen the cluster.
    pub listing: Cell<Option<report::Listing>>,
    pub(super) setup: Setup,
    pub(super) ticker: Ticker,
    pub(super) deadline: Duration,
    last_progress: Cell<Duration>,
    pub(super) progress: Progress,
    pub(super) watchdog: Watchdog,
    pub(super) gate: RefCell<Option<Gate>>,
    pub(super) reading_since: Cell<Option<Duration>>,
    /// How many readings could not see all that they asked for.
    pub(super) blind_readings: Cell<u64>,
    /// The findings of the stages that have passed.
    settled: RefCell<Vec<Finding>>,
    waiting_for: WaitingFor,
    name: RefCell<Option<NodeName>>,
    identity: Identity,
}

impl Context {
    pub(super) fn new(setup: Setup, began: Instant, progress: Progress, watchdog: Watchdog) -> Self {
        let waiting_for = WaitingFor::new("the first reading".to_owned().into());
        let name = setup.this.as_ref().and_then(|this| this.node.clone());
        let cluster = |source, role| Cluster::new(source, role, waiting_for.clone());
        let cx = Self {
            cluster: cluster(setup.live.source.clone(), Role::of_command(setup.command)),
            peers: setup.peers.clone().map(|source| cluster(source, Role::PEERS)),
            journal: Journal::default(),
            listing: Cell::default(),
            ticker: Ticker::new(began),
            deadline: setup.live.timeout - setup.reserve,
            last_progress: Cell::default(),
            progress,
            watchdog,
            gate: RefCell::default(),
            reading_since: Cell::default(),
            blind_readings: Cell::default(),
            settled: RefCell::default(),
            waiting_for,
            identity: Identity::default(),
            name: name.into(),
            setup,
        };
        cx.set_fallback_report(&Ending::Failed, &[]);
        cx
    }

    /// Where other nodes are read.
    pub fn peers(&self) -> &Cluster {
        self.peers.as_ref().unwrap_or(&self.cluster)
    }

    pub fn now(&self) -> Duration {
        self.ticker.now()
    }

    /// The work has moved on, so the command's patience starts anew.
    pub fn note_progress(&self) {
        self.last_progress.set(self.now());
    }

    /// No reading begins at or after this time.
    pub(super) fn gives_up_at(&self) -> Duration {
        let patience_ends = self
            .setup
            .live
            .patience
            .map(|patience| self.last_progress.get() + patience);
        patience_ends.map_or(self.deadline, |end| end.min(self.deadline))
    }

    /// Makes a command's last write and then announces its verdict, within `limit` and never past the timeout.
    pub async fn finish(&self, limit: Duration, write: impl Future<Output = ()>, announce: impl Future<Output = ()>) {
        let limit = limit
            .min(self.setup.live.timeout.saturating_sub(self.now()))
            .max(LAST_CHANCE);
        let end = self.now() + limit;
        self.ticker.within(end - limit / 5, write).await;
        self.ticker
            .within(end.min(self.now() + super::CLEAN_UP), announce)
            .await;
    }

    /// This node's name. It can change with the credential, but not once something has been written under it.
    pub async fn name(&self) -> Result<NodeName, Fault> {
        let known = self.name.borrow().clone();
        let is_given = self.setup.this.as_ref().is_some_and(|this| this.node.is_some());
        if let Some(name) = known.filter(|_| is_given || !self.journal.is_empty()) {
            return Ok(name);
        }
        let name = self.identity.node_name(&self.cluster).await?;
        self.name.replace(Some(name.clone()));
        Ok(name)
    }

    fn known_name(&self) -> Option<String> {
        self.name.borrow().as_ref().map(|name| name.name.clone())
    }

    /// What the report is about: the node's name, or words for it.
    pub fn subject(&self) -> String {
        let words = self.setup.this.as_ref().map_or("the cluster", |_| "this node");
        self.known_name().unwrap_or(words.into())
    }

    pub(super) fn show_progress(&self, gate: &Gate) {
        self.set_fallback_report(&Ending::Failed, gate.findings());
        if self.setup.waits_for_a_pass || gate.findings().iter().any(Finding::is_undecided) {
            self.progress
                .update(&self.subject(), gate, self.deadline - self.gives_up_at());
        }
    }

    pub(super) fn report(&self, ending: &Ending, mut findings: Vec<Finding>) -> Report {
        let (node, subject, elapsed) = (self.known_name(), self.subject(), self.now());
        let (refusal, causes) = (self.setup.refusal, report::causes(node.as_deref(), &findings));
        let after = format!("after {}: {causes}", text::span(elapsed));
        let (verdict, summary) = match (ending, Verdict::of(&findings)) {
            (Ending::Passed(summary), _) => (Verdict::Pass, format!("{subject} {summary}")),
            (Ending::Bypassed(file), _) => {
                findings.clear();
                let summary = format!("bypassed: {file}, so {subject} was not judged");
                (Verdict::Bypassed, text::clean(&summary))
            }
            (_, Verdict::Fail) if !self.setup.waits_for_a_pass => {
                (Verdict::Fail, format!("{subject} {refusal}: {causes}"))
            }
            (_, Verdict::Fail) => (Verdict::Fail, format!("{subject} {refusal} {after}")),
            _ => (Verdict::Unknown, format!("{subject} could not be judged {after}")),
        };
        findings.extend(report::way_to_accept_losses(&findings));
        Report {
            verdict,
            command: self.setup.command,
            node,
            elapsed,
            summary,
            findings,
            listing: None,
        }
    }

    /// Gives the watchdog the verdict so far, in case this thread gets no more time before the deadline.
    pub(super) fn set_fallback_report(&self, ending: &Ending, findings: &[Finding]) {
        let gravest = findings.iter().map(|finding| finding.state).max();
        let shown = findings
            .iter()
            .filter(|finding| finding.blocks() && Some(finding.state) == gravest);
        let mut findings: Vec<Finding> = shown.take(FINDINGS_IN_FALLBACK).cloned().collect();
        let starved = "the process got too little time to finish";
        if findings.is_empty() && !matches!(ending, Ending::Passed(_)) {
            findings.push(Finding::new(Check::Api, "reading", State::Unknown, starved));
        }
        if self.deadline < self.setup.live.timeout && !matches!(ending, Ending::Passed(_)) {
            let detail = format!("{starved}, so its halt or undo may not have been written");
            findings.push(Finding {
                write: Some(Outcome::Unconfirmed),
                ..Check::Record.note("last write", detail).next_step("run this again")
            });
        }
        let report = self.report(ending, findings);
        self.watchdog.set_fallback_report(FallbackReport {
            exit_code: ending.exit_code(&report, self.setup.live.warn_only),
            report: report.render(self.setup.live.output.format),
        });
    }

    pub fn waiting_for(&self, what: &str) {
        self.waiting_for.replace(what.to_owned());
    }

    /// Reads Leases, and dates them on the loop's clock.
    pub async fn sample(&self, leases: impl Future<Output = Result<Vec<Lease>, Fault>>) -> Result<Sample, Fault> {
        let (series, started) = (self.ticker.gaps() + self.blind_readings.get(), self.ticker.now());
        let leases = leases.await?;
        Ok(Sample {
            series,
            started,
            ended: self.ticker.now(),
            leases,
        })
    }

    /// Ends the present stage, and keeps its findings.
    pub(super) fn settle(&self, is_signal: bool, needs_hold: bool) {
        let Some(gate) = self.gate.take() else { return };
        let findings = gate.conclude(self.interruption(is_signal), needs_hold);
        let mut settled = self.settled.borrow_mut();
        settled.retain(|earlier| !findings.iter().any(|later| later.is_about_the_same(earlier)));
        settled.extend(findings);
    }

    fn interruption(&self, is_signal: bool) -> Interruption {
        Interruption {
            open: self.reading_since.get().map(|at| self.now() - at).unwrap_or_default(),
            waiting_for: self.waiting_for.borrow().clone(),
            is_signal,
        }
    }

    /// All the findings. Unless the steps came to their end, at least one of them blocks.
    pub(super) fn conclude(&self, ending: &Ending, unconfirmed_pass: Option<Finding>) -> Vec<Finding> {
        let (has_passed, is_signal) = (matches!(ending, Ending::Passed(_)), matches!(ending, Ending::Signal(_)));
        self.settle(is_signal, unconfirmed_pass.is_none());
        let mut findings = self.settled.take();
        let is_news = |doubt: &Finding| !has_passed && !findings.iter().any(|other| other.is_about_the_same(doubt));
        if let Some(doubt) = unconfirmed_pass.filter(is_news) {
            findings.insert(0, doubt);
        }
        if !has_passed && !findings.iter().any(Finding::blocks) {
            findings.push(self.interruption(is_signal).finding());
        }
        findings
    }
}

/// Leases that were read between two times on the gate's own clock.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// Only samples of one series are compared. The loop starts another after any time that nobody watched.
    pub series: u64,
    pub started: Duration,
    pub ended: Duration,
    pub leases: Vec<Lease>,
}

impl Sample {
    /// Renewals by an earlier kubelet, or for an earlier Node, say nothing of this one.
    pub fn of(self, holder: impl Hash) -> Self {
        Self {
            series: digest((self.series, holder)),
            ..self
        }
    }
}

//! What a command's steps share, and what is left of them for the report when they are cut short.

use super::Finding;
use super::digest;
use super::gate::{Gate, Interruption};
use super::journal::Journal;
use super::options::ThisNode;
use super::progress::Progress;
use super::ticker::Ticker;
use crate::api::{Cluster, Identity, Lease, NodeName, Role};
use crate::connect::{Source, WaitingFor};
use crate::fault::Fault;
use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::time::Duration;
use tokio::time::Instant;

#[derive(Default)]
pub struct Setup<'a> {
    pub command: &'static str,
    pub source: Source,
    /// The credential for reading other nodes, if it is not the main one.
    pub peers: Option<Source>,
    /// `None` for a command that is about the whole cluster.
    pub this: Option<&'a ThisNode>,
    /// When the last wait ends.
    pub deadline: Duration,
    pub timeout: Duration,
    /// The command ends at a refusal, so progress must not say that it waits.
    pub ends_at_a_refusal: bool,
}

pub struct Context {
    pub cluster: Cluster,
    peers: Option<Cluster>,
    pub journal: Journal,
    timeout: Duration,
    pub(super) ticker: Ticker,
    pub(super) deadline: Duration,
    pub(super) progress: Progress,
    ends_at_a_refusal: bool,
    pub(super) gate: RefCell<Option<Gate>>,
    pub(super) reading_since: Cell<Option<Duration>>,
    /// How many readings could not see all that they asked for.
    pub(super) blind_readings: Cell<u64>,
    /// The findings of the stages that have passed.
    settled: RefCell<Vec<Finding>>,
    waiting_for: WaitingFor,
    name: RefCell<Option<NodeName>>,
    is_name_given: bool,
    identity: Identity,
    is_about_a_node: bool,
}

impl Context {
    pub fn new(setup: Setup<'_>, began: Instant, progress: Progress) -> Self {
        let waiting_for = WaitingFor::new("the first reading".to_owned().into());
        let name = setup.this.and_then(|this| this.node.clone());
        Self {
            cluster: Cluster::new(setup.source, Role::of_command(setup.command), waiting_for.clone()),
            peers: setup
                .peers
                .map(|source| Cluster::new(source, Role::PEERS, waiting_for.clone())),
            journal: Journal::default(),
            timeout: setup.timeout,
            ticker: Ticker::new(began),
            deadline: setup.deadline,
            progress,
            ends_at_a_refusal: setup.ends_at_a_refusal,
            gate: RefCell::default(),
            reading_since: Cell::default(),
            blind_readings: Cell::default(),
            settled: RefCell::default(),
            waiting_for,
            is_name_given: name.is_some(),
            identity: Identity::default(),
            name: name.into(),
            is_about_a_node: setup.this.is_some(),
        }
    }

    /// Where other nodes are read.
    pub fn peers(&self) -> &Cluster {
        self.peers.as_ref().unwrap_or(&self.cluster)
    }

    pub fn now(&self) -> Duration {
        self.ticker.now()
    }

    /// Makes a command's last write and then announces its verdict, within `limit` and never past the timeout.
    pub async fn finish(&self, limit: Duration, write: impl Future<Output = ()>, announce: impl Future<Output = ()>) {
        let limit = limit.min(self.timeout.saturating_sub(self.now()));
        let end = self.now() + limit;
        self.ticker.within(end - limit / 5, write).await;
        self.ticker
            .within(end.min(self.now() + super::CLEAN_UP), announce)
            .await;
    }

    /// This node's name. It can change with the credential, but not once something has been written under it.
    pub async fn name(&self) -> Result<NodeName, Fault> {
        let known = self.name.borrow().clone();
        if let Some(name) = known.filter(|_| self.is_name_given || !self.journal.is_empty()) {
            return Ok(name);
        }
        let name = self.identity.node_name(&self.cluster).await?;
        self.name.replace(Some(name.clone()));
        Ok(name)
    }

    pub(super) fn known_name(&self) -> Option<String> {
        self.name.borrow().as_ref().map(|name| name.name.clone())
    }

    /// What the report is about: the node's name, or words for it.
    pub fn subject(&self) -> String {
        self.known_name().unwrap_or(
            if self.is_about_a_node {
                "this node"
            } else {
                "the cluster"
            }
            .into(),
        )
    }

    pub(super) fn show_progress(&self, gate: &Gate) {
        if !self.ends_at_a_refusal || gate.findings().iter().any(Finding::is_undecided) {
            self.progress.update(&self.subject(), gate);
        }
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

    pub(super) fn settle(&self, is_signal: bool) {
        let Some(gate) = self.gate.take() else { return };
        let findings = self.with_interruption(is_signal, |interruption| gate.conclude(interruption));
        let mut settled = self.settled.borrow_mut();
        settled.retain(|earlier| !findings.iter().any(|later| later.is_about_the_same(earlier)));
        settled.extend(findings);
    }

    fn with_interruption<T>(&self, is_signal: bool, conclude: impl FnOnce(Interruption<'_>) -> T) -> T {
        let open = self
            .reading_since
            .get()
            .map(|since| self.ticker.now() - since)
            .unwrap_or_default();
        conclude(Interruption {
            open,
            waiting_for: &self.waiting_for.borrow(),
            is_signal,
        })
    }

    /// All the findings. Unless the steps came to their end, at least one of them blocks.
    pub(super) fn conclude(&self, has_passed: bool, is_signal: bool) -> Vec<Finding> {
        self.settle(is_signal);
        let mut findings = self.settled.take();
        if !has_passed && !findings.iter().any(Finding::blocks) {
            findings.push(self.with_interruption(is_signal, |interruption| interruption.finding()));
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

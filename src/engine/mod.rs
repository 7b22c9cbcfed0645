//! Runs a command's steps under the deadline, signals and the bypass file, and reports how they ended.

mod bypass;
mod context;
mod finding;
mod gate;
mod journal;
pub mod options;
mod progress;
pub mod report;
mod signals;
mod ticker;
mod until;
mod watchdog;

pub use context::{Context, Sample};
pub use finding::{Assessment, Check, Finding, Fingerprint, Key, Outcome, State, digest};
pub use journal::Write;
pub use until::{Blocked, POLL, Passed, Reading, Stage, Waiting};

use crate::connect::Source;
use crate::fault::Fault;
use crate::text;
use bypass::Bypass;
use context::Setup;
use options::{Live, ThisNode};
use progress::Progress;
use report::{Listing, Report, Verdict};
use std::path::Path;
use std::time::{Duration, Instant};
use watchdog::Watchdog;

/// The time for last writes that someone is waiting on, as after a bypass.
pub const CLEAN_UP: Duration = Duration::from_secs(2);

/// The time for a halt or an undo. An API server that is slow, or is coming back, must not leave a bad node open.
pub const PATIENT_CLEAN_UP: Duration = Duration::from_secs(6);

/// What the supervisor has to know of a command.
pub struct Plan<'a> {
    command: &'static str,
    /// Said of the node when it does not pass: "is not healthy".
    refusal: &'static str,
    live: &'a Live,
    this: Option<&'a ThisNode>,
    may_use_kubelets: bool,
    peers: Option<Source>,
    waits_for_a_pass: bool,
    /// How long before the timeout the last wait ends.
    reserve: Duration,
}

impl<'a> Plan<'a> {
    pub fn new(command: &'static str, refusal: &'static str, live: &'a Live) -> Self {
        Self {
            command,
            refusal,
            live,
            this: None,
            may_use_kubelets: false,
            peers: None,
            waits_for_a_pass: true,
            reserve: Duration::ZERO,
        }
    }

    /// Without this, the command is about the whole cluster.
    pub fn about(self, this: &'a ThisNode) -> Self {
        Self {
            this: Some(this),
            ..self
        }
    }

    pub fn with_kubelets_credential(self) -> Self {
        Self {
            may_use_kubelets: true,
            ..self
        }
    }

    pub fn with_peers(self, kubeconfig: Option<&Path>) -> Self {
        Self {
            peers: kubeconfig.map(|path| Source {
                kubeconfig: Some(path.into()),
                ..Source::default()
            }),
            ..self
        }
    }

    /// For a command that judges things as they are now, so that the time which it took says nothing.
    pub fn without_waiting(self) -> Self {
        Self {
            waits_for_a_pass: false,
            ..self
        }
    }

    /// Keeps time to clean up, but never so much that a hold which fits the timeout could not end.
    pub fn cleaning_up(self, hold: Duration) -> Self {
        let wanted = (self.live.timeout / 10).clamp(CLEAN_UP, PATIENT_CLEAN_UP);
        Self {
            reserve: wanted.min(self.live.timeout.saturating_sub(hold) / 4),
            ..self
        }
    }
}

pub trait Command {
    fn plan(&self) -> Plan<'_>;

    /// Returns what the summary says of the node: "is healthy".
    async fn steps(&self, cx: &Context) -> Result<String, Blocked>;

    /// Adds what only the command knows to the findings of a run that has not passed.
    fn explain_failure(&self, _findings: &mut Vec<Finding>) {}

    /// The table of a command that shows one, once it has seen the cluster.
    fn take_listing(&self) -> Option<Listing> {
        None
    }

    /// Runs however the steps ended. It cannot change the verdict, and what it writes goes into the report.
    async fn clean_up(&self, _cx: &Context, _ending: &Ending, _summary: &str) {}
}

pub enum Ending {
    Passed(String),
    /// At the deadline, or earlier where waiting could not help.
    Failed,
    Bypassed(String),
    Signal(u8),
}

/// Returns the exit code.
pub fn supervise(command: &impl Command, began: Instant) -> u8 {
    let plan = command.plan();
    let (live, deadline) = (plan.live, began + plan.live.timeout);
    let watchdog = Watchdog::start(deadline, Verdict::Unknown.exit_code(live.warn_only));
    let progress = if live.output.quiet {
        Progress::default()
    } else {
        Progress::start(deadline)
    };
    let source = Source {
        may_use_kubelets: plan.may_use_kubelets,
        ..live.source.clone()
    };
    let setup = Setup {
        command: plan.command,
        source,
        peers: plan.peers.clone(),
        this: plan.this,
        deadline: live.timeout - plan.reserve,
        timeout: live.timeout,
        ends_at_a_refusal: !plan.waits_for_a_pass,
    };
    let cx = Context::new(setup, began.into(), progress);

    let (ending, mut report) = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(async {
            let mut bypass = Bypass::watch(live.bypass_file.clone());
            let ending = run_steps(command, &plan, &cx, &mut bypass).await;
            let mut findings = cx.conclude(matches!(ending, Ending::Passed(_)), matches!(ending, Ending::Signal(_)));
            if !matches!(ending, Ending::Passed(_)) {
                command.explain_failure(&mut findings);
            }
            let mut report = report(&plan, &cx, &ending, findings);
            report.findings.extend(bypass.lapse());
            command.clean_up(&cx, &ending, &report.summary).await;
            (ending, report)
        }),
        Err(error) => {
            let finding = Finding::unseen(Check::Api, "runtime", &Fault::new(format!("cannot start: {error}")));
            (Ending::Failed, report(&plan, &cx, &Ending::Failed, vec![finding]))
        }
    };
    cx.journal.report_in(&mut report.findings);
    report.listing = command.take_listing();
    report.elapsed = began.elapsed();

    let (code, last_word) = match (&ending, report.verdict.exit_code(false)) {
        (Ending::Signal(signal), _) => (
            128 + signal,
            Some(format!("stopped by signal {signal}; the verdict so far follows")),
        ),
        (_, 1..) if live.warn_only => (0, Some("not passed, but --warn-only makes the exit code 0".into())),
        (_, code) => (code, None),
    };
    watchdog.settle(code, matches!(ending, Ending::Signal(_)));
    cx.progress.finish(last_word);
    report.print(live.output.output);
    code
}

/// Nothing on this thread may block.
async fn run_steps(command: &impl Command, plan: &Plan<'_>, cx: &Context, bypass: &mut Bypass) -> Ending {
    let mut signals = signals::Signals::catch();
    let steps = async {
        bypass.first_look.wait().await;
        command.steps(cx).await
    };
    // A write that a last reading called for may run into the reserve, but has to leave half.
    let limit = plan.live.timeout - plan.reserve / 2;
    tokio::select! {
        biased;
        signal = signals.next() => Ending::Signal(signal),
        file = bypass.appearance.wait() => Ending::Bypassed(file),
        result = cx.ticker.within(limit, steps) => match result {
            Some(Ok(summary)) => Ending::Passed(summary),
            Some(Err(Blocked)) | None => Ending::Failed,
        },
    }
}

fn report(plan: &Plan<'_>, cx: &Context, ending: &Ending, mut findings: Vec<Finding>) -> Report {
    let (node, subject, elapsed) = (cx.known_name(), cx.subject(), cx.ticker.now());
    let causes = report::causes(node.as_deref(), &findings);
    let after = format!("after {}: {causes}", text::span(elapsed));
    let (verdict, summary) = match (ending, Verdict::of(&findings)) {
        (Ending::Passed(summary), _) => (Verdict::Pass, format!("{subject} {summary}")),
        (Ending::Bypassed(file), _) => {
            findings.clear();
            (
                Verdict::Bypassed,
                text::clean(&format!("bypassed: {file}, so {subject} was not judged")),
            )
        }
        (_, Verdict::Fail) if !plan.waits_for_a_pass => {
            (Verdict::Fail, format!("{subject} {}: {causes}", plan.refusal))
        }
        (_, Verdict::Fail) => (Verdict::Fail, format!("{subject} {} {after}", plan.refusal)),
        _ => (Verdict::Unknown, format!("{subject} could not be judged {after}")),
    };
    Report {
        verdict,
        command: plan.command,
        node,
        elapsed,
        summary,
        findings,
        listing: None,
    }
}

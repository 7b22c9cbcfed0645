//! The one loop for all commands: read, judge, step, pause.

mod bypass;
mod progress;
mod signals;
mod watchdog;

use crate::connect::REQUEST_LIMIT;
use crate::finding::{Assessment, Finding, State};
use crate::gate::{Gate, Step, Timing};
use crate::observe::Observer;
use crate::policy::{Command, Policy};
use crate::report::{Report, Verdict};
use crate::snapshot::{Fault, Snapshot};
use crate::{check, saved};
use progress::Progress;
use std::io::Write;
use std::time::{Duration, SystemTime};
use tokio::time::{Instant, sleep_until};
use watchdog::Watchdog;

const POLL: Duration = Duration::from_secs(1);

/// The longest pause between costly lists: one Lease renewal period, so that none is missed for long.
const SLOWEST_POLL: Duration = Duration::from_secs(10);

/// Scheduling delay that does not make a reading overdue.
const GRACE: Duration = Duration::from_secs(1);

enum Ending {
    Passed,
    Deadline,
    Bypassed,
    Signal(u8),
}

pub fn check_saved(policy: &Policy, began: std::time::Instant) -> Result<u8, String> {
    let nodes = saved::read(&policy.files)?;
    let only_name =
        nodes.first().filter(|first| nodes.iter().all(|node| node.name == first.name)).map(|node| node.name.clone());
    let snapshot = Snapshot { nodes: Ok(nodes), ..Snapshot::unread(SystemTime::now()) };
    let report = Report::new(policy, only_name.as_deref(), began.elapsed(), check::assess(policy, &snapshot).findings);
    print(policy, &report);
    Ok(report.verdict.exit_code(false))
}

pub fn until_verdict(policy: &Policy, began: std::time::Instant) -> u8 {
    let watchdog = Watchdog::start(began + policy.timeout, Verdict::Unknown.exit_code(policy.warn_only));
    let mut progress = Progress::new(policy, began);
    let (report, signal) = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(supervise(policy, began.into(), &mut progress)),
        Err(error) => {
            let finding = Finding::unseen("api", "runtime", &Fault::new(format!("cannot start: {error}")));
            (Report::new(policy, None, began.elapsed(), vec![finding]), None)
        }
    };
    let code = signal.map_or(report.verdict.exit_code(policy.warn_only), |signal| 128 + signal);
    watchdog.settle(code, signal.is_some());
    progress.finish(report.verdict, signal);
    print(policy, &report);
    code
}

/// A closed pipe or a full disk must not change the verdict.
fn print(policy: &Policy, report: &Report) {
    let _ = std::io::stdout().write_all(report.render(policy.json).as_bytes());
}

/// Runs the loop until it passes or something ends it. Nothing on this thread may block.
async fn supervise(policy: &Policy, began: Instant, progress: &mut Progress<'_>) -> (Report, Option<u8>) {
    let mut signals = signals::Signals::catch();
    let mut bypass = bypass::Bypass::watch(policy.bypass_file.clone());
    let mut watcher = Loop {
        policy,
        began,
        observer: Observer::new(policy, began),
        gate: Gate::new(policy.hold, policy.timeout),
        reading_since: None,
    };
    let ending = {
        let passed = async {
            bypass.first_look.wait().await;
            watcher.run(progress).await
        };
        tokio::select! {
            biased;
            signal = signals.next() => Ending::Signal(signal),
            () = bypass.appearance.wait() => Ending::Bypassed,
            () = sleep_until(began + policy.timeout) => Ending::Deadline,
            ending = passed => ending,
        }
    };
    let Loop { observer, gate, reading_since, .. } = watcher;
    let open = reading_since.map(|since| since.elapsed()).unwrap_or_default();
    let report = match ending {
        Ending::Bypassed => Report::bypassed(policy, observer.node_name(), began.elapsed()),
        _ => Report::new(policy, observer.node_name(), began.elapsed(), gate.conclude(open, observer.waiting_for())),
    };
    (report, if let Ending::Signal(signal) = ending { Some(signal) } else { None })
}

struct Loop<'a> {
    policy: &'a Policy,
    began: Instant,
    observer: Observer<'a>,
    gate: Gate,
    reading_since: Option<Instant>,
}

impl Loop<'_> {
    async fn run(&mut self, progress: &mut Progress<'_>) -> Ending {
        let mut planned = self.began.elapsed();
        loop {
            let started = *self.reading_since.insert(Instant::now()) - self.began;
            if started > planned + REQUEST_LIMIT {
                self.observer.forget_leases();
            }
            let assessment = self.round().await;
            let timing =
                Timing { started, ended: self.began.elapsed(), due: planned + self.observer.allowance() + GRACE };
            if timing.is_overdue() {
                self.observer.forget_leases();
            }
            let pause = self.pause_after(timing, &assessment);
            match self.gate.step(timing, assessment) {
                Step::Pass => return Ending::Passed,
                Step::Expired => return Ending::Deadline,
                Step::Wait => self.reading_since = None,
            }
            progress.update(self.observer.node_name(), &self.gate);
            let hold_ends = self.gate.hold_ends().filter(|end| *end > started).unwrap_or(Duration::MAX);
            let next = (self.began + hold_ends.min(timing.ended + pause)).max(self.observer.not_before());
            planned = timing.ended.max(next - self.began);
            tokio::select! {
                () = sleep_until(next) => {}
                () = self.observer.early_change() => {}
            }
        }
    }

    async fn round(&mut self) -> Assessment {
        let mut snapshot = self.observer.read().await;
        let assessment = check::assess(self.policy, &snapshot);
        if self.policy.command != Command::Deregister || self.policy.dry_run || !assessment.is_clear() {
            return assessment;
        }
        self.observer.delete_node(&mut snapshot).await;
        check::assess(self.policy, &snapshot)
    }

    /// Lists take at most a fifth of the time, so that a large cluster is not kept busy by its gate.
    fn pause_after(&self, timing: Timing, assessment: &Assessment) -> Duration {
        let was_seen = !assessment.findings.iter().any(|finding| finding.state == State::Unknown);
        if self.policy.command.lists_nodes() && was_seen {
            ((timing.ended - timing.started) * 4).clamp(POLL, SLOWEST_POLL)
        } else {
            POLL
        }
    }
}

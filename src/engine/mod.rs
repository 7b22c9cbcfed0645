//! Runs a command's steps under the deadline, signals and the bypass file, and reports how they ended.

mod bypass;
mod command;
mod context;
mod finding;
mod gate;
mod journal;
pub mod options;
mod progress;
pub mod report;
mod setup;
mod signals;
mod stage;
mod ticker;
mod until;
mod watchdog;
pub mod wording;

pub use command::{AnyCommand, Command, Ending};
pub use context::{Context, Sample};
pub use finding::{Assessment, Check, Finding, Fingerprint, Key, Outcome, State, digest};
pub use journal::Write;
pub use setup::Setup;
pub use stage::{Stage, only_if, stage};
pub use until::{Blocked, POLL, Reading, Waiting};

use crate::fault::Fault;
use bypass::Bypass;
use progress::Progress;
use report::Report;
use std::time::{Duration, Instant};
use watchdog::{FallbackReport, Watchdog};

/// The time for last writes that someone is waiting on, as after a bypass.
pub const CLEAN_UP: Duration = Duration::from_secs(2);

/// The time for a halt or an undo. An API server that is slow, or is coming back, must not leave a bad node open.
pub const PATIENT_CLEAN_UP: Duration = Duration::from_secs(6);

/// Runs a command as this process: with its signals, its output and a watchdog. Returns the exit code.
pub fn supervise(command: &dyn AnyCommand, began: Instant) -> u8 {
    let setup = command.setup();
    let deadline = began + setup.live.timeout;
    let progress = if setup.live.output.quiet {
        Progress::default()
    } else {
        Progress::start(deadline)
    };
    let cx = Context::new(setup, began.into(), progress, Watchdog::start(deadline));
    let live = &cx.setup.live;
    let (ending, mut report) = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime.block_on(async {
            let mut signals = signals::Signals::catch();
            run(command, &cx, signals.next()).await
        }),
        Err(error) => {
            let finding = Check::Api.unseen("runtime", &Fault::new(format!("cannot start: {error}")));
            (Ending::Failed, cx.report(&Ending::Failed, vec![finding]))
        }
    };
    report.elapsed = began.elapsed();

    let exit_code = ending.exit_code(&report, live.warn_only);
    cx.watchdog.set_fallback_report(FallbackReport {
        exit_code,
        report: String::new(),
    });
    let last_progress = if let Ending::Signal(signal) = ending {
        cx.watchdog.hurry();
        Some(format!("stopped by signal {signal}; the verdict so far follows"))
    } else {
        let is_waived = exit_code != report.verdict.exit_code(false);
        is_waived.then(|| "not passed, but --warn-only makes the exit code 0".into())
    };
    cx.progress.finish(last_progress);
    report.print(live.output.format);
    exit_code
}

/// Runs a command within a test, with `signal` in place of real ones. Returns the exit code and the report.
#[cfg(test)]
pub async fn run_in_test(command: &dyn AnyCommand, signal: impl Future<Output = u8>) -> (u8, Report) {
    let cx = Context::new(
        command.setup(),
        tokio::time::Instant::now(),
        Progress::default(),
        Watchdog::default(),
    );
    let (ending, report) = run(command, &cx, signal).await;
    (ending.exit_code(&report, cx.setup.live.warn_only), report)
}

/// Runs a command's steps, and cleans up after them. Nothing on this thread may block.
async fn run(command: &dyn AnyCommand, cx: &Context, signal: impl Future<Output = u8>) -> (Ending, Report) {
    let live = &cx.setup.live;
    let bypass = Bypass::watch(live.bypass_file.clone(), live.bypass_after.clone());
    let steps = async {
        bypass.first_look().await;
        command.steps(cx).await
    };
    // A write that a last reading called for may run into the reserve, but has to leave half.
    let limit = live.timeout - cx.setup.reserve / 2;
    let ending = tokio::select! {
        biased;
        signal = signal => Ending::Signal(signal),
        file = bypass.appearance() => Ending::Bypassed(file),
        result = cx.ticker.within(limit, steps) => match result {
            Some(Ok(summary)) => Ending::Passed(summary),
            Some(Err(Blocked)) | None => Ending::Failed,
        },
    };
    let findings = cx.conclude(&ending, command.unconfirmed_pass());
    cx.set_fallback_report(&ending, &findings);
    let mut report = cx.report(&ending, findings);
    report.findings.extend(bypass.lapse());
    command.clean_up(cx, &ending, &report.summary).await;
    cx.journal.report_in(&mut report.findings);
    report.listing = cx.listing.take();
    (ending, report)
}

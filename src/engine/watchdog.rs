//! Ends the process soon after the deadline, even if the loop is starved of time or nobody reads the report.

use std::io::Write;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The loop gets seven of these to finish by itself, and the watchdog one to print. That fits the promised half second.
const SLICE: Duration = Duration::from_millis(50);
const SLICES_FOR_THE_LOOP: u32 = 7;

/// How the process ends if the loop does not end it.
#[derive(Default)]
pub struct FallbackReport {
    pub exit_code: u8,
    /// Empty once the loop has begun to print its own.
    pub report: String,
}

/// The default has no thread, and never ends the process.
#[derive(Default)]
pub struct Watchdog {
    fallback: Arc<Mutex<FallbackReport>>,
    hurry: Option<Sender<()>>,
}

impl Watchdog {
    pub fn start(deadline: Instant) -> Self {
        let (hurry, is_hurried) = mpsc::channel();
        let watchdog = Self {
            fallback: Arc::default(),
            hurry: Some(hurry),
        };
        let fallback = watchdog.fallback.clone();
        // Without a thread the loop still keeps the deadline; only a blocked output is then unguarded.
        let _ = std::thread::Builder::new().spawn(move || {
            let _ = is_hurried.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            // A suspension uses up only the slice in which it falls, so the loop still gets its time afterwards.
            (0..SLICES_FOR_THE_LOOP).for_each(|_| std::thread::sleep(SLICE));
            crate::connect::end_plugin();
            // The lock is kept until the exit, so that the loop cannot print a second report.
            let mut fallback = fallback.lock().unwrap_or_else(PoisonError::into_inner);
            print_briefly(std::mem::take(&mut fallback.report));
            std::process::exit(fallback.exit_code.into());
        });
        watchdog
    }

    pub fn set_fallback_report(&self, fallback: FallbackReport) {
        *self.fallback.lock().unwrap_or_else(PoisonError::into_inner) = fallback;
    }

    /// Stops waiting for the deadline.
    pub fn hurry(&self) {
        self.hurry.iter().for_each(|hurry| _ = hurry.send(()));
    }
}

/// Gives the report one slice to be printed, here or by the loop, and then gives up on an output that is blocked.
fn print_briefly(report: String) {
    let _ = std::thread::Builder::new().spawn(move || std::io::stdout().write_all(report.as_bytes()));
    // In parts, so that one suspension cannot use up all of it.
    (0..10).for_each(|_| std::thread::sleep(SLICE / 10));
}

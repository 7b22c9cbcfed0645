//! Ends the process soon after the deadline, even if the report cannot be written because nobody reads it.

use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

/// Time for the report, within the promised half second.
const LAST_WORDS: Duration = Duration::from_millis(350);

/// It is sent the exit code, and whether to stop waiting for the deadline.
pub struct Watchdog(Sender<(u8, bool)>);

impl Watchdog {
    pub fn start(deadline: Instant, mut code: u8) -> Self {
        let (sender, orders) = mpsc::channel();
        // Without a thread the loop still keeps the deadline; only a blocked output is then unguarded.
        let _ = std::thread::Builder::new().spawn(move || {
            let mut hurry = false;
            while !hurry && let Ok(order) = orders.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                (code, hurry) = order;
            }
            // Counted from now, so that a process that was suspended past its deadline still reports.
            std::thread::sleep(LAST_WORDS);
            crate::connect::end_plugin();
            std::process::exit(orders.try_recv().map_or(code, |(code, _)| code).into());
        });
        Self(sender)
    }

    pub fn settle(&self, code: u8, hurry: bool) {
        let _ = self.0.send((code, hurry));
    }
}

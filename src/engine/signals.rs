//! The signals that end a wait, with the verdict so far.

use std::task::Poll;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals(Vec<(SignalKind, Signal)>);

impl Signals {
    pub fn catch() -> Self {
        // A log that has reached its size limit must fail the write, not end the process.
        let _ = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()));
        let hangup = (!is_under_nohup()).then(SignalKind::hangup);
        let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::quit()]
            .into_iter()
            .chain(hangup);
        Self(kinds.filter_map(|kind| Some((kind, signal(kind).ok()?))).collect())
    }

    pub async fn next(&mut self) -> u8 {
        std::future::poll_fn(|context| {
            let arrived = self
                .0
                .iter_mut()
                .find_map(|(kind, signal)| signal.poll_recv(context).is_ready().then_some(*kind));
            arrived.map_or(Poll::Pending, |kind| Poll::Ready(kind.as_raw_value() as u8))
        })
        .await
    }
}

/// A handler would undo the caller's choice to ignore SIGHUP, which is the mask's lowest bit.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask & 1 == 1)
}

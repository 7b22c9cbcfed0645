//! Progress on standard error. A thread writes it, so that a full pipe cannot stall the loop.

use super::gate::Gate;
use super::report;
use crate::text;
use std::io::{IsTerminal, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant, SystemTime};

const REMINDER: Duration = Duration::from_secs(30);

/// How long the verdict waits for progress to be written.
const FLUSH_LIMIT: Duration = Duration::from_millis(100);

/// The first cause is always shown, and further ones while they fit. The report has them all.
const ROOM_FOR_CAUSES: usize = 100;

const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Clone, Default)]
struct ProgressLine {
    text: String,
    /// A line is logged when this changes.
    cause: String,
    /// How far the hold has come: "3s of 15s".
    held: Option<String>,
    /// How long before the deadline the command gives up, unless it makes progress.
    ends_early_by: Duration,
    is_last: bool,
}

/// The way to the writer, and a channel that closes when it is done. The default is silent.
#[derive(Default)]
pub struct Progress(Option<(SyncSender<ProgressLine>, Receiver<()>)>);

impl Progress {
    pub fn start(deadline: Instant) -> Self {
        let ((sender, statuses), (done, finished)) = (mpsc::sync_channel(64), mpsc::channel());
        let _ = std::thread::Builder::new().spawn(move || {
            write_all(&statuses, deadline);
            drop(done);
        });
        Self(Some((sender, finished)))
    }

    pub fn update(&self, subject: &str, gate: &Gate, ends_early_by: Duration) {
        let hold = text::span(gate.hold());
        let room = if gate.headline().is_some() { 0 } else { ROOM_FOR_CAUSES };
        let causes = report::first_causes(Some(subject), gate.findings(), room);
        let text = match (&causes, gate.last_restart()) {
            (causes, _) if !causes.is_empty() => match gate.headline() {
                Some(headline) => format!("{headline}, waiting: {causes}"),
                None => format!("{subject}: waiting: {causes}"),
            },
            _ if gate.hold().is_zero() => return,
            (_, Some((at, why))) => {
                format!(
                    "{subject}: healthy, holding for {hold}; restarted at {}: {why}",
                    text::span(*at)
                )
            }
            (_, None) => format!("{subject}: healthy, holding for {hold}"),
        };
        let held = gate.held().filter(|_| !gate.hold().is_zero());
        let held = held.map(|held| format!("{}s of {hold}", held.min(gate.hold()).as_secs()));
        self.send(ProgressLine {
            cause: if causes.is_empty() { text.clone() } else { causes },
            text,
            held,
            ends_early_by,
            is_last: false,
        });
    }

    pub fn finish(mut self, last_word: Option<String>) {
        if let Some(text) = last_word {
            self.send(ProgressLine {
                text,
                is_last: true,
                ..ProgressLine::default()
            });
        }
        if let Some((sender, finished)) = self.0.take() {
            drop(sender);
            let _ = finished.recv_timeout(FLUSH_LIMIT);
        }
    }

    fn send(&self, status: ProgressLine) {
        if let Some((sender, _)) = &self.0 {
            let _ = sender.try_send(status);
        }
    }
}

fn write_all(statuses: &Receiver<ProgressLine>, deadline: Instant) {
    let is_terminal = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    let write = |text: &str| _ = std::io::stderr().write_all(text.as_bytes());
    let mut status = ProgressLine {
        text: "waiting for the first reading".into(),
        ..ProgressLine::default()
    };
    let (mut logged, mut logged_at) = (String::new(), Instant::now());
    loop {
        match statuses.recv_timeout(Duration::from_secs(1)) {
            Ok(next) => status = next,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return write(if is_terminal { CLEAR_LINE } else { "" }),
        }
        let left = text::span(Duration::from_secs(
            deadline
                .saturating_duration_since(Instant::now() + status.ends_early_by)
                .as_secs_f64()
                .round() as u64,
        ));
        let mut out = String::from(if is_terminal { CLEAR_LINE } else { "" });
        if status.cause != logged || status.is_last || (!is_terminal && logged_at.elapsed() >= REMINDER) {
            let now = text::time(SystemTime::now());
            out += &if status.is_last {
                format!("{now} {}\n", status.text)
            } else {
                format!("{now} {} ({left} left)\n", status.text)
            };
            (logged, logged_at, status.is_last) = (status.cause.clone(), Instant::now(), false);
        }
        if is_terminal {
            let held = status
                .held
                .as_ref()
                .map(|held| format!("held {held}, "))
                .unwrap_or_default();
            out += &format!("{held}{left} left");
        }
        write(&out);
    }
}

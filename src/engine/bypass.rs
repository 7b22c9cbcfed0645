//! Looks for the bypass file, on a thread of its own, so that neither a stuck request nor a dead mount is in the way.

use super::{Check, Finding};
use crate::text;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::sync::watch;

/// Without a limit, a file that was forgotten would turn the gate off for good.
const LAPSES_AFTER: Duration = Duration::from_secs(3600);

const PERIOD: Duration = Duration::from_millis(250);

/// How long the first reading waits for a look that hangs.
const FIRST_LOOK_LIMIT: Duration = Duration::from_secs(1);

/// Has the latest look.
pub struct Bypass(watch::Receiver<Look>);

enum Look {
    NotYet,
    Absent,
    /// With the file and its age, in words.
    InForce(String),
    Lapsed(Finding),
}

impl Bypass {
    /// The file counts only if it is newer than `after`, where that exists.
    pub fn watch(file: Option<PathBuf>, after: Option<PathBuf>) -> Self {
        let (latest, looks) = watch::channel(Look::NotYet);
        if let Some(file) = file {
            let _ = std::thread::Builder::new().spawn(move || {
                while !matches!(*latest.borrow(), Look::InForce(_)) {
                    latest.send_replace(look(&file, after.as_deref()));
                    std::thread::sleep(PERIOD);
                }
            });
        }
        Self(looks)
    }

    /// Ends once the file is known not to be in force, so that one that is already there comes before any request.
    pub async fn first_look(&self) {
        let mut looks = self.0.clone();
        let is_out_of_force = looks.wait_for(|look| matches!(look, Look::Absent | Look::Lapsed(_)));
        let _ = tokio::time::timeout(FIRST_LOOK_LIMIT, is_out_of_force).await;
    }

    /// Ends once the file is in force.
    pub async fn appearance(&self) -> String {
        let mut looks = self.0.clone();
        while looks.changed().await.is_ok() {
            if let Look::InForce(words) = &*looks.borrow_and_update() {
                return words.clone();
            }
        }
        std::future::pending().await
    }

    /// The note for a file that had lapsed at the latest look.
    pub fn lapse(&self) -> Option<Finding> {
        match &*self.0.borrow() {
            Look::Lapsed(note) => Some(note.clone()),
            _ => None,
        }
    }
}

fn look(file: &Path, after: Option<&Path>) -> Look {
    let modified = |file: &Path| file.metadata().and_then(|file| file.modified()).ok();
    let Some(touched) = modified(file) else {
        return Look::Absent;
    };
    // A date in the future lapses too, or a clock that was set back would keep the file in force.
    let (distance, age) = match touched.elapsed() {
        Ok(age) => (age, format!("is {} old", text::span(age))),
        Err(ahead) => (
            ahead.duration(),
            format!("is dated {} ahead", text::span(ahead.duration())),
        ),
    };
    let path = file.to_string_lossy();
    let detail = if distance > LAPSES_AFTER {
        format!("{path} {age}, so it has lapsed: it counts for an hour after it was touched")
    } else if after.and_then(modified) >= Some(touched) {
        format!("{path} {age}, so it was touched for an earlier step, and does not count for this one")
    } else {
        return Look::InForce(format!("{path} exists and {age}"));
    };
    let step = format!(
        "remove it; or, to bypass the gate again, touch {}",
        text::shell_word(&path)
    );
    Look::Lapsed(Check::Bypass.note("bypass file", detail).next_step(step))
}

//! Looks for the bypass file, on a thread of its own, so that neither a stuck request nor a dead mount is in the way.

use super::{Check, Finding, State};
use crate::text;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::sync::{oneshot, watch};

/// Without a limit, a file that was forgotten would turn the gate off for good.
const LAPSES_AFTER: Duration = Duration::from_secs(3600);

const PERIOD: Duration = Duration::from_millis(250);

/// How long the first reading waits for a look that hangs.
const FIRST_LOOK_LIMIT: Duration = Duration::from_secs(1);

pub struct Bypass {
    pub first_look: FirstLook,
    pub appearance: Appearance,
    /// The note for a file that had lapsed at the latest look.
    lapse: watch::Receiver<Option<Finding>>,
}

pub struct FirstLook(oneshot::Receiver<()>);

/// It is sent the file and its age, in words.
pub struct Appearance(oneshot::Receiver<String>);

impl Bypass {
    /// The file counts only if it is newer than `after`, where that exists.
    pub fn watch(file: Option<PathBuf>, after: Option<PathBuf>) -> Self {
        let ((looked, first_look), (appeared, appearance)) = (oneshot::channel(), oneshot::channel());
        let (lapsed, lapse) = watch::channel(None);
        if let Some(file) = file {
            let _ = std::thread::Builder::new().spawn(move || {
                let mut looked = Some(looked);
                loop {
                    match look(&file, after.as_deref()) {
                        Look::InForce(words) => {
                            lapsed.send_replace(None);
                            let _ = appeared.send(words);
                            return;
                        }
                        Look::Lapsed(note) => lapsed.send_replace(Some(note)),
                        Look::Absent => lapsed.send_replace(None),
                    };
                    drop(looked.take());
                    std::thread::sleep(PERIOD);
                }
            });
        }
        Self {
            first_look: FirstLook(first_look),
            appearance: Appearance(appearance),
            lapse,
        }
    }

    pub fn lapse(&self) -> Option<Finding> {
        self.lapse.borrow().clone()
    }
}

enum Look {
    Absent,
    InForce(String),
    Lapsed(Finding),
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
    Look::Lapsed(Finding::new(Check::Bypass, "bypass file", State::Note, detail).next_step(step))
}

impl FirstLook {
    /// Ends once the file has been looked for, so that one that is already there comes before any request.
    pub async fn wait(&mut self) {
        let _ = tokio::time::timeout(FIRST_LOOK_LIMIT, &mut self.0).await;
    }
}

impl Appearance {
    pub async fn wait(&mut self) -> String {
        match (&mut self.0).await {
            Ok(file) => file,
            Err(_) => std::future::pending().await,
        }
    }
}

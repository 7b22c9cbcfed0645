//! Looks for the bypass file, on a thread of its own, so that neither a stuck request nor a dead mount is in the way.

use crate::text;
use std::path::PathBuf;
use std::time::Duration;
use tokio::sync::oneshot;

const PERIOD: Duration = Duration::from_millis(250);

/// How long the first reading waits for a look that hangs.
const FIRST_LOOK_LIMIT: Duration = Duration::from_secs(1);

pub struct Bypass {
    pub first_look: FirstLook,
    pub appearance: Appearance,
}

pub struct FirstLook(oneshot::Receiver<()>);

/// It is sent the file and its age, in words.
pub struct Appearance(oneshot::Receiver<String>);

impl Bypass {
    pub fn watch(file: Option<PathBuf>) -> Self {
        let ((looked, first_look), (appeared, appearance)) = (oneshot::channel(), oneshot::channel());
        if let Some(file) = file {
            let _ = std::thread::Builder::new().spawn(move || {
                let mut looked = Some(looked);
                while !file.exists() {
                    drop(looked.take());
                    std::thread::sleep(PERIOD);
                }
                // A file that was forgotten turns the gate off for good, so its age is shown.
                let age = file
                    .metadata()
                    .ok()
                    .and_then(|file| file.modified().ok()?.elapsed().ok());
                let age = age
                    .map(|age| format!(" and is {} old", text::span(age)))
                    .unwrap_or_default();
                let _ = appeared.send(format!("{} exists{age}", file.display()));
            });
        }
        Self {
            first_look: FirstLook(first_look),
            appearance: Appearance(appearance),
        }
    }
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

//! A watch on the Node, which only wakes the loop early. Nothing that it says is evidence.

use super::api::{self, Api, REPLY_LIMIT};
use super::objects::collection;
use crate::snapshot::Node;
use http_body_util::BodyExt;
use kube::api::WatchParams;
use serde::Deserialize;
use std::time::Duration;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::Instant;

/// How long after a watch ends the next may begin, so that a refused one costs little.
const REST: Duration = Duration::from_secs(5);

/// A watch is replaced after this long, in case it died in silence.
const LIFETIME: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
struct Event {
    object: Versioned,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: crate::snapshot::Metadata,
}

pub struct Watch {
    /// The watched name, and the task, which lasts until the next watch may begin.
    running: Option<(String, JoinHandle<()>)>,
    /// The resourceVersion in the latest event.
    versions: watch::Sender<String>,
    unseen: watch::Receiver<String>,
}

impl Watch {
    pub fn new() -> Self {
        let (versions, unseen) = watch::channel(String::new());
        Self { running: None, versions, unseen }
    }

    pub fn keep_open(&mut self, api: &mut Api, name: &str) {
        let is_open = self.running.as_ref().is_some_and(|(watched, task)| watched == name && !task.is_finished());
        if is_open || api.room_for(1) > Instant::now() {
            return;
        }
        let Some(client) = api.link().map(|link| link.watch_client.clone()) else { return };
        api.count_request();
        let (watched, versions) = (name.to_owned(), self.versions.clone());
        let task = tokio::spawn(async move {
            if let Ok(rest) = tokio::time::timeout(LIFETIME, follow(client, &watched, &versions)).await {
                tokio::time::sleep(rest.unwrap_or_default().max(REST)).await;
            }
        });
        if let Some((_, old)) = self.running.replace((name.to_owned(), task)) {
            old.abort();
        }
    }

    /// Ends when the Node is said to differ from the version that was last read.
    pub async fn change_from(&mut self, version: &str) {
        while self.unseen.changed().await.is_ok() && *self.unseen.borrow() == version {}
    }
}

/// Follows the watch to its end, and returns any rest that the server asked for.
async fn follow(client: kube::Client, name: &str, versions: &watch::Sender<String>) -> Option<Duration> {
    let params = WatchParams::default().fields(&format!("metadata.name={name}")).disable_bookmarks();
    // Version 0 starts from the server's cache, so it is never too old or too new, and needs no list first.
    let request = collection::<Node>(None).watch(&params, "0").ok()?;
    let (head, mut body) = client.send(request.map(Into::into)).await.ok()?.into_parts();
    if !head.status.is_success() {
        return Some(api::retry_after(&head.headers));
    }
    let mut line = Vec::new();
    while line.len() <= REPLY_LIMIT {
        let data = body.frame().await?.ok()?.into_data().unwrap_or_default();
        for piece in data.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if line.ends_with(b"\n") {
                let event: Event = serde_json::from_slice(&std::mem::take(&mut line)).ok()?;
                versions.send_replace(event.object.metadata.resource_version);
            }
        }
    }
    None
}

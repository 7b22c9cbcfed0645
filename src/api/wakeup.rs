//! A watch on the Node, which only brings the next reading forward. Nothing that it says is evidence.

use super::object::Metadata;
use super::{Cluster, Operation, refusal};
use crate::connect::BadReply;
use futures_util::StreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::api::{WatchEvent, WatchParams};
use std::time::Duration;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

/// How long after a watch ends the next may begin, so that a refused one costs little.
const REST: Duration = Duration::from_secs(5);

/// A watch is replaced after this long, in case it died in silence.
const LIFETIME: Duration = Duration::from_secs(120);

#[derive(Clone, serde::Deserialize)]
struct WatchedNode {
    metadata: Metadata,
}

pub struct Wakeup {
    /// The watched name, and the task, which lasts until the next watch may begin.
    running: Option<(String, JoinHandle<()>)>,
    /// The resourceVersion in the latest event.
    versions: watch::Sender<String>,
    unseen: watch::Receiver<String>,
}

impl Default for Wakeup {
    fn default() -> Self {
        let (versions, unseen) = watch::channel(String::new());
        Self {
            running: None,
            versions,
            unseen,
        }
    }
}

impl Drop for Wakeup {
    fn drop(&mut self) {
        self.running.iter().for_each(|(_, task)| task.abort());
    }
}

impl Wakeup {
    /// Ends when the Node is said to differ from `version`. It may never end.
    pub async fn change(&mut self, cluster: &Cluster, name: &str, version: &str) {
        self.keep_open(cluster, name).await;
        while self.unseen.changed().await.is_ok() && *self.unseen.borrow() == version {}
    }

    async fn keep_open(&mut self, cluster: &Cluster, name: &str) {
        let is_open = self
            .running
            .as_ref()
            .is_some_and(|(watched, task)| watched == name && !task.is_finished());
        let Some(Ok(link)) = cluster.round.borrow().clone() else {
            return;
        };
        if is_open || !cluster.pace.retry_after().is_zero() {
            return;
        }
        cluster.pace.admit_read().await;
        let (client, watched, versions) = (link.watch_client.clone(), name.to_owned(), self.versions.clone());
        let task = tokio::spawn(async move {
            let Ok(ending) = timeout(LIFETIME, follow(client, &watched, &versions)).await else {
                return;
            };
            let asked_for = match ending.as_ref().err().and_then(refusal::bad_reply) {
                Some(BadReply::Refusal {
                    retry_after: Some(time),
                    ..
                }) => *time,
                _ => Duration::ZERO,
            };
            sleep(asked_for.max(REST)).await;
        });
        if let Some((_, old)) = self.running.replace((name.to_owned(), task)) {
            old.abort();
        }
    }
}

async fn follow(client: kube::Client, name: &str, versions: &watch::Sender<String>) -> kube::Result<()> {
    let params = WatchParams::default()
        .fields(&format!("metadata.name={name}"))
        .disable_bookmarks();
    // Version 0 starts from the server's cache, so it is never too old or too new, and needs no list first.
    let request = Operation::list::<Node>(None).requests().watch(&params, "0");
    let events = client.request_events::<WatchedNode>(request.map_err(kube::Error::BuildRequest)?);
    let mut events = std::pin::pin!(events.await?);
    while let Some(Ok(WatchEvent::Added(node) | WatchEvent::Modified(node) | WatchEvent::Deleted(node))) =
        events.next().await
    {
        versions.send_replace(node.metadata.resource_version);
    }
    Ok(())
}

//! `deregister`: waits until the kubelet is gone, deletes its Node, and waits until that is gone too.

mod kubelet_gone;
pub mod options;
mod removal;

use crate::api::Operation;
use crate::engine::{Blocked, Check, Command, Context, Outcome, Setup, Write};
use crate::fault::or_absent;
use k8s_openapi::api::core::v1::Node;
use kubelet_gone::{KubeletGone, KubeletSnapshot, node_absent};
use options::Deregister;
use std::time::Duration;

const DELETION: Write = Write::new(
    Check::Deregister,
    "deletion",
    "the API server took the deletion of its Node",
);

impl Command for &Deregister {
    fn setup(&self) -> Setup {
        Setup::new("deregister", "is not deregistered", &self.live).about(&self.this)
    }

    async fn steps(&self, cx: &Context) -> Result<String, Blocked> {
        let mut waiting = cx.wait_for(KubeletGone::new(self.proof), Duration::ZERO);
        loop {
            let Some(reading) = waiting.next().await? else { continue };
            if !matches!(&reading.snapshot, KubeletSnapshot::Found(node, _) if !node.is_being_deleted) {
                cx.journal.confirm(DELETION);
            }
            let node = match &reading.snapshot {
                _ if !reading.has_passed() => continue,
                KubeletSnapshot::NoNode(Some(_)) => {
                    return Ok("has no Node, but that name was guessed from the host name".into());
                }
                KubeletSnapshot::NoNode(None) => break,
                KubeletSnapshot::Foreign(_) => continue,
                KubeletSnapshot::Found(node, search) if self.dry_run => {
                    let proof = removal::kubelet_is_gone(search, node).detail;
                    return Ok(format!("would be deregistered (dry run): {proof}"));
                }
                KubeletSnapshot::Found(node, _) => node,
            };
            // The resourceVersion guards against a new machine that has taken this Node over since it was judged.
            let operation = Operation::to::<Node>("delete", None, &node.name);
            let request = cx.cluster.delete(operation, &node.uid, Some(&node.resource_version));
            match or_absent(cx.act(&reading, DELETION, "", request).await) {
                Ok(_) => {
                    cx.until(node_absent(cx, node)).await?;
                    break;
                }
                Err(fault) => waiting.retry(DELETION.failure(&fault), &fault),
            }
        }
        let was_deleted = cx.journal.outcome(DELETION) >= Some(Outcome::Unconfirmed);
        Ok(format!(
            "is deregistered: {}",
            if was_deleted {
                "its Node was deleted"
            } else {
                "it has no Node"
            }
        ))
    }
}

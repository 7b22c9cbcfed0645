//! Proof that the Node's status comes from a kubelet that is alive. Ready stays `True` for 50 s after one dies.

use super::history::LeaseHistories;
use super::lease;
use crate::api::Node;
use crate::engine::{Assessment, Check, Finding, Fingerprint, Key};
use crate::fault::Fault;
use crate::host::{Host, Kubelet};
use crate::text;
use std::time::SystemTime;

const FROM_ELSEWHERE: &str = "from another machine or a container, use --proof lease";

/// The signs of life that `--proof` asks for.
#[derive(Clone)]
pub enum SignsOfLife {
    Unasked,
    Lease(Result<LeaseHistories, Fault>),
    /// The Lease must not have lapsed. Where the heartbeat is not enough, it must be seen to renew.
    Local(Result<Host, Fault>, Result<LeaseHistories, Fault>),
}

impl SignsOfLife {
    /// When the kubelet on this machine was started, if that is known.
    pub fn started(&self) -> Option<SystemTime> {
        let Self::Local(Ok(host), _) = self else { return None };
        Some(host.running_kubelet()?.process.as_ref()?.started)
    }
}

pub fn judge(life: &SignsOfLife, node: &Node, now: SystemTime, out: &mut Assessment) {
    match life {
        SignsOfLife::Unasked => {}
        SignsOfLife::Lease(histories) => out.add(by_lease(histories, node)),
        SignsOfLife::Local(Err(fault), _) => out.add(
            Check::Proof
                .unseen("kubelet", fault)
                .next_step("where /proc cannot be read, use --proof lease"),
        ),
        SignsOfLife::Local(Ok(host), histories) => {
            out.add(locally(host, histories, node, now));
            out.fingerprints.extend(
                host.running_kubelet()
                    .map(|kubelet| Fingerprint::new(Key::Kubelet, kubelet.socket)),
            );
        }
    }
}

fn by_lease(histories: &Result<LeaseHistories, Fault>, node: &Node) -> Finding {
    match histories
        .as_ref()
        .map(|histories| lease::judge(Check::Proof, "Lease", histories.get(&node.name)))
    {
        Err(fault) => Check::Proof.unseen("Lease", fault),
        Ok(finding) if finding.blocks() => finding.next_step(
            "check that the kubelet runs and reaches the API server; a live one takes up to 21s to renew twice",
        ),
        Ok(finding) => finding,
    }
}

/// A kubelet that is deadlocked, or cut off from the API server, keeps its port.
fn lapse(histories: &Result<LeaseHistories, Fault>, node: &Node) -> Option<Finding> {
    let step = "the kubelet holds its port; read its log for why it does not reach the API server, or restart it";
    match histories {
        Ok(histories) => Some(lease::lapse(Check::Proof, histories.get(&node.name))?.next_step(step)),
        Err(fault) => Some(Check::Proof.unseen("Lease", fault)),
    }
}

fn locally(host: &Host, histories: &Result<LeaseHistories, Fault>, node: &Node, now: SystemTime) -> Finding {
    let failure = |subject: &str, detail: String| Check::Proof.fail(subject, detail);
    let needs_renewals = |why: &str| {
        let lease = by_lease(histories, node);
        Finding {
            detail: text::clean(&format!("{}; it is needed because {why}", lease.detail)),
            ..lease
        }
    };
    match &host.kubelet {
        _ if !node.has_boot_id(&host.boot_id) => {
            let there = if node.boot_id.is_empty() {
                "none".into()
            } else {
                text::quote(&node.boot_id)
            };
            let meaning = "the status is from another machine or an earlier boot";
            failure(
                "bootID",
                format!("the Node has {there}, this machine has {}: {meaning}", host.boot_id),
            )
            .brief("the Node's bootID is not this machine's")
            .next_step(format!(
                "check the node's name and that the kubelet has started; {FROM_ELSEWHERE}"
            ))
        }
        Err(fault) => needs_renewals(&format!("the gate {}", fault.cause)),
        Ok(None) => failure(
            "kubelet",
            format!(
                "nothing listens on its port, {}, so the Node's status is stale",
                node.kubelet_port
            ),
        )
        .brief("no kubelet runs here")
        .next_step(format!(
            "start the kubelet, or read its log for why it ended; {FROM_ELSEWHERE}"
        )),
        Ok(Some(Kubelet {
            process: Some(process), ..
        })) if process.is_stopped => failure(
            "kubelet",
            format!("process {} is suspended, so the Node's status is stale", process.pid),
        )
        .brief("the kubelet is suspended"),
        Ok(Some(
            kubelet @ Kubelet {
                process: Some(process), ..
            },
        )) if kubelet.has_reported(node, now) => {
            let detail = format!("process {} runs here and has reported", process.pid);
            lapse(histories, node).unwrap_or_else(|| Check::Proof.pass("kubelet", detail))
        }
        Ok(Some(Kubelet { process: Some(_), .. })) => {
            needs_renewals("Ready's heartbeat does not date from the kubelet that runs now")
        }
        Ok(Some(_)) => needs_renewals("the kubelet's process cannot be seen without root"),
    }
}

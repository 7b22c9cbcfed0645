//! Proof that the Node's status comes from a kubelet that is alive. Ready stays `True` for 50 s after one dies.

use super::lease;
use crate::finding::{Assessment, Finding, Mark, State};
use crate::policy::{Policy, Proof};
use crate::snapshot::{Kubelet, Node, Snapshot};
use crate::text;

/// A restarted kubelet renews once just before it reports that it is not Ready.
const RENEWALS: u32 = 2;

const FROM_ELSEWHERE: &str = "from another machine or a container, use --proof lease";

pub fn check(policy: &Policy, snapshot: &Snapshot, out: &mut Assessment) {
    let Some(node) = snapshot.seen_node() else { return };
    match policy.proof {
        Proof::None => {}
        Proof::Lease => out.add(by_lease(snapshot, node)),
        Proof::Local => {
            out.add(locally(snapshot, node));
            out.marks.extend(snapshot.seen_kubelet().map(|kubelet| Mark::new("the kubelet restarted", kubelet.socket)));
        }
    }
}

fn by_lease(snapshot: &Snapshot, node: &Node) -> Finding {
    let finding = match &snapshot.node_leases {
        Ok(pulses) => lease::judge("proof", "Lease", pulses.get(&node.name), RENEWALS),
        Err(fault) => return Finding::unseen("proof", "Lease", fault),
    };
    if finding.blocks() {
        return finding.next_step(
            "check that the kubelet runs and reaches the API server; a live one takes up to 21s to renew twice",
        );
    }
    finding
}

fn locally(snapshot: &Snapshot, node: &Node) -> Finding {
    let failure = |subject: &str, detail: String| Finding::new("proof", subject, State::Fail, detail);
    match (&snapshot.boot_id, &snapshot.kubelet) {
        (Err(fault), _) | (_, Err(fault)) => {
            Finding::unseen("proof", "kubelet", fault).next_step("where /proc cannot be read, use --proof lease")
        }
        (Ok(here), _) if !snapshot.is_this_machine(node) => {
            let there = if node.boot_id.is_empty() { "none".into() } else { text::quote(&node.boot_id) };
            let meaning = "the status is from another machine or an earlier boot";
            failure("bootID", format!("the Node has {there}, this machine has {here}: {meaning}"))
                .brief("the Node's bootID is not this machine's")
                .next_step(format!("check the node's name and that the kubelet has started; {FROM_ELSEWHERE}"))
        }
        (_, Ok(None)) => failure(
            "kubelet",
            format!("nothing listens on its port, {}, so the Node's status is stale", node.kubelet_port),
        )
        .brief("no kubelet runs here")
        .next_step(format!("start the kubelet, or read its log for why it ended; {FROM_ELSEWHERE}")),
        (_, Ok(Some(Kubelet { process: Some(process), .. }))) if process.is_stopped => {
            failure("kubelet", format!("process {} is suspended, so the Node's status is stale", process.pid))
                .brief("the kubelet is suspended")
        }
        (_, Ok(Some(Kubelet { process: Some(process), .. }))) if snapshot.kubelet_has_reported() => {
            Finding::new("proof", "kubelet", State::Pass, format!("process {} runs here and has reported", process.pid))
        }
        (_, Ok(Some(kubelet))) => {
            let lease = by_lease(snapshot, node);
            let why = match kubelet.process {
                Some(_) => "Ready's heartbeat does not date from the kubelet that runs now",
                None => "the kubelet's process cannot be seen without root",
            };
            Finding { detail: format!("{}; it is needed because {why}", lease.detail), ..lease }
        }
    }
}

//! `deregister`: the Node may be deleted, or is gone.

use crate::finding::{Assessment, Finding, State};
use crate::policy::{Policy, Proof};
use crate::snapshot::{Node, Snapshot};
use crate::text;

const CHECK: &str = "deregister";

pub fn check(policy: &Policy, snapshot: &Snapshot, out: &mut Assessment) {
    let finding = |state: State, detail: &str| Finding::new(CHECK, "Node", state, detail);
    out.add(match (&snapshot.node, &snapshot.deletion) {
        (Err(fault), _) => Finding::unseen("api", "Node", fault),
        (Ok(None), Ok(Some(()))) => Finding::new(CHECK, "deletion", State::Pass, "its Node was deleted"),
        (Ok(None), _) => finding(State::Pass, "it has no Node"),
        (Ok(Some(node)), _) if node.is_etcd || node.is_control_plane => {
            finding(State::Fail, "it is a control-plane or etcd node, which is never deleted")
                .next_step("deleting such a Node can remove its etcd member; use your distribution's own procedure")
        }
        (Ok(Some(node)), _) if snapshot.first_uid.as_ref() != Some(&node.uid) => {
            finding(State::Fail, "its Node was re-created meanwhile, and the new one is left alone")
        }
        (Ok(Some(node)), _) if node.is_being_deleted => finding(
            State::Fail,
            "its Node is marked for deletion, but finalizers keep it",
        )
        .next_step(format!("kubectl get node {} -o jsonpath='{{.metadata.finalizers}}'", text::shell_word(&node.name))),
        (Ok(Some(_)), Err(fault)) => Finding::unseen(CHECK, "deletion", fault),
        (Ok(Some(_)), Ok(Some(()))) => finding(State::Fail, "its Node is still there after the deletion"),
        (Ok(Some(node)), Ok(None)) if policy.proof == Proof::Local && snapshot.is_on_the_node() => {
            gone_from_here(snapshot, node)
        }
        (Ok(Some(node)), Ok(None)) => lease_has_run_out(snapshot, node),
    });
}

fn gone_from_here(snapshot: &Snapshot, node: &Node) -> Finding {
    match &snapshot.kubelet {
        Err(fault) => Finding::unseen("proof", "kubelet", fault),
        Ok(None) => Finding::new("proof", "kubelet", State::Pass, "no kubelet runs here"),
        Ok(Some(_)) => Finding::new(
            "proof",
            "kubelet",
            State::Fail,
            format!("a kubelet still runs here, on port {}", node.kubelet_port),
        )
        .next_step("stop the kubelet first: its Node would not come back until it restarts"),
    }
}

fn lease_has_run_out(snapshot: &Snapshot, node: &Node) -> Finding {
    let pulse = match &snapshot.node_leases {
        Ok(pulses) => pulses.get(&node.name),
        Err(fault) => return Finding::unseen("proof", "Lease", fault),
    };
    let Some(pulse) = pulse else {
        return Finding::new("proof", "Lease", State::Fail, "its Lease has not been seen yet");
    };
    let (unchanged, duration) = (text::span(pulse.unchanged_for), text::span(pulse.duration));
    if pulse.unchanged_for >= pulse.duration {
        return Finding::new("proof", "Lease", State::Pass, format!("its Lease stayed unchanged for {unchanged}"));
    }
    Finding::new(
        "proof",
        "Lease",
        State::Fail,
        format!("unchanged for only {unchanged} of the {duration} that it lasts"),
    )
    .brief(if pulse.renewals > 0 { "its kubelet was seen to renew the Lease" } else { "its Lease has not run out" })
    .next_step(format!("stop the kubelet, and allow a --timeout well above {duration}"))
}

//! Whether a Node may be deleted.

use crate::api::Node;
use crate::engine::{Check, Finding};
use crate::fault::Fault;
use crate::host::Kubelet;
use crate::liveness::history::{LeaseHistories, LeaseHistory, Liveness};
use crate::text;

/// Where the kubelet was looked for.
pub enum Search {
    /// The Lease tells a kubelet that is gone from one that is between two restarts.
    Here(Option<Kubelet>, Result<LeaseHistories, Fault>),
    ByLease(Result<LeaseHistories, Fault>),
}

/// Why the Node is to be left alone, whatever its kubelet does. `first_uid` is the one that it had when first seen.
pub fn objection(node: &Node, first_uid: &str) -> Option<Finding> {
    let failure = |detail: &str| Check::Deregister.fail("Node", detail);
    if node.is_etcd() || node.is_control_plane() {
        let step = "deleting such a Node can remove its etcd member; use your distribution's own procedure";
        Some(failure("it is a control-plane or etcd node, which is never deleted").next_step(step))
    } else if node.uid != first_uid {
        Some(failure(
            "its Node was re-created meanwhile, and the new one is left alone",
        ))
    } else if node.is_being_deleted {
        let step = format!(
            "kubectl get node {} -o jsonpath='{{.metadata.finalizers}}'",
            text::shell_word(&node.name)
        );
        Some(failure("its Node is marked for deletion, but finalizers keep it").next_step(step))
    } else {
        None
    }
}

pub fn kubelet_is_gone(search: &Search, node: &Node) -> Finding {
    let (subject, histories, judge): (_, _, fn(&LeaseHistory) -> Finding) = match search {
        Search::Here(Some(_), _) => {
            let detail = format!("a kubelet still runs here, on port {}", node.kubelet_port);
            let step = "stop the kubelet first: its Node would not come back until it restarts";
            return Check::Proof.fail("kubelet", detail).next_step(step);
        }
        Search::Here(None, histories) => ("kubelet", histories, lease_has_lapsed),
        Search::ByLease(histories) => ("Lease", histories, lease_has_run_out),
    };
    match histories.as_ref().map(|histories| histories.get(&node.name)) {
        Err(fault) => Check::Proof.unseen("Lease", fault),
        Ok(None) => Check::Proof.fail(subject, "its Lease has not been seen yet"),
        Ok(Some(history)) => judge(history),
    }
}

/// Where there is no Lease, or it has no age, it has to stay as it is for that long while we watch.
fn lease_has_lapsed(history: &LeaseHistory) -> Finding {
    let (silence, limit) = (text::span(history.silence()), text::span(history.lapses_after()));
    if history.liveness() == Liveness::Lapsed {
        let detail = format!("no kubelet runs here, and none has renewed its Lease for {silence}");
        return Check::Proof.pass("kubelet", detail);
    }
    let detail =
        format!("none runs here, but it may be between two restarts: its Lease has been still for only {silence}");
    let step = format!("stop the kubelet's service, and allow a --timeout well above {limit}");
    let finding = Check::Proof.fail("kubelet", detail);
    finding.brief("its Lease has not lapsed").next_step(step)
}

fn lease_has_run_out(history: &LeaseHistory) -> Finding {
    let (unchanged, duration) = (text::span(history.unchanged_for), text::span(history.duration));
    if history.unchanged_for >= history.duration {
        return Check::Proof.pass("Lease", format!("its Lease stayed unchanged for {unchanged}"));
    }
    let detail = format!("unchanged for only {unchanged} of the {duration} that it lasts");
    let brief = match history.renewals {
        0 => "its Lease has not run out",
        _ => "its kubelet was seen to renew the Lease",
    };
    let step = format!("stop the kubelet, and allow a --timeout well above {duration}");
    Check::Proof.fail("Lease", detail).brief(brief).next_step(step)
}

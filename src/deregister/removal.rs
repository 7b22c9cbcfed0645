//! Whether a Node may be deleted.

use crate::api::Node;
use crate::engine::{Check, Finding, State};
use crate::fault::Fault;
use crate::host::Kubelet;
use crate::liveness::history::{LeaseHistories, Liveness};
use crate::text;

/// Where the kubelet was looked for.
pub enum Search {
    /// The Lease tells a kubelet that is gone from one that is between two restarts.
    Here(Option<Kubelet>, Result<LeaseHistories, Fault>),
    ByLease(Result<LeaseHistories, Fault>),
}

/// Why the Node is to be left alone, whatever its kubelet does. `first_uid` is the one that it had when first seen.
pub fn objection(node: &Node, first_uid: &str) -> Option<Finding> {
    let failure = |detail: &str| Finding::new(Check::Deregister, "Node", State::Fail, detail);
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
    let finding = |state: State, detail: &str| Finding::new(Check::Proof, "kubelet", state, detail);
    match search {
        Search::Here(None, Ok(histories)) => lease_has_lapsed(histories, node),
        Search::Here(Some(_), _) => finding(
            State::Fail,
            &format!("a kubelet still runs here, on port {}", node.kubelet_port),
        )
        .next_step("stop the kubelet first: its Node would not come back until it restarts"),
        Search::Here(_, Err(fault)) | Search::ByLease(Err(fault)) => Finding::unseen(Check::Proof, "Lease", fault),
        Search::ByLease(Ok(histories)) => lease_has_run_out(histories, node),
    }
}

/// Where there is no Lease, or it has no age, it has to stay as it is for that long while we watch.
fn lease_has_lapsed(histories: &LeaseHistories, node: &Node) -> Finding {
    let finding = |state: State, detail: &str| Finding::new(Check::Proof, "kubelet", state, detail);
    let Some(history) = histories.get(&node.name) else {
        return finding(State::Fail, "its Lease has not been seen yet");
    };
    let (silence, limit) = (text::span(history.silence()), text::span(history.lapses_after()));
    if history.liveness() == Liveness::Lapsed {
        return finding(
            State::Pass,
            &format!("no kubelet runs here, and none has renewed its Lease for {silence}"),
        );
    }
    let detail =
        format!("none runs here, but it may be between two restarts: its Lease has been still for only {silence}");
    finding(State::Fail, &detail)
        .brief("its Lease has not lapsed")
        .next_step(format!(
            "stop the kubelet's service, and allow a --timeout well above {limit}"
        ))
}

fn lease_has_run_out(histories: &LeaseHistories, node: &Node) -> Finding {
    let finding = |state: State, detail: &str| Finding::new(Check::Proof, "Lease", state, detail);
    let Some(history) = histories.get(&node.name) else {
        return finding(State::Fail, "its Lease has not been seen yet");
    };
    let (unchanged, duration) = (text::span(history.unchanged_for), text::span(history.duration));
    if history.unchanged_for >= history.duration {
        return finding(State::Pass, &format!("its Lease stayed unchanged for {unchanged}"));
    }
    finding(
        State::Fail,
        &format!("unchanged for only {unchanged} of the {duration} that it lasts"),
    )
    .brief(if history.renewals > 0 {
        "its kubelet was seen to renew the Lease"
    } else {
        "its Lease has not run out"
    })
    .next_step(format!("stop the kubelet, and allow a --timeout well above {duration}"))
}

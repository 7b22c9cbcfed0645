//! What it means that no Node has this node's name, or that its Node is going.

use crate::api::{Node, NodeName, Origin};
use crate::engine::{Check, Finding};
use crate::fault::Fault;
use crate::text;

/// The name that this machine goes by in the cluster, if that is known.
pub type NodeOfThisMachine = Result<Option<String>, Fault>;

const NOTHING_TO_STOP: &str = "not registered, so stopping it changes nothing";

/// For a command that needs the Node.
pub fn awaited(name: &NodeName) -> Finding {
    Check::Registration.fail("Node", "not registered").next_step(format!(
        "read the kubelet's log, and look for a pending CSR (kubectl get csr); \
         the name came from {}, so set --node if the kubelet uses another",
        name.origin
    ))
}

/// A deletion cannot be taken back, and a kubelet that runs does not register again.
pub fn being_deleted(node: &Node) -> Finding {
    let step = format!(
        "see what keeps it with kubectl get node {} -o jsonpath='{{.metadata.finalizers}}'; \
         once it is gone, restart the kubelet",
        text::shell_word(&node.name)
    );
    Check::Registration
        .fail("Node", "its Node is being deleted")
        .next_step(step)
}

/// For a command that has nothing to do without the Node, unless the name is wrong.
pub fn absent(name: &NodeName, found_name: &NodeOfThisMachine) -> Finding {
    match found_name {
        Ok(Some(found)) if *found == name.name => Check::Registration.note("Node", NOTHING_TO_STOP),
        Ok(Some(other)) => {
            let other = text::shell_word(other);
            let detail = format!("the name is wrong: no Node has it, and this machine is {other}");
            let step = format!("look the name up with kubectl get nodes; for this machine, use --node {other}");
            Check::Registration.fail("Node", detail).next_step(step)
        }
        // A typed name fails whatever the list of Nodes would have shown.
        Err(fault) if !(fault.is_denial() && name.is_typed()) => Check::Registration.unseen("Node", fault),
        _ if name.is_typed() => {
            let detail = format!("no Node has this name, which came from {}", name.origin);
            let step = "look the name up with kubectl get nodes";
            Check::Registration.fail("Node", detail).next_step(step)
        }
        _ if name.origin == Origin::HostName => Check::Registration
            .note(
                "Node",
                "not registered, but its name was only guessed from the host name",
            )
            .next_step("if the kubelet uses another name, give --node"),
        _ => Check::Registration.note("Node", NOTHING_TO_STOP),
    }
}

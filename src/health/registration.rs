//! What it means that no Node has this node's name.

use crate::api::{NodeName, Origin};
use crate::engine::{Check, Finding, State};
use crate::fault::Fault;
use crate::text;

/// The name of the Node that has this machine's bootID, if one has.
pub type NodeOfThisMachine = Result<Option<String>, Fault>;

/// For a command that needs the Node.
pub fn awaited(name: &NodeName) -> Finding {
    Finding::new(Check::Registration, "Node", State::Fail, "not registered").next_step(format!(
        "read the kubelet's log, and look for a pending CSR (kubectl get csr); \
         the name came from {}, so set --node if the kubelet uses another",
        name.origin
    ))
}

/// For a command that has nothing to do without the Node, unless the name is wrong.
pub fn absent(name: &NodeName, found_name: &NodeOfThisMachine) -> Finding {
    let finding = |state: State, detail: &str| Finding::new(Check::Registration, "Node", state, detail);
    match found_name {
        Ok(Some(other)) => {
            let other = text::shell_word(other);
            finding(
                State::Fail,
                &format!("the name is wrong: no Node has it, and {other} has this machine's bootID"),
            )
            .next_step(format!("use --node {other}"))
        }
        Err(fault) if !fault.is_denial() => Finding::unseen(Check::Registration, "Node", fault),
        _ if name.origin == Origin::HostName => finding(
            State::Note,
            "not registered, but its name was only guessed from the host name",
        )
        .next_step("if the kubelet uses another name, give --node"),
        _ => finding(State::Note, "not registered, so stopping it changes nothing"),
    }
}

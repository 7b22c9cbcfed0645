//! The command that parks a node, in the words of the host that runs the gate.

use crate::text;

/// It ends with the command, so that this can be pasted. Nothing can be run on a node whose kubelet is silent.
pub fn park_advice(node: &str, is_halted: bool, is_silent: bool) -> String {
    let name = text::shell_word(node);
    let purpose = if is_halted {
        "to let a fix or a rollback through"
    } else {
        "if it stays down and the others should go on"
    };
    let variable = if is_silent {
        "NODE_GATE_REMOTE_PARK_COMMAND"
    } else {
        "NODE_GATE_PARK_COMMAND"
    };
    match std::env::var(variable).ok().filter(|it| !it.trim().is_empty()) {
        Some(template) => format!("{purpose}, park it: {}", template.replace("{node}", &name)),
        None if is_silent => format!("{purpose}, park it with an admin's kubeconfig: node-gate park --node {name}"),
        None => format!("{purpose}, park it by running this on {name}: node-gate park"),
    }
}

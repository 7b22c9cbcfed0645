//! The command that parks a node, in the words of the host that runs the gate.

use crate::text;

/// A host's own commands. In each, `{node}` stands for the node that is to be parked.
#[derive(Clone, Debug, Default)]
pub struct ParkCommands {
    on_the_node: Option<String>,
    from_elsewhere: Option<String>,
}

impl ParkCommands {
    pub fn from_environment() -> Self {
        let variable = |name: &str| std::env::var(name).ok().filter(|command| !command.trim().is_empty());
        Self {
            on_the_node: variable("NODE_GATE_PARK_COMMAND"),
            from_elsewhere: variable("NODE_GATE_REMOTE_PARK_COMMAND"),
        }
    }

    /// It ends with the command, so that this can be pasted. Nothing can be run on a node whose kubelet is silent.
    pub fn advice(&self, node: &str, is_halted: bool, is_silent: bool) -> String {
        let name = text::shell_word(node);
        let purpose = if is_halted {
            "to let a fix or a rollback through"
        } else {
            "if it stays down and the others should go on"
        };
        let template = if is_silent {
            &self.from_elsewhere
        } else {
            &self.on_the_node
        };
        match template {
            Some(template) => format!("{purpose}, park it: {}", template.replace("{node}", &name)),
            None if is_silent => format!("{purpose}, park it with an admin's kubeconfig: node-gate park --node {name}"),
            None => format!("{purpose}, park it by running this on {name}: node-gate park"),
        }
    }
}

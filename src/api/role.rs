//! The shipped roles, and the command that mends a denial.

use super::operation::{NODE_LEASES, Operation};

pub const PREPARE: &str = "node-gate manifests | kubectl apply -f -";
pub const PREPARE_FOR_DRAINS: &str = "node-gate manifests --drain | kubectl apply -f -";

/// The file that has all that a command needs, by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Role(&'static str);

impl Role {
    /// For `--peers-kubeconfig`.
    pub const PEERS: Self = Self("can-stop");

    const UPDATE: Self = Self("update");

    pub fn of_command(command: &'static str) -> Self {
        match command {
            "wait" | "can-stop" | "cluster" | "deregister" => Self(command),
            "status" => Self("cluster"),
            _ => Self::UPDATE,
        }
    }

    fn apply(self) -> String {
        format!("node-gate manifests --role {} | kubectl apply -f -", self.0)
    }

    pub(super) fn remedy(self, user: Option<&str>, operation: Operation<'_>) -> String {
        let (permission, apply) = (operation.permission(), self.apply());
        let account = format!("node-gate-{}", self.0);
        if user.and_then(|user| user.strip_prefix("system:serviceaccount:kube-system:")) == Some(&account) {
            format!("its role lacks the permission to {permission}, so apply this release's: {apply}")
        } else {
            format!(
                "for the permission to {permission}, use the service account {account} or bind its roles to this user: {apply}"
            )
        }
    }

    pub(super) fn remedy_for_kubelet(self, node: &str, operation: Operation<'_>) -> String {
        let Operation {
            verb, resource, name, ..
        } = operation;
        let command = match (verb, resource, operation.namespace) {
            (_, "nodes", _) if !name.is_empty() && name != node => {
                return format!("this is the credential of node {node}, which reaches only its own Node; check --node");
            }
            ("get" | "list", "nodes", _) | ("list", "pods", Some("kube-system")) => PREPARE,
            ("get" | "list", "leases", Some(NODE_LEASES)) => PREPARE,
            ("list", "pods", _) | ("get", "*/scale" | "poddisruptionbudgets", _) => PREPARE_FOR_DRAINS,
            _ => return self.remedy(None, operation),
        };
        format!("to let kubelets {}: {command}", operation.permission())
    }
}

//! The roles in templates/rbac, and the `kubectl apply` that mends a denial.

use super::operation::{NODE_LEASES, Operation};

/// The file that has all that a command needs, by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Role(&'static str);

impl Role {
    /// For `--peers-kubeconfig`.
    pub const PEERS: Self = Self("can-stop");

    const NODES: Self = Self("nodes");
    const UPDATE: Self = Self("update");

    pub fn of_command(command: &'static str) -> Self {
        match command {
            "wait" | "can-stop" | "cluster" | "deregister" => Self(command),
            "status" => Self("cluster"),
            _ => Self::UPDATE,
        }
    }

    fn apply(self) -> String {
        format!("kubectl apply -f templates/rbac/{}.yaml", self.0)
    }

    pub(super) fn remedy(self, user: Option<&str>, operation: Operation<'_>) -> String {
        let (permission, apply) = (operation.permission(), self.apply());
        let account = format!("node-gate-{}", self.0);
        if user.and_then(|user| user.strip_prefix("system:serviceaccount:kube-system:")) == Some(&account) {
            format!("its role lacks the permission to {permission}, so apply this release's: {apply}")
        } else {
            format!(
                "for the permission to {permission}: {apply}, and use the service account {account} or bind its roles to this user"
            )
        }
    }

    pub(super) fn remedy_for_kubelet(self, node: &str, operation: Operation<'_>) -> String {
        let Operation {
            verb, resource, name, ..
        } = operation;
        let is_for_nodes_role = match (verb, resource) {
            (_, "nodes") if !name.is_empty() && name != node => {
                return format!("this is the credential of node {node}, which reaches only its own Node; check --node");
            }
            ("get" | "list", "nodes") | ("list", "pods") => true,
            ("get" | "list", "leases") => operation.namespace == Some(NODE_LEASES),
            _ => verb == "get" && resource.ends_with("scale"),
        };
        if !is_for_nodes_role {
            return self.remedy(None, operation);
        }
        let step = format!("to let kubelets {}: {}", operation.permission(), Self::NODES.apply());
        if self == Self::UPDATE {
            format!("{step}; or give --peers-kubeconfig a credential with the role in can-stop.yaml")
        } else {
            step
        }
    }
}

//! The credential with which the nodes of a [`Rig`] read each other.

use super::pods::Rig;
use super::{shell, write};
use serde_json::json;

/// Where the shipped units and the docs expect it. The sandbox shares this folder with its nodes.
pub const PEERS_KUBECONFIG: &str = "/etc/node-gate/peers.kubeconfig";

impl Rig {
    /// With just the shipped read-only role of `can-stop`.
    pub fn install_peers_kubeconfig(&self) {
        self.role_config("can-stop");
        let token = self.kubectl("create token -n kube-system node-gate-can-stop");
        let cluster = json!({"server": format!("https://192.0.2.10:{}", self.port),
            "certificate-authority-data": shell(&self.dir, "base64 --wrap 0 ca.crt")});
        write(
            PEERS_KUBECONFIG,
            self.config_text(cluster, json!({"token": token.trim()})),
        );
    }
}

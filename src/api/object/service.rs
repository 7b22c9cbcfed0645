//! A Service.

use super::{Labels, Metadata, Pod, Slim, Unused, api_structs};
use std::net::{IpAddr, SocketAddr};

#[derive(Clone, Debug)]
pub struct Service {
    pub namespace: String,
    pub name: String,
    pub has_dns_label: bool,
    spec: Spec,
}

impl Service {
    /// Its cluster IP and its first port of this protocol. A headless Service has none.
    pub fn address(&self, protocol: &str) -> Option<SocketAddr> {
        let port = self.spec.ports.iter().find(|port| port.protocol == protocol)?;
        Some(SocketAddr::new(self.spec.cluster_ip.parse::<IpAddr>().ok()?, port.port))
    }

    /// Its cluster IP and UDP port 53. With the label of DNS, any UDP port will do.
    pub fn dns_address(&self) -> Option<SocketAddr> {
        let first = self.address("UDP")?;
        if self.spec.ports.iter().any(|it| it.protocol == "UDP" && it.port == 53) {
            return Some(SocketAddr::new(first.ip(), 53));
        }
        self.has_dns_label.then_some(first)
    }

    /// `namespace/name`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub fn has_port(&self, port: u16) -> bool {
        self.spec.ports.iter().any(|it| it.port == port)
    }

    pub fn selector(&self) -> &Labels {
        &self.spec.selector
    }

    pub fn selects(&self, pod: &Pod) -> bool {
        let selector = &self.spec.selector;
        pod.namespace == self.namespace
            && !selector.is_empty()
            && selector.iter().all(|(key, value)| pod.has_label(key, value))
    }
}

api_structs!(
    pub struct Spec {
        #[serde(rename = "clusterIP")]
        cluster_ip: String,
        ports: Vec<Port>,
        selector: Labels,
    }

    struct Port {
        protocol: String,
        port: u16,
    }
);

impl Slim for Service {
    type Spec = Spec;
    type Status = Unused;

    fn new(metadata: Metadata, spec: Spec, _: Unused) -> Self {
        let app = metadata.labels.get("k8s-app");
        Self {
            has_dns_label: app.is_some_and(|app| app == "kube-dns" || app == "coredns"),
            namespace: metadata.namespace,
            name: metadata.name,
            spec,
        }
    }
}

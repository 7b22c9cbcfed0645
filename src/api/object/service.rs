//! A Service that the probes go to.

use super::{Slim, Unused, bounded};
use kube::api::ObjectMeta;
use serde::Deserialize;
use std::net::{IpAddr, SocketAddr};

#[derive(Clone, Debug)]
pub struct Service {
    pub name: String,
    spec: Spec,
}

impl Service {
    /// Its cluster IP and its first port of this protocol. A headless Service has none.
    pub fn address(&self, protocol: &str) -> Option<SocketAddr> {
        let port = self.spec.ports.iter().find(|port| port.protocol == protocol)?;
        Some(SocketAddr::new(self.spec.cluster_ip.parse::<IpAddr>().ok()?, port.port))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    #[serde(rename = "clusterIP", deserialize_with = "bounded::text")]
    cluster_ip: String,
    #[serde(deserialize_with = "bounded::list")]
    ports: Vec<Port>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Port {
    #[serde(deserialize_with = "bounded::text")]
    protocol: String,
    port: u16,
}

impl Slim for Service {
    type Inherits = k8s_openapi::api::core::v1::Service;
    type Spec = Spec;
    type Status = Unused;

    fn new(metadata: ObjectMeta, spec: Spec, _: Unused) -> Self {
        Self {
            name: metadata.name.unwrap_or_default(),
            spec,
        }
    }
}

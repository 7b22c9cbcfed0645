//! Finds the cluster's DNS Service, and the pods behind it.

use super::{Cluster, Service};
use crate::fault::Seen;
use k8s_openapi::api::core::v1::Endpoints;
use kube::api::ListParams;
use std::net::SocketAddr;

/// Where to look, in order, by namespace and label selector. Most clusters need only the first.
const PLACES: [(Option<&str>, &str); 3] = [
    (Some("kube-system"), ""),
    (Some("openshift-dns"), ""),
    (None, "k8s-app in (kube-dns,coredns)"),
];

const USUAL_NAMES: [&str; 3] = ["kube-dns", "coredns", "dns-default"];

#[derive(Clone, Debug)]
pub struct DnsService {
    pub service: Service,
    pub address: SocketAddr,
}

/// A ready endpoint of the DNS Service.
#[derive(Clone, Debug)]
pub struct DnsEndpoint {
    /// `None` if it takes no UDP.
    pub address: Option<SocketAddr>,
    /// `None` for a server that is not a pod.
    pub node: Option<String>,
}

impl Cluster {
    pub async fn dns_service(&self) -> Seen<DnsService> {
        for (namespace, labels) in PLACES {
            let params = ListParams::default().labels(labels);
            let services = self.services(namespace, params, &|_| true).await?;
            let serving = services.into_iter().filter_map(|service| {
                let address = service.dns_address()?;
                Some(DnsService { service, address })
            });
            // NodeLocal DNSCache adds another Service with the same label.
            let best = serving.max_by_key(|DnsService { service, .. }| {
                (USUAL_NAMES.contains(&&*service.name), service.has_dns_label)
            });
            if best.is_some() {
                return Ok(best);
            }
        }
        Ok(None)
    }

    /// From Endpoints, since a kubelet may not read EndpointSlices. An admin can turn those off, and then it is `None`.
    pub async fn dns_endpoints(&self, Service { namespace, name, .. }: &Service) -> Seen<Vec<DnsEndpoint>> {
        let found = self.get_whole::<Endpoints>(Some(namespace), name);
        let Some(endpoints) = found.await? else { return Ok(None) };
        let mut ready = Vec::new();
        for subset in endpoints.subsets.into_iter().flatten() {
            let mut ports = subset.ports.iter().flatten();
            let udp = ports.find(|port| port.protocol.as_deref() == Some("UDP"));
            let port = udp.and_then(|udp| u16::try_from(udp.port).ok());
            for endpoint in subset.addresses.into_iter().flatten() {
                ready.push(DnsEndpoint {
                    address: endpoint
                        .ip
                        .parse()
                        .ok()
                        .zip(port)
                        .map(|(ip, port)| SocketAddr::new(ip, port)),
                    node: endpoint.node_name,
                });
            }
        }
        Ok(Some(ready))
    }
}

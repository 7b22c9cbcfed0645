//! Finds the two Services, and probes them.

use crate::engine::Context;
use crate::fault::Fault;
use crate::host::probe;
use kube::api::ListParams;
use std::net::SocketAddr;

const DNS_NAMESPACE: &str = "kube-system";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Probe {
    #[default]
    Unasked,
    /// There is no such Service, or it has no cluster IP.
    NoService,
    Works,
    Fails(SocketAddr, String),
}

#[derive(Clone, Debug, Default)]
pub struct Probes {
    pub service_network: Probe,
    pub dns: Probe,
}

/// The addresses are kept for as long as they answer.
#[derive(Default)]
pub struct Network {
    api: Option<Option<SocketAddr>>,
    /// With its Service's name.
    dns: Option<Option<(String, SocketAddr)>>,
}

impl Network {
    /// Only for the node itself: from anywhere else, a cluster IP may be a stranger's address.
    pub async fn probe(&mut self, cx: &Context, service_network: bool, dns: bool) -> Result<Probes, Fault> {
        let api = if service_network {
            Some(self.api(cx).await?)
        } else {
            None
        };
        let dns = if dns {
            Some(self.dns(cx).await?.map(|(_, address)| address))
        } else {
            None
        };
        cx.waiting_for("the probes of the Service network and DNS");
        let (service_network, dns) = tokio::join!(run(api, probe::connects), run(dns, probe::answers_dns));
        self.api.take_if(|_| service_network != Probe::Works);
        self.dns.take_if(|_| matches!(dns, Probe::Fails(..) | Probe::NoService));
        Ok(Probes { service_network, dns })
    }

    /// Whether the DNS Service is known to have no ready endpoint. An admin can turn the Endpoints off.
    pub async fn dns_is_down(&mut self, cx: &Context) -> Result<bool, Fault> {
        match self.dns(cx).await? {
            Some((name, _)) => Ok(cx.cluster.has_ready_endpoint(DNS_NAMESPACE, &name).await? == Some(false)),
            None => Ok(false),
        }
    }

    async fn api(&mut self, cx: &Context) -> Result<Option<SocketAddr>, Fault> {
        if self.api.is_none() {
            let found = cx
                .cluster
                .services("default", ListParams::default().fields("metadata.name=kubernetes"))
                .await?;
            self.api = Some(found.first().and_then(|service| service.address("TCP")));
        }
        Ok(self.api.flatten())
    }

    async fn dns(&mut self, cx: &Context) -> Result<Option<(String, SocketAddr)>, Fault> {
        if self.dns.is_none() {
            let found = cx
                .cluster
                .services(DNS_NAMESPACE, ListParams::default().labels("k8s-app=kube-dns"))
                .await?;
            let serving = found
                .into_iter()
                .filter_map(|service| Some((service.address("UDP")?, service.name)));
            // NodeLocal DNSCache adds another with the same label.
            self.dns = Some(
                serving
                    .min_by_key(|(_, name)| name != "kube-dns")
                    .map(|(address, name)| (name, address)),
            );
        }
        Ok(self.dns.clone().flatten())
    }
}

async fn run(target: Option<Option<SocketAddr>>, probe: impl AsyncFn(SocketAddr) -> Result<(), String>) -> Probe {
    match target {
        None => Probe::Unasked,
        Some(None) => Probe::NoService,
        Some(Some(address)) => probe(address)
            .await
            .map_or_else(|cause| Probe::Fails(address, cause), |()| Probe::Works),
    }
}

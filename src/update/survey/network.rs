//! Probes the Service network, DNS and the pod network.

use super::Needs;
use crate::api::{DnsEndpoint, DnsService};
use crate::engine::Context;
use crate::fault::{Fault, Seen};
use crate::host::probe;
use kube::api::ListParams;
use std::net::SocketAddr;
use std::time::Duration;

/// How soon a Service that is missing or silent is looked for again.
const BETWEEN_LOOKUPS: Duration = Duration::from_secs(5);

/// Where every node has a DNS pod, a reading asks this many of them, drawn at random.
const MOST_PODS_ASKED: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Probe {
    /// There is no such Service, or it has no cluster IP.
    NoService,
    /// The DNS Service has no Endpoints object, so its pods are unknown.
    NoEndpoints,
    /// No ready DNS pod is on another node.
    NoPodElsewhere,
    Works,
    Fails(SocketAddr, String),
}

/// Each part is `None` if it was not asked for.
#[derive(Default)]
pub struct NetworkReading {
    pub service_network: Option<Result<Probe, Fault>>,
    pub dns: Option<Result<Probe, Fault>>,
    pub pod_network: Option<Result<Probe, Fault>>,
    pub dns_is_down: Option<Result<bool, Fault>>,
    pub dns_service: Option<DnsService>,
    pub asked_for_endpoints: bool,
}

/// What a probe goes to, or its result if there is nothing to send to.
type Targets = Result<Vec<SocketAddr>, Probe>;

/// The addresses are kept for as long as they answer, so a reading of a sound network makes no request.
#[derive(Default)]
pub struct Network {
    api: Lookup<SocketAddr>,
    dns: Lookup<DnsService>,
    pods: Option<Vec<SocketAddr>>,
}

impl Network {
    pub async fn read(&mut self, cx: &Context, node: &str, needs: Needs) -> NetworkReading {
        let (mut api, mut service, mut dns, mut pods) = (None, Ok(None), None, None);
        if needs.service_network {
            api = Some(self.api.get(cx, async || api_service(cx).await).await.map(cluster_ip));
        }
        if needs.dns || needs.pod_network || needs.dns_endpoints {
            service = self.dns.get(cx, async || cx.cluster.dns_service().await).await;
        }
        if needs.dns {
            dns = Some(service.clone().map(|found| cluster_ip(found.map(|it| it.address))));
        }
        let mut endpoints = Endpoints {
            service: &service,
            known: None,
        };
        let earlier_pods = self.pods.take().filter(|_| needs.pod_network);
        if let Some(earlier) = &earlier_pods {
            pods = Some(Ok(Ok(earlier.clone())));
        } else if needs.pod_network {
            pods = Some(endpoints.pods_elsewhere(cx, node).await);
        }

        let dns_service = service.clone().ok().flatten();
        let dns_ip = dns_service.as_ref().map(|dns| dns.address.ip());
        let answers_dns = async |addresses: &[SocketAddr]| probe::answers_dns(addresses, dns_ip).await;
        let mut reading = NetworkReading {
            dns_service,
            ..NetworkReading::default()
        };
        if api.is_some() || dns.is_some() || pods.is_some() {
            cx.waiting_for("the probes of the cluster's network");
        }
        (reading.service_network, reading.dns, reading.pod_network) = tokio::join!(
            run(&api, probe::connects),
            run(&dns, &answers_dns),
            run(&pods, &answers_dns)
        );
        if earlier_pods.is_some() && fails(&reading.pod_network) {
            // They may have been replaced since, which is no fault of this node's.
            pods = Some(endpoints.pods_elsewhere(cx, node).await);
            reading.pod_network = run(&pods, &answers_dns).await;
        }
        if needs.dns_endpoints || fails(&reading.dns) {
            let ready = endpoints.ready(cx).await;
            reading.dns_is_down = Some(ready.map(|ready| ready.is_some_and(|ready| ready.is_empty())));
        }

        reading.asked_for_endpoints = endpoints.known.is_some();
        self.api.is_in_doubt |= fails(&reading.service_network);
        self.dns.is_in_doubt |= fails(&reading.dns) || reading.pod_network == Some(Ok(Probe::NoEndpoints));
        if reading.pod_network == Some(Ok(Probe::Works)) {
            self.pods = pods.and_then(|pods| pods.ok()?.ok());
        }
        reading
    }
}

/// A Service, as it was last looked up.
struct Lookup<T> {
    found: Option<T>,
    is_in_doubt: bool,
    not_before: Duration,
}

impl<T> Default for Lookup<T> {
    fn default() -> Self {
        Self {
            found: None,
            is_in_doubt: true,
            not_before: Duration::ZERO,
        }
    }
}

impl<T: Clone> Lookup<T> {
    async fn get(&mut self, cx: &Context, look_up: impl AsyncFnOnce() -> Seen<T>) -> Seen<T> {
        if self.is_in_doubt && cx.now() >= self.not_before {
            self.found = look_up().await?;
            self.is_in_doubt = self.found.is_none();
            self.not_before = cx.now() + BETWEEN_LOOKUPS;
        }
        Ok(self.found.clone())
    }
}

/// The DNS Service's endpoints, which one reading asks for at most once.
struct Endpoints<'a> {
    service: &'a Seen<DnsService>,
    known: Option<Seen<Vec<DnsEndpoint>>>,
}

impl Endpoints<'_> {
    async fn ready(&mut self, cx: &Context) -> Seen<Vec<DnsEndpoint>> {
        if let Some(known) = &self.known {
            return known.clone();
        }
        let Some(dns) = self.service.clone()? else {
            return Ok(None);
        };
        self.known.insert(cx.cluster.dns_endpoints(&dns.service).await).clone()
    }

    async fn pods_elsewhere(&mut self, cx: &Context, node: &str) -> Result<Targets, Fault> {
        if matches!(self.service, Ok(None)) {
            return Ok(Err(Probe::NoService));
        }
        let Some(ready) = self.ready(cx).await? else {
            return Ok(Err(Probe::NoEndpoints));
        };
        let elsewhere = ready
            .into_iter()
            .filter(|endpoint| endpoint.node.as_deref().is_some_and(|other| other != node));
        let addresses = fastrand::choose_multiple(elsewhere.filter_map(|it| it.address), MOST_PODS_ASKED);
        Ok(if addresses.is_empty() {
            Err(Probe::NoPodElsewhere)
        } else {
            Ok(addresses)
        })
    }
}

async fn api_service(cx: &Context) -> Seen<SocketAddr> {
    let params = ListParams::default().fields("metadata.name=kubernetes");
    let found = cx.cluster.services(Some("default"), params).await?;
    Ok(found.first().and_then(|service| service.address("TCP")))
}

fn cluster_ip(address: Option<SocketAddr>) -> Targets {
    address.map(|address| vec![address]).ok_or(Probe::NoService)
}

fn fails(result: &Option<Result<Probe, Fault>>) -> bool {
    matches!(result, Some(Ok(Probe::Fails(..))))
}

async fn run(
    targets: &Option<Result<Targets, Fault>>,
    probe: impl AsyncFn(&[SocketAddr]) -> Result<(), String>,
) -> Option<Result<Probe, Fault>> {
    Some(match targets.clone()? {
        Err(fault) => Err(fault),
        Ok(Err(without_target)) => Ok(without_target),
        Ok(Ok(addresses)) => Ok(match probe(&addresses).await {
            Ok(()) => Probe::Works,
            Err(cause) => Probe::Fails(addresses[0], cause),
        }),
    })
}

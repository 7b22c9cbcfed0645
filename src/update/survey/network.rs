//! Probes the Service network, DNS and the pod network.

use super::{OptionalRead, Survey};
use crate::api::{DnsEndpoint, DnsService};
use crate::engine::{Context, only_if};
use crate::fault::{Fault, Seen};
use crate::host;
use kube::api::ListParams;
use std::net::SocketAddr;
use std::time::Duration;

/// How soon a Service that is missing or silent is looked for again.
const BETWEEN_LOOKUPS: Duration = Duration::from_secs(5);

/// Where every node has a DNS pod, a reading asks this many of them, drawn at random.
const MOST_PODS_ASKED: usize = 16;

/// One for each probe: of the Service network, of DNS, and of the pod network.
pub type PerProbe<T> = [T; 3];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProbeResult {
    /// There is no such Service, or it has no cluster IP.
    NoService,
    /// The DNS Service has no Endpoints object, so its pods are unknown.
    NoEndpoints,
    /// No ready DNS pod is on another node.
    NoPodElsewhere,
    Works,
    Fails(SocketAddr, String),
}

/// What a probe goes to, or its result if there is nothing to send to.
type Targets = Result<Vec<SocketAddr>, ProbeResult>;

/// The addresses are kept for as long as they answer, so a reading of a sound network makes no request.
#[derive(Default)]
pub struct Network {
    api: Lookup<SocketAddr>,
    dns: Lookup<DnsService>,
    pods: Option<Vec<SocketAddr>>,
}

impl Network {
    /// Returns a survey that has only the network's parts.
    pub async fn probe(&mut self, cx: &Context, node: &str, wanted: PerProbe<bool>) -> Survey {
        let [wants_api, wants_dns, wants_pods] = wanted;
        let api = only_if(wants_api, self.api.get(cx, async || api_service(cx).await)).await;
        let api = api.map(|found| found.map(cluster_ip));
        let service = only_if(wants_dns || wants_pods, self.dns_service(cx))
            .await
            .unwrap_or(Ok(None));
        let dns = wants_dns.then(|| Ok(cluster_ip(service.clone()?.map(|it| it.address))));
        let earlier_pods = self.pods.take().filter(|_| wants_pods);
        let mut pods = match earlier_pods.clone() {
            Some(earlier) => Some(Ok(Ok(earlier))),
            None => only_if(wants_pods, dns_pods_elsewhere(cx, &service, node)).await,
        };
        let dns_service = service.clone().ok().flatten();
        let dns_ip = dns_service.as_ref().map(|dns| dns.address.ip());
        let answers_dns = async |addresses: &[SocketAddr]| host::answers_dns(addresses, dns_ip).await;
        if wanted.contains(&true) {
            cx.waiting_for("the probes of the cluster's network");
        }
        let (api_result, dns_result, mut pods_result) = tokio::join!(
            run(&api, host::connects),
            run(&dns, &answers_dns),
            run(&pods, &answers_dns)
        );
        if earlier_pods.is_some() && fails(&pods_result) {
            // They may have been replaced since, which is no fault of this node's.
            pods = Some(dns_pods_elsewhere(cx, &service, node).await);
            pods_result = run(&pods, &answers_dns).await;
        }

        let dns_is_silent = fails(&dns_result);
        self.api.is_in_doubt |= fails(&api_result);
        self.dns.is_in_doubt |= dns_is_silent || pods_result.seen() == Some(&ProbeResult::NoEndpoints);
        if pods_result.seen() == Some(&ProbeResult::Works) {
            self.pods = pods.and_then(|pods| pods.ok()?.ok());
        }
        let mut survey = Survey {
            probes: [api_result, dns_result, pods_result],
            dns_service,
            ..Survey::default()
        };
        if dns_is_silent {
            self.add_dns_endpoints(cx, &mut survey).await;
        }
        survey
    }

    /// Adds whether DNS is down, unless the survey has that already.
    pub async fn add_dns_endpoints(&mut self, cx: &Context, survey: &mut Survey) {
        if let OptionalRead::Unasked = survey.dns_is_down {
            let service = self.dns_service(cx).await;
            let ready = ready_endpoints(cx, &service).await;
            survey.dns_is_down = Some(ready.map(|ready| ready.is_some_and(|it| it.is_empty()))).into();
            survey.dns_service = service.ok().flatten();
        }
    }

    async fn dns_service(&mut self, cx: &Context) -> Seen<DnsService> {
        self.dns.get(cx, async || cx.cluster.dns_service().await).await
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

async fn ready_endpoints(cx: &Context, service: &Seen<DnsService>) -> Seen<Vec<DnsEndpoint>> {
    match service.clone()? {
        Some(dns) => cx.cluster.dns_endpoints(&dns.service).await,
        None => Ok(None),
    }
}

async fn dns_pods_elsewhere(cx: &Context, service: &Seen<DnsService>, node: &str) -> Result<Targets, Fault> {
    if matches!(service, Ok(None)) {
        return Ok(Err(ProbeResult::NoService));
    }
    let Some(ready) = ready_endpoints(cx, service).await? else {
        return Ok(Err(ProbeResult::NoEndpoints));
    };
    let elsewhere = ready
        .into_iter()
        .filter(|endpoint| endpoint.node.as_deref().is_some_and(|other| other != node));
    let addresses = fastrand::choose_multiple(elsewhere.filter_map(|it| it.address), MOST_PODS_ASKED);
    Ok(if addresses.is_empty() {
        Err(ProbeResult::NoPodElsewhere)
    } else {
        Ok(addresses)
    })
}

async fn api_service(cx: &Context) -> Seen<SocketAddr> {
    let params = ListParams::default().fields("metadata.name=kubernetes");
    let found = cx.cluster.services(Some("default"), params, &|_| true).await?;
    Ok(found.first().and_then(|service| service.address("TCP")))
}

fn cluster_ip(address: Option<SocketAddr>) -> Targets {
    address.map(|address| vec![address]).ok_or(ProbeResult::NoService)
}

fn fails(result: &OptionalRead<ProbeResult>) -> bool {
    matches!(result.seen(), Some(ProbeResult::Fails(..)))
}

async fn run(
    targets: &Option<Result<Targets, Fault>>,
    probe: impl AsyncFn(&[SocketAddr]) -> Result<(), String>,
) -> OptionalRead<ProbeResult> {
    match targets.clone() {
        None => OptionalRead::Unasked,
        Some(Err(fault)) => OptionalRead::Failed(fault),
        Some(Ok(Err(without_target))) => OptionalRead::Seen(without_target),
        Some(Ok(Ok(addresses))) => OptionalRead::Seen(match probe(&addresses).await {
            Ok(()) => ProbeResult::Works,
            Err(cause) => ProbeResult::Fails(addresses[0], cause),
        }),
    }
}

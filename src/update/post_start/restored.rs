//! `post-start`: the node is healthy, has what it had, and can start a pod.

use crate::api::{Node, Pod, Taint};
use crate::engine::{Assessment, Check, Context, Finding, Stage, State};
use crate::fault::Fault;
use crate::health::healthy::{self, Healthy};
use crate::health::node;
use crate::host;
use crate::liveness::proof;
use crate::state::{Record, Unreadable};
use crate::update::baseline::losses::Comparison;
use crate::update::baseline::network::{self, Probe, Probes};
use crate::update::baseline::{boot, record};
use crate::update::canary::check::{self, CanaryCheck};
use crate::update::canary::replacement::Canaries;
use crate::update::optional_read::{Denials, OptionalRead};
use crate::update::options::PostStart;
use crate::update::probes::Network;

pub struct Restored<'a> {
    options: &'a PostStart,
    healthy: Healthy<'a>,
    network: Network,
    denials: Denials,
    pub canaries: Canaries,
    /// What the Node called for when it was last read. The Node comes last in a reading, so this is one behind.
    wants: Option<Wants>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Wants {
    drivers: bool,
    service_network: bool,
    dns: bool,
    dns_endpoints: bool,
}

#[derive(Clone)]
pub struct Facts {
    pub health: healthy::Facts,
    pub record: Result<Record, Unreadable>,
    pub is_on_the_node: bool,
    /// Whether the pods may be read. They are in `health`.
    pub pods: OptionalRead<()>,
    pub drivers: OptionalRead<Vec<String>>,
    pub probes: OptionalRead<Probes>,
    /// The DNS Service exists, and has no ready endpoint.
    pub dns_is_down: OptionalRead<bool>,
}

impl Facts {
    pub fn node(&self) -> Option<&Node> {
        self.health.node.as_ref().ok()?.as_ref()
    }

    pub fn pods(&self) -> Option<&[Pod]> {
        self.health.pods.as_ref()?.as_deref().ok()
    }

    pub fn cordon_is_ours(&self) -> bool {
        self.record.as_ref().is_ok_and(|record| record.cordon_is_ours)
    }

    /// The Node without our own cordon, which never blocks.
    fn judged_node(&self) -> Option<Node> {
        let mut node = self.node()?.clone();
        if self.cordon_is_ours() {
            node.is_cordoned = false;
            node.taints.retain(|taint| taint.key != Taint::CORDON);
        }
        Some(node)
    }

    /// Whether the node itself reads healthy, with a live kubelet behind that, whatever its pods do.
    pub fn is_healthy(&self, options: &PostStart) -> bool {
        self.judged_node().is_some_and(|node| {
            let findings = node::judge(&options.wait.rules, &node, self.health.now);
            let mut out = Assessment {
                findings,
                ..Assessment::default()
            };
            proof::judge(&self.health.life, &node, self.health.now, &mut out);
            out.is_clear()
        })
    }
}

impl<'a> Restored<'a> {
    pub fn new(options: &'a PostStart) -> Self {
        let healthy = Healthy::new(&options.wait).reading_pods();
        let (network, denials, canaries) = Default::default();
        Self {
            options,
            healthy,
            network,
            denials,
            canaries,
            wants: None,
        }
    }

    fn wants(&self, node: &Node, pods: &[Pod]) -> Wants {
        let record = Record::of(node).unwrap_or_default();
        let baseline = record.baseline.unwrap_or_default();
        let may_probe = (baseline.service_network || baseline.dns) && host::is(node);
        let is_waiting = |pod: &Pod| pod.is_canary() && !self.canaries.is_old(pod) && !pod.is_ready();
        Wants {
            drivers: !baseline.drivers.is_empty(),
            service_network: may_probe && baseline.service_network,
            dns: may_probe && baseline.dns,
            dns_endpoints: record.cordon_is_ours || pods.iter().any(is_waiting),
        }
    }

    fn compare(&self, facts: &Facts, node: &Node, record: &Record, out: &mut Assessment) {
        let (options, now) = (self.options, facts.health.now);
        let comparison = record
            .baseline
            .as_ref()
            .map(|baseline| Comparison { options, baseline, now });
        out.add(
            record
                .baseline
                .as_ref()
                .map_or_else(record::none, |baseline| record::compared(baseline, now)),
        );
        let dns_is_down = facts.dns_is_down.value_or_report(Check::Loss, "DNS's Endpoints", out) == Some(&true);
        match facts.pods.value_or_report(Check::Loss, "pods", out).and(facts.pods()) {
            Some(pods) => {
                // DNS may be down because of this node: our drain evicted it, or its pod is here.
                let is_elsewhere = !record.cordon_is_ours
                    && !pods
                        .iter()
                        .any(|pod| pod.has_label("k8s-app", "kube-dns") && pod.is_live());
                let (baseline, cannot_resolve) = (record.baseline.as_ref(), dns_is_down && is_elsewhere);
                let tried = CanaryCheck {
                    options,
                    baseline,
                    canaries: &self.canaries,
                    pods,
                    cannot_resolve,
                    now,
                }
                .judge(out);
                comparison
                    .iter()
                    .for_each(|comparison| comparison.pods(pods, |set| tried.contains(set), out));
            }
            None if matches!(facts.pods, OptionalRead::Denied) => out.add(check::untested("the pods may not be read")),
            None => out.blind.push(Check::Canary),
        }
        let Some(comparison @ Comparison { baseline, .. }) = comparison else {
            return;
        };
        comparison.node(node, out);
        match facts.drivers.value_or_report(Check::Loss, "CSINode", out) {
            Some(drivers) => comparison.drivers(drivers, out),
            None if baseline.drivers.is_empty() || !matches!(facts.drivers, OptionalRead::Unasked) => {}
            None => out.add(Finding::new(
                Check::Loss,
                "CSINode",
                State::Pending,
                "its CSINode is not read yet",
            )),
        }
        match (
            facts.probes.value_or_report(Check::Loss, "Services", out),
            &facts.probes,
        ) {
            _ if !baseline.service_network && !baseline.dns => {}
            _ if !facts.is_on_the_node => out.add(network::not_probed()),
            (None, OptionalRead::Denied | OptionalRead::Failed(_)) => {}
            (probes, _) => network::after(
                options,
                baseline,
                probes.unwrap_or(&Probes::default()),
                &facts.dns_is_down,
                out,
            ),
        }
    }
}

impl Stage for Restored<'_> {
    type Facts = Facts;

    async fn read(&mut self, cx: &Context) -> Result<Facts, Fault> {
        self.denials.next_reading();
        let name = cx.name().await?.name;
        if self.wants.is_none() {
            let first = cx.cluster.node(&name).await.ok().flatten();
            self.wants = Some(first.map(|node| self.wants(&node, &[])).unwrap_or_default());
        }
        let wants = self.wants.unwrap_or_default();
        let (mut probes, mut dns_is_down, mut drivers) = (None, None, None);
        let others = async {
            if wants.service_network || wants.dns {
                probes = Some(self.network.probe(cx, wants.service_network, wants.dns).await);
            }
            if wants.dns_endpoints
                || matches!(
                    probes,
                    Some(Ok(Probes {
                        dns: Probe::Fails(..),
                        ..
                    }))
                )
            {
                dns_is_down = Some(self.network.dns_is_down(cx).await);
            }
            if wants.drivers {
                drivers = Some(cx.cluster.csi_drivers(&name).await);
            }
        };
        let mut health = self.healthy.read_beside(cx, others).await?;

        let (mut record, mut is_on_the_node, mut parts) = (Ok(Record::default()), false, Default::default());
        if let Ok(Some(node)) = &health.node {
            (record, is_on_the_node) = (Record::of(node), host::is(node));
            if let (
                Ok(Record {
                    baseline: Some(baseline),
                    ..
                }),
                Some(Ok(pods)),
            ) = (&record, &mut health.pods)
            {
                let booted = host::boot_time()
                    .filter(|booted| is_on_the_node && boot::is_recent(health.life.started(), *booted, health.now));
                boot::mark_stale(pods, node, baseline, booted);
            }
            let listed = health
                .pods
                .as_ref()
                .map(|pods| pods.as_ref().map(drop).map_err(Fault::clone));
            let denials = &mut self.denials;
            let (pods, drivers) = (denials.classify("pods", listed), denials.classify("drivers", drivers));
            parts = (
                pods,
                drivers,
                denials.classify("services", probes),
                denials.classify("endpoints", dns_is_down),
            );
        }
        let (pods, drivers, probes, dns_is_down) = parts;
        let facts = Facts {
            health,
            record,
            is_on_the_node,
            pods,
            drivers,
            probes,
            dns_is_down,
        };
        if let Some(pods) = facts.pods().filter(|_| facts.is_healthy(self.options)) {
            self.canaries.node_is_healthy(pods);
        }
        self.wants = facts
            .node()
            .map(|node| self.wants(node, facts.pods().unwrap_or_default()))
            .or(self.wants);
        Ok(facts)
    }

    fn judge(&self, facts: &Facts) -> Assessment {
        let node = facts.health.node.clone().map(|_| facts.judged_node());
        let mut out = healthy::assess(&self.options.wait, &facts.health, &node);
        match (&node, &facts.record) {
            (Ok(Some(node)), Ok(record)) => self.compare(facts, node, record, &mut out),
            (_, Err(why)) => out.add(record::unreadable(*why)),
            _ => {}
        }
        out
    }
}

#[cfg(test)]
mod properties;

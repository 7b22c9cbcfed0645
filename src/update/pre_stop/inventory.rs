//! `pre-stop`: what the node has is known, and nothing stands against recording or draining it.

use crate::api::{Node, NodeName, Pod};
use crate::engine::{Assessment, Check, Context, Finding, Stage, State};
use crate::fault::Fault;
use crate::health::registration::{self, NodeOfThisMachine};
use crate::health::this_machine;
use crate::host;
use crate::state::{Baseline, Holdings, Record, Unreadable};
use crate::update::baseline::network::{self, Probe, Probes};
use crate::update::baseline::record;
use crate::update::drain::rules::{self, Role};
use crate::update::optional_read::{Denials, OptionalRead};
use crate::update::options::PreStop;
use crate::update::probes::Network;
use std::time::SystemTime;

pub struct Inventory<'a> {
    options: &'a PreStop,
    /// False for the look, before the turn, that only asks whether a drain could begin.
    is_to_record: bool,
    network: Network,
    denials: Denials,
}

pub enum Facts {
    NoNode(NodeName, NodeOfThisMachine),
    Found(Box<Found>),
}

#[derive(Clone)]
pub struct Found {
    pub now: SystemTime,
    pub node: Node,
    pub pods: OptionalRead<Vec<Pod>>,
    /// Asked for only where a baseline is to be taken.
    pub drivers: OptionalRead<Vec<String>>,
    pub probes: OptionalRead<Probes>,
}

impl Found {
    /// The record as it is to be. An existing baseline is never changed, or a second try would take a fault for normal.
    pub fn record(&self, options: &PreStop) -> Result<Record, Unreadable> {
        let mut record = Record::of(&self.node)?;
        let works = |probe: fn(&Probes) -> &Probe| self.probes.seen().map(probe) == Some(&Probe::Works);
        let holdings = Holdings {
            pods: self.pods.seen().map_or(&[], Vec::as_slice),
            drivers: self.drivers.seen().map_or(&[], Vec::as_slice),
            service_network: works(|probes| &probes.service_network),
            dns: works(|probes| &probes.dns),
        };
        let take = || Some(Baseline::take(&self.node, holdings, self.now));
        record.baseline = if options.leaving {
            None
        } else {
            record.baseline.or_else(take)
        };
        // A mark that has outlived its cordon would claim the next one, whoever sets that.
        record.cordon_is_ours = if self.node.is_cordoned {
            record.cordon_is_ours
        } else {
            options.drain.is_wanted
        };
        Ok(record)
    }
}

impl<'a> Inventory<'a> {
    pub fn to_record(options: &'a PreStop) -> Self {
        Self {
            options,
            is_to_record: true,
            network: Network::default(),
            denials: Denials::default(),
        }
    }

    pub fn to_drain(options: &'a PreStop) -> Self {
        Self {
            is_to_record: false,
            ..Self::to_record(options)
        }
    }

    fn needs_baseline(&self, node: &Node) -> bool {
        self.is_to_record && !self.options.leaving && Record::of(node).is_ok_and(|record| record.baseline.is_none())
    }
}

impl Stage for Inventory<'_> {
    type Facts = Facts;

    async fn read(&mut self, cx: &Context) -> Result<Facts, Fault> {
        self.denials.next_reading();
        let (name, cluster) = (cx.name().await?, &cx.cluster);
        let Some(mut node) = cluster.node(&name.name).await? else {
            return Ok(Facts::NoNode(name, this_machine::find_by_boot_id(cx).await));
        };
        let (mut drivers, mut probes, mut pods) = (None, None, None);
        let needs_baseline = self.needs_baseline(&node);
        if needs_baseline || self.options.drain.is_wanted {
            let others = async {
                if needs_baseline {
                    drivers = Some(cluster.csi_drivers(&name.name).await);
                    probes = if host::is(&node) {
                        Some(self.network.probe(cx, true, true).await)
                    } else {
                        None
                    };
                }
            };
            pods = Some(cluster.side_by_side(cluster.pods_on(&name.name), others).await.0);
            // The write is conditional on the Node, so that is read last as well.
            node = cluster
                .node(&name.name)
                .await?
                .ok_or_else(|| Fault::new("its Node was deleted during the reading"))?;
        }
        if drivers.is_none() && self.needs_baseline(&node) {
            return Err(Fault::new("its record was removed during the reading"));
        }
        let pods = match pods {
            // A drain cannot do without them.
            Some(Err(fault)) if self.options.drain.is_wanted => OptionalRead::Failed(fault),
            pods => self.denials.classify("pods", pods),
        };
        let (drivers, probes) = (
            self.denials.classify("drivers", drivers),
            self.denials.classify("services", probes),
        );
        Ok(Facts::Found(
            Found {
                now: SystemTime::now(),
                node,
                pods,
                drivers,
                probes,
            }
            .into(),
        ))
    }

    fn judge(&self, facts: &Facts) -> Assessment {
        let found = match facts {
            Facts::NoNode(name, found_name) => return Assessment::of(registration::absent(name, found_name)),
            Facts::Found(found) => found,
        };
        let (options, node) = (self.options, &found.node);
        let record = match found.record(options) {
            Ok(record) => record,
            Err(why) => return Assessment::of(record::unreadable(why)),
        };
        let mut out = Assessment::default();
        let pods = found
            .pods
            .value_or_report(Check::Drain, "pods", &mut out)
            .filter(|_| options.drain.is_wanted);
        let unmanaged = pods
            .into_iter()
            .flatten()
            .filter(|pod| rules::role(&options.drain, pod) == Role::Unmanaged);
        out.findings.extend(unmanaged.map(|pod| rules::unmanaged(node, pod)));
        if !self.is_to_record {
            return out;
        }
        if options.take_turn && record.turn.is_none() {
            out.add(
                Finding::new(Check::Turn, "turn", State::Fail, "its turn was removed meanwhile").next_step("ask again"),
            );
        }
        found.drivers.value_or_report(Check::Record, "CSINode", &mut out);
        match (
            found.probes.value_or_report(Check::Record, "Services", &mut out),
            &record.baseline,
        ) {
            (Some(probes), _) => network::before(probes, &mut out),
            (None, Some(baseline)) if !self.needs_baseline(node) => out.add(record::kept(baseline, found.now)),
            (None, Some(_)) if matches!(found.probes, OptionalRead::Unasked) => out.add(network::not_probed()),
            (None, _) => {}
        }
        out.findings.extend(record::too_large(&record));
        out
    }
}

//! The Services that select this node's pods, and which of those are webhooks on Nodes.

use crate::api::{Pod, Service};
use crate::engine::Context;
use crate::fault::Fault;
use std::collections::BTreeSet;

/// With more namespaces than this, one list of all Services takes less time than one for each.
const MOST_LISTS: usize = 8;

/// The port of nearly every webhook's Service.
const WEBHOOK_PORT: u16 = 443;

#[derive(Default)]
pub struct ServiceReader {
    pub found: Vec<Service>,
    /// The uids of the pods whose Services have been looked up.
    looked_up: BTreeSet<String>,
    pub may_not_list: bool,
    /// The Services of the webhooks on Nodes, once a tied pod has made them matter. The error is a lasting denial.
    webhooks: Option<Result<Vec<String>, Fault>>,
}

impl ServiceReader {
    pub fn forget_services(&mut self) {
        self.found.clear();
        self.looked_up.clear();
    }

    /// Adds the Services of those pods that are new to it.
    pub async fn read(&mut self, cx: &Context, pods: &[&Pod]) -> Result<(), Fault> {
        let new = Vec::from_iter(pods.iter().filter(|pod| !self.looked_up.contains(&pod.uid)));
        let mut namespaces = BTreeSet::from_iter(new.iter().map(|pod| Some(&*pod.namespace)));
        if namespaces.len() > MOST_LISTS {
            namespaces = [None].into();
        }
        for namespace in namespaces {
            let is_known = |service: &Service| self.found.iter().any(|known| known.path() == service.path());
            let is_wanted = |service: &Service| new.iter().any(|pod| service.selects(pod)) && !is_known(service);
            match cx.cluster.services(namespace, Default::default(), &is_wanted).await {
                Err(fault) if fault.is_lasting_denial() => self.may_not_list = true,
                found => self.found.extend(found?),
            }
        }
        self.looked_up.extend(new.iter().map(|pod| pod.uid.clone()));
        Ok(())
    }

    /// Whether no Node can be updated without this Service. Where the webhooks may not be read, it goes by the port.
    pub async fn is_webhook_on_nodes(&mut self, cx: &Context, service: &Service) -> Result<bool, Fault> {
        if self.webhooks.is_none() {
            self.webhooks = match cx.peers().node_webhooks().await {
                Err(fault) if !fault.is_lasting_denial() => return Err(fault),
                answer => Some(answer),
            };
        }
        Ok(match &self.webhooks {
            Some(Ok(needed)) => needed.contains(&service.path()),
            _ => service.has_port(WEBHOOK_PORT),
        })
    }

    pub fn may_not_read_webhooks(&self) -> bool {
        matches!(self.webhooks, Some(Err(_)))
    }
}

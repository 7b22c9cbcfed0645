//! Reads workloads' pods in the whole cluster.

use super::queries::{self, ListStrategy, Wanted};
use super::specs::SpecReader;
use super::{Counts, Workload, split_name};
use crate::api::{Pod, Service, WorkloadSpec};
use crate::engine::Context;
use crate::fault::Fault;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::Duration;

/// By the workload's name. A read that fails holds up only its own workloads.
pub type WorkloadPods = BTreeMap<String, Result<Rc<Members>, Fault>>;

/// A workload at one time.
#[derive(Clone, Debug, Default)]
pub struct Members {
    /// Those that are neither finished nor terminating, on any node or none.
    pub pods: Vec<Pod>,
    pub spec: WorkloadSpec,
    /// When the list of them was asked for, on the gate's own clock.
    pub read_at: Duration,
}

#[derive(Default)]
pub struct WorkloadReader {
    pub specs: SpecReader,
    /// The namespaces that have proved too large to list whole. The empty name stands for the cluster.
    too_large: BTreeSet<String>,
}

impl WorkloadReader {
    /// The result also has other workloads, with those of their pods that one of `services` selects.
    pub async fn read(&mut self, cx: &Context, workloads: &[(&String, &Counts)], services: &[Service]) -> WorkloadPods {
        self.specs.read(cx, workloads).await;
        let (mut wanted, mut found) = (Wanted::new(), WorkloadPods::new());
        for (name, _) in workloads {
            match self.specs.get(name) {
                Ok(spec) => wanted.entry(namespace_of(name)).or_default().push(&spec.labels),
                // Its pods say nothing without its spec, and its unknown labels would force a list of each namespace.
                Err(fault) => drop(found.insert((*name).clone(), Err(fault))),
            }
        }
        for service in services {
            if let Some(labels) = wanted.get_mut(&*service.namespace) {
                labels.push(service.selector());
            }
        }
        let names = BTreeSet::from_iter(workloads.iter().map(|(name, _)| *name));
        let keep = |pod: &Pod| {
            let name = Workload::of(pod)
                .filter(|_| pod.is_live() && wanted.contains_key(&*pod.namespace))?
                .name;
            (names.contains(&name) || services.iter().any(|service| service.selects(pod))).then_some(name)
        };

        let mut lists = Vec::new();
        if let Some(way) = queries::across_namespaces(&wanted).filter(|_| !self.too_large.contains("")) {
            lists.extend(list(cx, &way, &keep).await.map(|list| (None, list)));
            self.too_large.extend(lists.is_empty().then(String::new));
        }
        for (namespace, labels) in wanted.iter().take(if lists.is_empty() { usize::MAX } else { 0 }) {
            let (whole, by_labels) = queries::within(namespace, labels);
            let mut listed = None;
            if by_labels.is_none() || !self.too_large.contains(*namespace) {
                listed = list(cx, &whole, &keep).await;
            }
            if let (None, Some(by_labels)) = (&listed, by_labels) {
                self.too_large.insert((*namespace).to_owned());
                listed = list(cx, &by_labels, &keep).await;
            }
            lists.extend(listed.map(|list| (Some(*namespace), list)));
        }

        for (namespace, List { read_at, mut pods }) in lists {
            let members = |pods: Option<Vec<Pod>>, spec| {
                Rc::new(Members {
                    pods: pods.unwrap_or_default(),
                    spec,
                    read_at,
                })
            };
            for name in names
                .iter()
                .filter(|name| namespace.is_none_or(|it| it == namespace_of(name)))
            {
                let own = pods
                    .as_mut()
                    .map(|pods| pods.remove(*name))
                    .map_err(|fault| fault.clone());
                let both = own.and_then(|own| Ok(members(own, self.specs.get(name)?.clone())));
                found.insert((*name).clone(), both);
            }
            let others = pods.into_iter().flatten();
            found.extend(others.map(|(name, pods)| (name, Ok(members(Some(pods), WorkloadSpec::default())))));
        }
        found
    }
}

pub fn namespace_of(workload: &str) -> &str {
    split_name(workload).map_or("", |(_, namespace, _)| namespace)
}

struct List {
    read_at: Duration,
    /// By their workloads' names.
    pods: Result<BTreeMap<String, Vec<Pod>>, Fault>,
}

/// `keep` names the workload of each pod that is of interest. `None` if this way has proved too costly.
async fn list(cx: &Context, way: &ListStrategy<'_>, keep: &dyn Fn(&Pod) -> Option<String>) -> Option<List> {
    let (read_at, mut found, mut waste) = (cx.now(), BTreeMap::<String, Vec<Pod>>::new(), 0);
    for query in &way.queries {
        let mut take = |pod: Pod| {
            match keep(&pod).map(|name| found.entry(name).or_default()) {
                Some(pods) => {
                    // Two queries can match the same pod.
                    pods.retain(|earlier| earlier.uid != pod.uid);
                    pods.push(pod);
                }
                None => waste += 1,
            }
            if waste > way.most_waste {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        if let Err(fault) = cx.peers().pods(query, &mut take).await {
            return Some(List {
                read_at,
                pods: Err(fault),
            });
        }
    }
    (waste <= way.most_waste).then_some(List {
        read_at,
        pods: Ok(found),
    })
}

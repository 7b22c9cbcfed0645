//! `pre-stop --drain`: the node is cordoned, and its pods and their volumes are gone.

use super::evictions::{Evictions, Progress};
use super::options::Drain;
use super::rules::{self, Role};
use crate::api::{Disk, Pod};
use crate::engine::{Assessment, Check, Context, Finding, Stage, State};
use crate::fault::Fault;
use crate::fleet::options::CanStop;
use crate::fleet::spare::{self, Spare};
use crate::liveness::downtime::Downtime;
use crate::update::lifecycle::{Lifecycle, OwnNode};
use crate::update::turn;
use std::collections::HashMap;
use std::time::SystemTime;

pub struct Drained<'a> {
    options: &'a Drain,
    lifecycle: &'a Lifecycle,
    /// For the second check of the budget and quorum.
    spare: Option<Spare<'a>>,
    downtime: Downtime,
    pub evictions: Evictions,
    /// By the namespace and name of their claims.
    disks: HashMap<(String, String), Disk>,
}

pub struct Facts {
    pub own: OwnNode,
    pub is_down: bool,
    /// Read only once the drain itself is over.
    pub peers: Option<Result<spare::Facts, Fault>>,
    pub leaving: Vec<(Pod, Progress)>,
    unmanaged: Vec<Pod>,
    /// The volumes of the pods that stay. `None` while there are still pods to wait for.
    staying: Option<Vec<Disk>>,
}

impl<'a> Drained<'a> {
    pub fn new(options: &'a Drain, lifecycle: &'a Lifecycle, budget: Option<&'a CanStop>) -> Self {
        Self {
            options,
            lifecycle,
            spare: budget.map(Spare::in_one_reading),
            downtime: Downtime::default(),
            evictions: Evictions::default(),
            disks: HashMap::new(),
        }
    }

    async fn disks_of(&mut self, cx: &Context, pods: Vec<&Pod>) -> Result<Vec<Disk>, Fault> {
        let mut disks = Vec::new();
        for pod in pods {
            disks.extend((pod.has_inline_disk && !pod.is_finished()).then_some(Disk::Nameless));
            for claim in &pod.claims {
                let key = (pod.namespace.clone(), claim.clone());
                if !self.disks.contains_key(&key) {
                    match cx.cluster.disk(&pod.namespace, claim).await {
                        Ok(disk) => _ = self.disks.insert(key.clone(), disk.unwrap_or(Disk::Nameless)),
                        Err(fault) if fault.is_denial() => {}
                        Err(fault) => return Err(fault),
                    }
                }
                let disk = self.disks.get(&key).cloned().unwrap_or(Disk::Nameless);
                // The kubelet uses no volume of a finished pod, so none that it uses can be that pod's.
                disks.extend(Some(disk).filter(|disk| *disk != Disk::Nameless || !pod.is_finished()));
            }
        }
        Ok(disks)
    }
}

impl Stage for Drained<'_> {
    type Facts = Facts;

    async fn read(&mut self, cx: &Context) -> Result<Facts, Fault> {
        let name = cx.name().await?.name;
        let pods = cx.cluster.pods_on(&name).await?;
        let own = self
            .lifecycle
            .read(cx)
            .await?
            .ok_or_else(|| Fault::new("its Node was deleted during the drain"))?;
        let node = &own.node;
        let role = |pod: &Pod| rules::role(self.options, pod);
        // An evicted pod reads as finished just before it goes, and still has its volumes.
        let is_leaving = |pod: &Pod| role(pod) == Role::Leaves || (pod.is_terminating && self.evictions.follows(pod));
        let (leaving, others): (Vec<Pod>, Vec<Pod>) = pods.into_iter().partition(is_leaving);
        let (unmanaged, others): (Vec<Pod>, Vec<Pod>) =
            others.into_iter().partition(|pod| role(pod) == Role::Unmanaged);
        let leaving = self.evictions.follow(leaving, node.is_cordoned);
        let mut staying = None;
        if !node.volumes_attached.is_empty() && leaving.iter().all(|(_, progress)| *progress == Progress::Returned) {
            let stayers = others
                .iter()
                .chain(&unmanaged)
                .chain(leaving.iter().map(|(pod, _)| pod));
            staying = Some(
                self.disks_of(
                    cx,
                    stayers
                        .filter(|pod| !(pod.is_terminating && pod.is_finished()))
                        .collect(),
                )
                .await?,
            );
        }
        let is_down = self.downtime.is_down(node, SystemTime::now(), cx.now());
        let mut facts = Facts {
            own,
            is_down,
            peers: None,
            leaving,
            unmanaged,
            staying,
        };
        if self.judge(&facts).is_clear()
            && let Some(spare) = &mut self.spare
        {
            facts.peers = Some(spare.read(cx).await);
        }
        Ok(facts)
    }

    fn judge(
        &self,
        Facts {
            own,
            is_down,
            peers,
            leaving,
            unmanaged,
            staying,
        }: &Facts,
    ) -> Assessment {
        if let Some(objection) = &own.objection {
            return Assessment::of(objection.finding());
        }
        let mut out = match self.spare.as_ref().zip(peers.as_ref()) {
            Some((spare, peers)) => turn::judge(spare, peers, Some(&own.state)),
            None => Assessment::default(),
        };
        if !own.node.is_cordoned {
            out.add(Finding::new(
                Check::Cordon,
                "cordon",
                State::Fail,
                "its cordon was lifted during the drain",
            ));
        }
        out.findings
            .extend(unmanaged.iter().map(|pod| rules::unmanaged(*is_down, pod)));
        rules::pods(*is_down, leaving, &mut out);
        staying
            .iter()
            .for_each(|staying| rules::volumes(&own.node, *is_down, staying, &mut out));
        out
    }
}

//! `pre-stop --drain`: the node is cordoned, and its pods and their volumes are gone.

use super::evictions::{Evictions, Progress};
use super::rules::{self, Role};
use crate::api::{Disk, Node, Pod};
use crate::engine::{Assessment, Check, Context, Finding, Stage, State};
use crate::fault::Fault;
use crate::state::Record;
use crate::update::options::Drain;
use std::collections::HashMap;

pub struct Drained<'a> {
    options: &'a Drain,
    /// As it was written before the drain.
    record: &'a Record,
    pub evictions: Evictions,
    /// By the namespace and name of their claims.
    disks: HashMap<(String, String), Disk>,
}

pub struct Facts {
    pub node: Node,
    /// `None` once somebody has taken its turn or baseline away, as `reset` does. The drain may then not go on.
    pub record: Option<Record>,
    pub leaving: Vec<(Pod, Progress)>,
    unmanaged: Vec<Pod>,
    /// The volumes of the pods that stay. `None` while there are still pods to wait for.
    staying: Option<Vec<Disk>>,
}

impl<'a> Drained<'a> {
    pub fn new(options: &'a Drain, record: &'a Record) -> Self {
        Self {
            options,
            record,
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
        let node = cx
            .cluster
            .node(&name)
            .await?
            .ok_or_else(|| Fault::new("its Node was deleted during the drain"))?;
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
        let is_as_written =
            |record: &Record| record.turn == self.record.turn && record.baseline == self.record.baseline;
        Ok(Facts {
            record: Record::of(&node).ok().filter(is_as_written),
            node,
            leaving,
            unmanaged,
            staying,
        })
    }

    fn judge(
        &self,
        Facts {
            node,
            record,
            leaving,
            unmanaged,
            staying,
        }: &Facts,
    ) -> Assessment {
        if record.is_none() {
            let detail = "its record was removed or changed during the drain";
            return Assessment::of(
                Finding::new(Check::Record, "record", State::Fail, detail).next_step("run pre-stop again"),
            );
        }
        let mut out = Assessment::default();
        if !node.is_cordoned {
            out.add(Finding::new(
                Check::Cordon,
                "cordon",
                State::Fail,
                "its cordon was lifted during the drain",
            ));
        }
        out.findings
            .extend(unmanaged.iter().map(|pod| rules::unmanaged(node, pod)));
        rules::pods(node, leaving, &mut out);
        staying
            .iter()
            .for_each(|staying| rules::volumes(node, staying, &mut out));
        out
    }
}

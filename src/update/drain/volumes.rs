//! The pods' volumes. Those of the pods that have left have to detach, or their replacements cannot attach them.

use crate::api::{Disk, Node, Pod, Volume};
use crate::engine::Context;
use crate::fault::Fault;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Volumes {
    /// By the namespace and name of their claims.
    known: BTreeMap<(String, String), Volume>,
}

impl Volumes {
    pub async fn read(&mut self, cx: &Context, pods: &[&Pod]) -> Result<(), Fault> {
        for (pod, claim) in pods
            .iter()
            .flat_map(|pod| pod.claims.iter().map(move |claim| (pod, claim)))
        {
            if self.get(pod, claim).is_none() {
                let volume = match cx.cluster.volume(&pod.namespace, claim).await {
                    // A kubelet is denied a claim that does not exist.
                    Err(fault) if fault.is_lasting_denial() => None,
                    volume => volume?,
                };
                self.known
                    .insert((pod.namespace.clone(), claim.clone()), volume.unwrap_or_default());
            }
        }
        Ok(())
    }

    pub fn get(&self, pod: &Pod, claim: &str) -> Option<&Volume> {
        self.known.get(&(pod.namespace.clone(), claim.to_owned()))
    }

    pub fn disks_of(&self, pods: &[&Pod]) -> Vec<Disk> {
        let mut disks = Vec::new();
        for pod in pods {
            let claimed = pod
                .claims
                .iter()
                .filter_map(|claim| self.get(pod, claim))
                .map(|volume| volume.disk.clone());
            let own = claimed.chain(pod.has_inline_disk.then_some(Disk::Nameless));
            // The kubelet uses no volume of a finished pod, so none that it uses can be that pod's.
            disks.extend(own.filter(|disk| *disk != Disk::Nameless || !pod.is_finished()));
        }
        disks
    }
}

/// The attached volumes that are of no pod that is still there, and those that may be.
pub fn left_behind<'a>(node: &'a Node, staying: &[Disk]) -> (Vec<&'a String>, Vec<&'a String>) {
    let unclaimed = node
        .volumes_attached
        .iter()
        .filter(|name| !staying.contains(&Disk::Named((*name).clone())));
    unclaimed.partition(|name| !(staying.contains(&Disk::Nameless) && node.volumes_in_use.contains(name)))
}

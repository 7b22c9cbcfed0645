//! The volumes of the pods that have left have to detach, or their replacements cannot attach them.

use super::consent::left_over;
use crate::api::{Disk, Node, Pod};
use crate::engine::{Assessment, Check, Context, Finding, State};
use crate::fault::Fault;
use crate::text;
use std::collections::HashMap;

#[derive(Default)]
pub struct Volumes {
    /// By the namespace and name of their claims.
    disks: HashMap<(String, String), Disk>,
}

impl Volumes {
    pub async fn of(&mut self, cx: &Context, pods: Vec<&Pod>) -> Result<Vec<Disk>, Fault> {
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

/// `staying` are the volumes of the pods that stay, which never detach.
pub fn judge(node: &Node, is_down: bool, staying: &[Disk], out: &mut Assessment) {
    for name in node
        .volumes_attached
        .iter()
        .filter(|name| !staying.contains(&Disk::Named((*name).clone())))
    {
        if staying.contains(&Disk::Nameless) && node.volumes_in_use.contains(name) {
            let detail =
                "not awaited: it is in use, and may be that of a pod which stays and whose volume cannot be told";
            out.add(Finding::new(Check::Drain, name, State::Note, detail));
            continue;
        }
        out.add(
            left_over(is_down, name, "this volume is still attached")
                .brief(format!("volume {} is still attached", text::quote(name)))
                .next_step("kubectl get volumeattachments, and read the CSI driver's log"),
        );
    }
}

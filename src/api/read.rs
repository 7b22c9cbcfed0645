//! The reads of Nodes, and of what belongs to one.

use super::operation::NODE_LEASES;
use super::refusal::not_the_answer;
use super::request::{Length, Take};
use super::{Claim, Cluster, Disk, Lease, Node, Operation, Pod, Service, Volume};
use crate::fault::{Fault, Kind, Seen};
use k8s_openapi::api::storage::v1::CSINode;
use k8s_openapi::api::{coordination::v1 as coordination, core::v1 as core};
use kube::api::ListParams;

/// A page of Nodes and kube's copies of it are most of `cluster`'s memory. Smaller pages take longer.
const NODES_A_PAGE: u32 = 200;

/// A Lease is a tenth of a Node's size, and its page is in memory beside one of Nodes.
const LEASES_A_PAGE: u32 = 500;

impl Cluster {
    pub async fn node(&self, name: &str) -> Seen<Node> {
        self.get(Operation::to::<core::Node>("get", None, name)).await
    }

    /// `keep` sees each Node as its page arrives, so that thousands are never held whole.
    pub async fn nodes<T>(&self, selector: Option<&str>, mut keep: impl FnMut(Node) -> T) -> Result<Vec<T>, Fault> {
        let mut params = ListParams::default().limit(NODES_A_PAGE);
        params.label_selector = selector.map(str::to_owned);
        self.collect(Operation::list::<core::Node>(None), params, |node| Some(keep(node)))
            .await
    }

    /// Stops at the Node for which `take` breaks.
    pub async fn nodes_until(&self, take: Take<'_, Node>) -> Result<(), Fault> {
        let params = ListParams::default().limit(NODES_A_PAGE);
        self.list(Operation::list::<core::Node>(None), params, Length::UntilBreak, take)
            .await
    }

    /// Another node, by a list, since some roles may list Nodes and not get them.
    pub async fn peer(&self, name: &str) -> Seen<Node> {
        let params = ListParams::default().fields(&format!("metadata.name={name}"));
        let nodes: Vec<Node> = self.collect(Operation::list::<core::Node>(None), params, Some).await?;
        Ok(nodes.into_iter().find(|node| node.name == name))
    }

    pub async fn pods_on(&self, node: &str) -> Result<Vec<Pod>, Fault> {
        self.pods_on_node_in(node, None).await
    }

    pub async fn pods_on_node_in(&self, node: &str, namespace: Option<&str>) -> Result<Vec<Pod>, Fault> {
        let params = ListParams::default().fields(&format!("spec.nodeName={node}"));
        self.collect(Operation::list::<core::Pod>(namespace), params, Some)
            .await
    }

    pub async fn leases(&self, namespace: &str, names: &[impl AsRef<str>]) -> Result<Vec<Lease>, Fault> {
        let mut leases = Vec::new();
        for name in names.iter().map(AsRef::as_ref) {
            let lease = self.get(Operation::to::<coordination::Lease>("get", Some(namespace), name));
            leases.push(lease.await?.unwrap_or_else(|| Lease::absent(name)));
        }
        Ok(leases)
    }

    pub async fn node_leases(&self, names: &[impl AsRef<str>]) -> Result<Vec<Lease>, Fault> {
        self.leases(NODE_LEASES, names).await
    }

    pub async fn all_node_leases(&self) -> Result<Vec<Lease>, Fault> {
        let params = ListParams::default().limit(LEASES_A_PAGE);
        let operation = Operation::list::<coordination::Lease>(Some(NODE_LEASES));
        self.collect(operation, params, Some).await
    }

    /// The pods in which kubeadm and RKE2 run etcd.
    pub async fn etcd_pods(&self) -> Result<Vec<Pod>, Fault> {
        let params = ListParams::default().labels("component=etcd");
        self.collect(Operation::list::<core::Pod>(Some("kube-system")), params, Some)
            .await
    }

    /// The drivers in this node's CSINode, of which it may have none.
    pub async fn csi_drivers(&self, node: &str) -> Result<Vec<String>, Fault> {
        let found = self.get_whole::<CSINode>(None, node).await?;
        let drivers = found.into_iter().flat_map(|found| found.spec.drivers);
        Ok(drivers.map(|driver| driver.name).collect())
    }

    /// Those of one namespace, or of all, that `is_wanted` keeps.
    pub async fn services(
        &self,
        namespace: Option<&str>,
        params: ListParams,
        is_wanted: &dyn Fn(&Service) -> bool,
    ) -> Result<Vec<Service>, Fault> {
        let keep = |service| Some(service).filter(is_wanted);
        self.collect(Operation::list::<core::Service>(namespace), params, keep)
            .await
    }

    /// The volume that a claim is bound to.
    pub async fn volume(&self, namespace: &str, claim: &str) -> Seen<Volume> {
        let operation = Operation::to::<core::PersistentVolumeClaim>("get", Some(namespace), claim);
        let Some(claim) = self.get::<Claim>(operation).await? else {
            return Ok(None);
        };
        if claim.volume_name.is_empty() {
            return Ok(Some(Volume {
                disk: Disk::NeverAttached,
                ..Volume::default()
            }));
        }
        let is_for_one_node = claim.access_modes.iter().all(|mode| mode == "ReadWriteOnce");
        let operation = Operation::to::<core::PersistentVolume>("get", None, &claim.volume_name);
        let volume: Option<Volume> = self.get(operation).await?;
        Ok(volume.map(|volume| Volume {
            is_for_one_node,
            ..volume
        }))
    }

    /// The names of the API server's failing checks.
    pub async fn readyz(&self) -> Result<Vec<String>, Fault> {
        let operation = Operation::get_path("/readyz", "answer of /readyz");
        match self.get_text(operation, "/readyz?verbose").await {
            Ok(body) if body.trim() == "ok" || body.trim_end().ends_with("readyz check passed") => Ok(Vec::new()),
            Ok(_) => Err(not_the_answer(&*self.link().await?, operation)),
            Err(Fault {
                kind: Kind::Unready(failing),
                ..
            }) => Ok(failing),
            Err(fault) => Err(fault),
        }
    }
}

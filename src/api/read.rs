//! The reads of Nodes, and of what belongs to one.

use super::operation::NODE_LEASES;
use super::refusal::not_the_answer;
use super::request::{Take, go_on};
use super::{Claim, Cluster, Disk, Lease, Node, Operation, Pod, Service, Volume};
use crate::fault::{Fault, Kind, Seen};
use k8s_openapi::api::storage::v1::CSINode;
use kube::Api;
use kube::api::ListParams;

/// A page of Nodes and kube's copies of it are most of `cluster`'s memory. Smaller pages take longer.
const NODES_A_PAGE: u32 = 200;

/// A Lease is a tenth of a Node's size, and its page is in memory beside one of Nodes.
const LEASES_A_PAGE: u32 = 500;

impl Cluster {
    pub async fn node(&self, name: &str) -> Seen<Node> {
        self.get(None, name).await
    }

    /// `keep` sees each Node as its page arrives, so that thousands are never held whole.
    pub async fn nodes<T>(&self, selector: Option<&str>, mut keep: impl FnMut(Node) -> T) -> Result<Vec<T>, Fault> {
        let params = ListParams {
            label_selector: selector.map(str::to_owned),
            ..ListParams::default()
        };
        let mut nodes = Vec::new();
        self.nodes_until(params, &mut go_on(|node| nodes.push(keep(node))))
            .await?;
        Ok(nodes)
    }

    /// Stops at the Node for which `take` breaks.
    pub async fn nodes_until(&self, params: ListParams, take: Take<'_, Node>) -> Result<(), Fault> {
        self.list(None, params.limit(NODES_A_PAGE), take).await
    }

    /// Another node, by a list, since some roles may list Nodes and not get them.
    pub async fn peer(&self, name: &str) -> Seen<Node> {
        let params = ListParams::default().fields(&format!("metadata.name={name}"));
        let nodes: Vec<Node> = self.collect(None, params).await?;
        Ok(nodes.into_iter().find(|node| node.name == name))
    }

    pub async fn pods_on(&self, node: &str) -> Result<Vec<Pod>, Fault> {
        self.pods_on_node_in(node, None).await
    }

    pub async fn pods_on_node_in(&self, node: &str, namespace: Option<&str>) -> Result<Vec<Pod>, Fault> {
        let params = ListParams::default().fields(&format!("spec.nodeName={node}"));
        self.collect(namespace, params).await
    }

    pub async fn leases(&self, namespace: &str, names: &[impl AsRef<str>]) -> Result<Vec<Lease>, Fault> {
        let mut leases = Vec::new();
        for name in names.iter().map(AsRef::as_ref) {
            let lease = self.get(Some(namespace), name).await?;
            leases.push(lease.unwrap_or_else(|| Lease::absent(name)));
        }
        Ok(leases)
    }

    pub async fn node_leases(&self, names: &[impl AsRef<str>]) -> Result<Vec<Lease>, Fault> {
        self.leases(NODE_LEASES, names).await
    }

    pub async fn all_node_leases(&self) -> Result<Vec<Lease>, Fault> {
        let params = ListParams::default().limit(LEASES_A_PAGE);
        self.collect(Some(NODE_LEASES), params).await
    }

    /// The pods in which kubeadm and RKE2 run etcd.
    pub async fn etcd_pods(&self) -> Result<Vec<Pod>, Fault> {
        let params = ListParams::default().labels("component=etcd");
        self.collect(Some("kube-system"), params).await
    }

    /// The drivers in this node's CSINode, of which it may have none.
    pub async fn csi_drivers(&self, node: &str) -> Result<Vec<String>, Fault> {
        let found = self.get_whole::<CSINode>(Api::all, None, node).await?;
        Ok(found
            .into_iter()
            .flat_map(|found| found.spec.drivers)
            .map(|driver| driver.name)
            .collect())
    }

    /// Those of one namespace, or of all.
    pub async fn services(&self, namespace: Option<&str>, params: ListParams) -> Result<Vec<Service>, Fault> {
        self.collect(namespace, params).await
    }

    /// Those of one namespace, or of all, that `is_wanted` keeps.
    pub async fn services_that(
        &self,
        namespace: Option<&str>,
        is_wanted: &dyn Fn(&Service) -> bool,
    ) -> Result<Vec<Service>, Fault> {
        let mut services = Vec::new();
        let keep = |service| services.extend(Some(service).filter(is_wanted));
        self.list(namespace, ListParams::default(), &mut go_on(keep)).await?;
        Ok(services)
    }

    /// The volume that a claim is bound to.
    pub async fn volume(&self, namespace: &str, claim: &str) -> Seen<Volume> {
        let Some(claim) = self.get::<Claim>(Some(namespace), claim).await? else {
            return Ok(None);
        };
        if claim.volume_name.is_empty() {
            return Ok(Some(Volume {
                disk: Disk::NeverAttached,
                ..Volume::default()
            }));
        }
        let is_for_one_node = claim.access_modes.iter().all(|mode| mode == "ReadWriteOnce");
        let volume: Option<Volume> = self.get(None, &claim.volume_name).await?;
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

//! Lists a node's ResourceSlices, in whichever version of their API the server has.

use super::object::ResourceSlice;
use super::{Cluster, Operation};
use crate::fault::{Fault, Kind, Seen};
use kube::api::ListParams;

/// Newest first. Versions before these describe devices in another way.
const VERSIONS: [&str; 4] = [
    "resource.k8s.io/v1",
    "resource.k8s.io/v1beta2",
    "resource.k8s.io/v1beta1",
    "resource.k8s.io/v1alpha3",
];

#[derive(Default)]
pub struct SliceReader {
    /// The version that discovery named. Until it has, the newest is tried, which saves a request on most servers.
    discovered: Option<&'static str>,
}

impl SliceReader {
    /// `None` if the server has no such API.
    pub async fn read(&mut self, cluster: &Cluster, node: &str) -> Seen<Vec<ResourceSlice>> {
        let tried = self.discovered.unwrap_or(VERSIONS[0]);
        let fault = match list(cluster, tried, node).await {
            Ok(slices) => return Ok(Some(slices)),
            Err(fault) => fault,
        };
        // Authorization comes before routing, so an API that the server lacks can be denied.
        let may_be_lacking =
            matches!(fault.kind, Kind::NotServed | Kind::Refused) || (fault.is_denial() && self.discovered.is_none());
        if !may_be_lacking {
            return Err(fault);
        }
        self.discovered = discover(cluster).await?;
        match self.discovered {
            None => Ok(None),
            Some(version) if version == tried => Err(fault),
            Some(version) => list(cluster, version, node).await.map(Some),
        }
    }
}

async fn list(cluster: &Cluster, api_version: &'static str, node: &str) -> Result<Vec<ResourceSlice>, Fault> {
    let params = ListParams::default().fields(&format!("spec.nodeName={node}"));
    let mut operation = Operation::list::<k8s_openapi::api::resource::v1::ResourceSlice>(None);
    operation.api_version = api_version;
    cluster.collect(operation, params, Some).await
}

/// It asks for all groups, since a 404 for one could as well be a proxy's.
async fn discover(cluster: &Cluster) -> Seen<&'static str> {
    let operation = Operation::get_path("/apis", "list of API groups");
    let groups = cluster
        .call(operation, async |client| client.list_api_groups().await)
        .await?
        .groups;
    if groups.is_empty() {
        // k8s-openapi reads `{}` as a list of no groups, and every API server has some.
        return Err(super::refusal::not_the_answer(&*cluster.link().await?, operation));
    }
    let served = || groups.iter().flat_map(|group| &group.versions);
    let is_served = |version: &&str| served().any(|it| it.group_version == *version);
    Ok(VERSIONS.into_iter().find(is_served))
}

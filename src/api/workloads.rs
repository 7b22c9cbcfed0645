//! What a drain reads beyond its own node: other pods, and how many their controllers want.

use super::node_name::is_dns_name;
use super::refusal::not_the_answer;
use super::{Cluster, Node, Object, Operation, Pod};
use crate::fault::{Fault, Kind, Seen};
use kube::Api;
use kube::api::{ApiResource, DynamicObject, ListParams};

/// Pods are large, and a namespace can have thousands.
const PODS_A_PAGE: u32 = 100;

/// A kind that has the `scale` subresource, by its API version and its plural.
pub fn scalable_kind(api_version: &str, plural: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource {
        group: group.into(),
        version: version.into(),
        api_version: api_version.into(),
        kind: String::new(),
        plural: plural.into(),
    }
}

impl Cluster {
    /// `take` sees each pod as its page arrives, so that those of no interest are never held together.
    pub async fn pods_in(&self, namespace: &str, take: &mut dyn FnMut(Pod)) -> Result<(), Fault> {
        let params = ListParams::default().limit(PODS_A_PAGE);
        self.list(
            &|client| Api::namespaced(client, namespace),
            Some(namespace),
            params,
            take,
        )
        .await
    }

    /// Fails as `pods_in` would for want of a permission, at next to no cost.
    pub async fn try_pods_in(&self, namespace: &str) -> Result<(), Fault> {
        let list = async |client| {
            Api::<Object<Pod>>::namespaced(client, namespace)
                .list(&ListParams::default().limit(1))
                .await
        };
        self.call(Operation::to::<Object<Pod>>("list", Some(namespace), ""), list)
            .await
            .map(drop)
    }

    pub async fn has_only_one_node(&self) -> Result<bool, Fault> {
        let list = async |client| {
            Api::<Object<Node>>::all(client)
                .list(&ListParams::default().limit(2))
                .await
        };
        Ok(self
            .call(Operation::to::<Object<Node>>("list", None, ""), list)
            .await?
            .items
            .len()
            == 1)
    }

    /// Asks discovery, since a 404 for a custom resource's `scale` does not say whether it is the object that is missing.
    pub async fn scalable(&self, api_version: &str, kind: &str) -> Seen<ApiResource> {
        // An owner reference can hold any text, and kube puts this one into the URL as it is.
        if !api_version.splitn(2, '/').all(is_dns_name) {
            return Ok(None);
        }
        let discover = async |client: kube::Client| match api_version.contains('/') {
            true => client.list_api_group_resources(api_version).await,
            false => client.list_core_api_resources(api_version).await,
        };
        let resources = match self
            .call(Operation::get_path("/apis", "APIResourceList"), discover)
            .await
        {
            Err(fault) if fault.kind == Kind::NotServed || fault.kind == Kind::Refused => return Ok(None),
            found => found?.resources,
        };
        let has_scale = |plural: &str| {
            resources
                .iter()
                .any(|it| it.name.strip_suffix("/scale") == Some(plural))
        };
        let found = resources
            .iter()
            .find(|it| it.kind.eq_ignore_ascii_case(kind) && has_scale(&it.name));
        Ok(found.map(|it| scalable_kind(api_version, &it.name)))
    }

    /// How many replicas a controller wants. `None` if it is gone.
    pub async fn replicas(&self, kind: &ApiResource, namespace: &str, name: &str) -> Seen<u32> {
        let operation = Operation {
            verb: "get",
            resource: "*/scale",
            answer: "Scale",
            namespace: Some(namespace),
            name,
        };
        let get = async |client| {
            Api::<DynamicObject>::namespaced_with(client, namespace, kind)
                .get_scale(name)
                .await
        };
        let scale = match self.call(operation, get).await {
            // The kind is known to have a scale, so a 404 is about the object.
            Err(fault) if fault.kind == Kind::NotServed => return Ok(None),
            found => found?,
        };
        match scale.spec {
            Some(spec) => Ok(Some(spec.replicas.unwrap_or(0).unsigned_abs())),
            None => Err(not_the_answer(&*self.link().await?, operation)),
        }
    }
}

//! What a drain reads beyond its own node: other pods, what their controllers want, and the webhooks on Nodes.

use super::node_name::is_dns_name;
use super::object::DisruptionBudget;
use super::object::webhook::Configurations;
use super::refusal::not_the_answer;
use super::request::{Length, Take};
use super::{Cluster, Operation, Pod, Selector, WorkloadSpec};
use crate::fault::{Fault, Kind, Seen};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::{apps::v1 as apps, core::v1 as core};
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

/// One list of pods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodQuery<'a> {
    /// `None` stands for all.
    pub namespace: Option<&'a str>,
    /// A label selector, which may be empty.
    pub labels: String,
}

impl Cluster {
    pub async fn pods(&self, query: &PodQuery<'_>, take: Take<'_, Pod>) -> Result<(), Fault> {
        let params = ListParams::default().labels(&query.labels).limit(PODS_A_PAGE);
        self.list(
            Operation::list::<core::Pod>(query.namespace),
            params,
            Length::UntilBreak,
            take,
        )
        .await
    }

    /// The whole spec of a Deployment, StatefulSet or DaemonSet. `None` if it is gone.
    pub async fn controller(&self, kind: &str, namespace: &str, name: &str) -> Seen<WorkloadSpec> {
        let operation = match kind {
            _ if !is_dns_name(namespace) || !is_dns_name(name) => return Ok(None),
            "daemonset" => Operation::to::<apps::DaemonSet>,
            "statefulset" => Operation::to::<apps::StatefulSet>,
            _ => Operation::to::<apps::Deployment>,
        };
        self.get(operation("get", Some(namespace), name)).await
    }

    /// `None` if it is gone.
    pub async fn disruption_budget(&self, namespace: &str, name: &str) -> Seen<DisruptionBudget> {
        if !is_dns_name(name) {
            return Ok(None);
        }
        self.get(Operation::to::<PodDisruptionBudget>("get", Some(namespace), name))
            .await
    }

    /// `path` is `namespace/name`.
    pub async fn is_daemon_set_gone(&self, path: &str) -> Result<bool, Fault> {
        let Some((namespace, name)) = path.split_once('/').filter(|(a, b)| is_dns_name(a) && is_dns_name(b)) else {
            return Ok(false);
        };
        let found = self.controller("daemonset", namespace, name).await?;
        Ok(found.is_none_or(|spec| spec.replicas == Some(0)))
    }

    /// How many pods a ReplicaSet wants. One that is gone wants none.
    pub async fn replica_set_size(&self, namespace: &str, name: &str) -> Result<u32, Fault> {
        let scale = self
            .scale(&scalable_kind("apps/v1", "replicasets"), namespace, name)
            .await?;
        Ok(scale.and_then(|scale| scale.replicas).unwrap_or(0))
    }

    /// The Services, as `namespace/name`, of the webhooks without which no Node can be updated.
    pub async fn node_webhooks(&self) -> Result<Vec<String>, Fault> {
        let mut services = Vec::new();
        for resource in ["validatingwebhookconfigurations", "mutatingwebhookconfigurations"] {
            let operation = Operation {
                verb: "list",
                ..Operation::get_path(resource, "webhook configuration")
            };
            let text = self
                .get_text(operation, &format!("/apis/admissionregistration.k8s.io/v1/{resource}"))
                .await?;
            match serde_json::from_str::<Configurations>(&text) {
                Ok(list) => services.extend(list.needed_for_nodes()),
                Err(_) => return Err(not_the_answer(&*self.link().await?, operation)),
            }
        }
        Ok(services)
    }

    pub async fn has_admission_policies(&self) -> Result<bool, Fault> {
        let discover =
            async |client: kube::Client| client.list_api_group_resources("admissionregistration.k8s.io/v1").await;
        let served = self
            .call(Operation::get_path("/apis", "APIResourceList"), discover)
            .await?;
        Ok(served
            .resources
            .iter()
            .any(|it| it.name == "validatingadmissionpolicies"))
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

    /// As much as a controller's `scale` says. `None` if it is gone.
    pub async fn scale(&self, kind: &ApiResource, namespace: &str, name: &str) -> Seen<WorkloadSpec> {
        let operation = Operation {
            namespace: Some(namespace),
            name,
            ..Operation::get_path("*/scale", "Scale")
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
        let Some(spec) = scale.spec else {
            return Err(not_the_answer(&*self.link().await?, operation));
        };
        let selector = scale.status.and_then(|status| status.selector);
        Ok(Some(WorkloadSpec {
            replicas: Some(spec.replicas.unwrap_or(0).unsigned_abs()),
            labels: selector
                .and_then(|text| text.parse::<Selector>().ok())
                .map(Selector::into_required_labels)
                .unwrap_or_default(),
            ..WorkloadSpec::default()
        }))
    }
}

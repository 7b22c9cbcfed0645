//! What a drain reads beyond its own node: other pods, and how many their controllers want.

use super::object::Unused;
use super::refusal::not_the_answer;
use super::{Cluster, Node, Object, Operation, Pod};
use crate::fault::{Fault, Kind, Seen};
use kube::Api;
use kube::api::ListParams;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// Pods are large, and a namespace can have thousands.
const PODS_A_PAGE: u32 = 100;

/// An owner reference can hold any text.
const NOT_IN_A_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// A kind that has the `scale` subresource.
#[derive(Clone, Debug)]
pub struct Scalable {
    pub api_version: String,
    /// Its plural, as in a URL.
    pub resource: String,
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NOT_IN_A_NAME).to_string()
}

fn path_of(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escaped(group), escaped(version)),
        None => format!("/api/{}", escaped(api_version)),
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
        let path = format!("/api/v1/namespaces/{}/pods?limit=1", escaped(namespace));
        self.get_text(Operation::to::<Object<Pod>>("list", Some(namespace), ""), &path)
            .await
            .map(drop)
    }

    pub async fn has_only_one_node(&self) -> Result<bool, Fault> {
        #[derive(Deserialize)]
        struct Page {
            items: Vec<Unused>,
        }
        let page: Page = self
            .get_json(Operation::to::<Object<Node>>("list", None, ""), "/api/v1/nodes?limit=2")
            .await?;
        Ok(page.items.len() == 1)
    }

    /// Asks discovery, since a 404 for a custom resource's `scale` does not say whether it is the object that is missing.
    pub async fn scalable(&self, api_version: &str, kind: &str) -> Seen<Scalable> {
        #[derive(Deserialize)]
        struct Resources {
            resources: Vec<Resource>,
        }
        #[derive(Deserialize)]
        struct Resource {
            name: String,
            kind: String,
        }
        let operation = Operation {
            verb: "get",
            resource: "/apis",
            answer: "APIResourceList",
            namespace: None,
            name: "",
        };
        let resources = match self.get_json::<Resources>(operation, &path_of(api_version)).await {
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
        Ok(found.map(|it| Scalable {
            api_version: api_version.to_owned(),
            resource: it.name.clone(),
        }))
    }

    /// How many replicas a controller wants. `None` if it is gone.
    pub async fn replicas(&self, kind: &Scalable, namespace: &str, name: &str) -> Seen<u32> {
        #[derive(Deserialize)]
        struct Scale {
            spec: Spec,
        }
        #[derive(Deserialize)]
        struct Spec {
            #[serde(default)]
            replicas: u32,
        }

        let operation = Operation {
            verb: "get",
            resource: "*/scale",
            answer: "Scale",
            namespace: Some(namespace),
            name,
        };
        let path = format!(
            "{}/namespaces/{}/{}/{}/scale",
            path_of(&kind.api_version),
            escaped(namespace),
            escaped(&kind.resource),
            escaped(name)
        );
        match self.get_json::<Scale>(operation, &path).await {
            // The kind is known to have a scale, so a 404 is about the object.
            Err(fault) if fault.kind == Kind::NotServed => Ok(None),
            found => Ok(Some(found?.spec.replicas)),
        }
    }

    async fn get_json<T: DeserializeOwned>(&self, operation: Operation<'_>, path: &str) -> Result<T, Fault> {
        match serde_json::from_str(&self.get_text(operation, path).await?) {
            Ok(answer) => Ok(answer),
            Err(_) => Err(not_the_answer(&*self.link().await?, operation)),
        }
    }
}

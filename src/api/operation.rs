//! What a request asks for.

use k8s_openapi::Resource;
use kube::core::Request;

pub const NODE_LEASES: &str = "kube-node-lease";

/// A request, as its URL, RBAC and our messages describe it.
#[derive(Clone, Copy, Default)]
pub struct Operation<'a> {
    pub verb: &'static str,
    pub api_version: &'static str,
    /// With its subresource, if it has one.
    pub resource: &'static str,
    /// What a good reply holds.
    pub answer: &'static str,
    /// `None` stands for all namespaces, or for a kind that has none.
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Operation<'a> {
    pub fn to<K: Resource>(verb: &'static str, namespace: Option<&'a str>, name: &'a str) -> Self {
        Self {
            verb,
            api_version: K::API_VERSION,
            resource: K::URL_PATH_SEGMENT,
            answer: K::KIND,
            namespace,
            name,
        }
    }

    pub fn list<K: Resource>(namespace: Option<&'a str>) -> Self {
        Self::to::<K>("list", namespace, "")
    }

    /// For a path that is no resource's.
    pub fn get_path(path: &'static str, answer: &'static str) -> Self {
        Self {
            verb: "get",
            resource: path,
            answer,
            ..Self::default()
        }
    }

    /// kube's maker of requests for objects of this kind.
    pub fn requests(self) -> Request {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = self.namespace.map(|it| format!("namespaces/{it}/")).unwrap_or_default();
        let plural = self.resource.split('/').next().unwrap_or_default();
        Request::new(format!("/{root}/{}/{scope}{plural}", self.api_version))
    }

    pub(super) fn is_read(self) -> bool {
        matches!(self.verb, "get" | "list")
    }

    /// What RBAC must allow, in its own words: "get leases in kube-system".
    pub(super) fn permission(self) -> String {
        let scope = self.namespace.map(|it| format!(" in {it}")).unwrap_or_default();
        format!("{} {}{scope}", self.verb, self.resource)
    }
}

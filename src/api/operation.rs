//! What a request asks for.

use kube::Resource;
use std::borrow::Cow;

pub const NODE_LEASES: &str = "kube-node-lease";

/// A request, as RBAC and our messages describe it.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    pub verb: &'static str,
    pub resource: &'static str,
    /// What a good reply holds.
    pub answer: &'static str,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Operation<'a> {
    pub fn to<K: Resource<DynamicType = ()>>(verb: &'static str, namespace: Option<&'a str>, name: &'a str) -> Self {
        let word = |word: Cow<'static, str>| if let Cow::Borrowed(word) = word { word } else { "object" };
        Self {
            verb,
            resource: word(K::plural(&())),
            answer: word(K::kind(&())),
            namespace,
            name,
        }
    }

    /// For a path that is no resource's.
    pub fn get_path(path: &'static str, answer: &'static str) -> Self {
        Self {
            verb: "get",
            resource: path,
            answer,
            namespace: None,
            name: "",
        }
    }

    pub(super) fn is_read(self) -> bool {
        matches!(self.verb, "get" | "list")
    }

    /// What RBAC must allow, in its own words: "get leases in kube-system".
    pub(super) fn permission(self) -> String {
        let scope = self
            .namespace
            .map(|namespace| format!(" in {namespace}"))
            .unwrap_or_default();
        format!("{} {}{scope}", self.verb, self.resource)
    }
}

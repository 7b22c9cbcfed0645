//! Gets, lists and deletes API objects.

use super::api::{Api, PAGE_LIMIT};
use crate::connect::REQUEST_LIMIT;
use crate::snapshot::{Fault, FromObject, Node, Reading};
use k8s_openapi::Resource as _;
use kube::Resource as _;
use kube::api::{DeleteParams, GetParams, ListParams, Preconditions};
use kube::core::Request;

/// Small enough that a page of large Nodes stays far below the limit on a reply.
const PAGE_SIZE: u32 = 250;

/// Twenty times the largest cluster that Kubernetes supports: a list this long never ends.
const LIST_LIMIT: usize = 100_000;

pub fn collection<T: FromObject>(namespace: Option<&str>) -> Request {
    Request::new(T::Api::url_path(&(), namespace))
}

/// What RBAC must allow, in its own words: "get leases in kube-system".
fn permission<T: FromObject>(verb: &str, namespace: Option<&str>) -> String {
    let scope = namespace.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
    format!("{verb} {}{scope}", T::Api::URL_PATH_SEGMENT)
}

// No request names a resourceVersion, so none is answered from a cache that may be stale.
impl Api {
    pub async fn object<T: FromObject>(&mut self, namespace: Option<&str>, name: &str) -> Reading<T> {
        let reply = self.send(collection::<T>(namespace).get(name, &GetParams::default()), REQUEST_LIMIT).await?;
        reply.object(name, &permission::<T>("get", namespace))
    }

    /// `trim` sees each item as its page arrives, and can drop what is no longer needed.
    pub async fn list<T: FromObject>(
        &mut self,
        namespace: Option<&str>,
        params: ListParams,
        trim: impl Fn(T) -> T,
    ) -> Result<Vec<T>, Fault> {
        let mut params = params.limit(PAGE_SIZE);
        let mut items = Vec::new();
        while items.len() <= LIST_LIMIT {
            let reply = self.send(collection::<T>(namespace).list(&params), PAGE_LIMIT).await?;
            let page = reply.page::<T>(&permission::<T>("list", namespace))?;
            items.extend(page.items.into_iter().map(T::from_object).map(&trim));
            if page.metadata.next_page.is_empty() {
                return Ok(items);
            }
            params.continue_token = Some(page.metadata.next_page);
        }
        Err(Fault::new(format!("the list of {} is longer than the limit of {LIST_LIMIT}", T::Api::URL_PATH_SEGMENT)))
    }

    /// Deletes the Node only if it is still just as it was judged.
    ///
    /// The uid guards against a new Node; the resourceVersion against a new machine that took over this one.
    pub async fn delete(&mut self, node: &Node) -> Reading<()> {
        let preconditions =
            Preconditions { uid: Some(node.uid.clone()), resource_version: Some(node.resource_version.clone()) };
        let params = DeleteParams::default().preconditions(preconditions);
        let reply = self.send(collection::<Node>(None).delete(&node.name, &params), REQUEST_LIMIT).await?;
        if reply.is_absence_of::<Node>(&node.name) {
            Ok(None)
        } else if reply.status.is_success() {
            Ok(Some(()))
        } else {
            Err(reply.refusal("answer to a deletion", Some(&permission::<Node>("delete", None))))
        }
    }
}

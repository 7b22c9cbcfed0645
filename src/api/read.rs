//! Gets and lists. No request names a resourceVersion, so none is answered from a cache that may be stale.

use super::object::{Slim, bounded};
use super::operation::NODE_LEASES;
use super::refusal::not_the_answer;
use super::{Claim, Cluster, Disk, Lease, Node, Object, Operation, Pod, Service, Volume};
use crate::fault::{Fault, Kind, Seen, or_absent};
use k8s_openapi::api::storage::v1::CSINode;
use kube::api::{GetParams, ListParams, ObjectList};
use kube::core::Request;
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use std::fmt::Debug;
use std::ops::ControlFlow;
use std::time::{Duration, SystemTime};
use tokio::time::Instant;

/// Small enough that a page of large objects stays far below the limit on a reply.
const PAGE_SIZE: u32 = 250;

/// A page of Nodes and kube's copies of it are most of `cluster`'s memory. Smaller pages take longer.
const NODES_A_PAGE: u32 = 200;

/// A Lease is a tenth of a Node's size, and its page is in memory beside one of Nodes.
const LEASES_A_PAGE: u32 = 500;

/// A page of a list costs a busy server far more than one object.
const PAGE_TIME_LIMIT: Duration = Duration::from_secs(15);

/// Twenty times the largest cluster that Kubernetes supports: a list this long never ends.
const ITEM_LIMIT: usize = 100_000;

const PAGE_LIMIT: usize = 1000;

const LIST_SIZE_LIMIT: usize = 256 << 20;

/// Is given each item of a list as its page arrives, and can end the list early.
pub type Take<'a, T> = &'a mut dyn FnMut(T) -> ControlFlow<()>;

fn go_on<T>(mut take: impl FnMut(T)) -> impl FnMut(T) -> ControlFlow<()> {
    move |item| {
        take(item);
        ControlFlow::Continue(())
    }
}

/// `None` stands for all namespaces.
pub(super) fn in_namespace<K>(namespace: Option<&str>) -> impl Fn(Client) -> Api<K>
where
    K: Resource<DynamicType = (), Scope = kube::core::NamespaceResourceScope>,
{
    move |client| match namespace {
        Some(namespace) => Api::namespaced(client, namespace),
        None => Api::all(client),
    }
}

impl Cluster {
    pub async fn node(&self, name: &str) -> Seen<Node> {
        self.get(Api::all, None, name).await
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
        self.list(&Api::all, None, params.limit(NODES_A_PAGE), take).await
    }

    /// Another node, by a list, since some roles may list Nodes and not get them.
    pub async fn peer(&self, name: &str) -> Seen<Node> {
        let params = ListParams::default().fields(&format!("metadata.name={name}"));
        let nodes: Vec<Node> = self.collect(&Api::all, None, params).await?;
        Ok(nodes.into_iter().find(|node| node.name == name))
    }

    pub async fn pods_on(&self, node: &str) -> Result<Vec<Pod>, Fault> {
        self.pods_on_node_in(node, None).await
    }

    pub async fn pods_on_node_in(&self, node: &str, namespace: Option<&str>) -> Result<Vec<Pod>, Fault> {
        self.collect(
            &in_namespace(namespace),
            namespace,
            ListParams::default().fields(&format!("spec.nodeName={node}")),
        )
        .await
    }

    pub async fn leases(&self, namespace: &str, names: &[impl AsRef<str>]) -> Result<Vec<Lease>, Fault> {
        let mut leases = Vec::new();
        for name in names.iter().map(AsRef::as_ref) {
            let lease = self
                .get(|client| Api::namespaced(client, namespace), Some(namespace), name)
                .await?;
            leases.push(lease.unwrap_or_else(|| Lease::absent(name)));
        }
        Ok(leases)
    }

    pub async fn node_leases(&self, names: &[impl AsRef<str>]) -> Result<Vec<Lease>, Fault> {
        self.leases(NODE_LEASES, names).await
    }

    pub async fn all_node_leases(&self) -> Result<Vec<Lease>, Fault> {
        self.collect(
            &|client| Api::namespaced(client, NODE_LEASES),
            Some(NODE_LEASES),
            ListParams::default().limit(LEASES_A_PAGE),
        )
        .await
    }

    /// The pods in which kubeadm and RKE2 run etcd.
    pub async fn etcd_pods(&self) -> Result<Vec<Pod>, Fault> {
        self.collect(
            &|client| Api::namespaced(client, "kube-system"),
            Some("kube-system"),
            ListParams::default().labels("component=etcd"),
        )
        .await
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
        self.collect(&in_namespace(namespace), namespace, params).await
    }

    /// Those of one namespace, or of all, that `is_wanted` keeps.
    pub async fn services_that(
        &self,
        namespace: Option<&str>,
        is_wanted: &dyn Fn(&Service) -> bool,
    ) -> Result<Vec<Service>, Fault> {
        let (mut services, params) = (Vec::new(), ListParams::default().limit(PAGE_SIZE));
        let keep = |service| services.extend(Some(service).filter(is_wanted));
        self.list(&in_namespace(namespace), namespace, params, &mut go_on(keep))
            .await?;
        Ok(services)
    }

    /// The volume that a claim is bound to.
    pub async fn volume(&self, namespace: &str, claim: &str) -> Seen<Volume> {
        let claim: Option<Claim> = self.get(in_namespace(Some(namespace)), Some(namespace), claim).await?;
        let Some(Claim {
            volume_name,
            access_modes,
        }) = claim
        else {
            return Ok(None);
        };
        if volume_name.is_empty() {
            return Ok(Some(Volume {
                disk: Disk::NeverAttached,
                ..Volume::default()
            }));
        }
        let is_for_one_node = access_modes.iter().all(|mode| mode == "ReadWriteOnce");
        let volume: Option<Volume> = self.get(Api::all, None, &volume_name).await?;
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

    pub(super) async fn get_text(&self, operation: Operation<'_>, path: &str) -> Result<String, Fault> {
        let request = http::Request::get(path)
            .body(Vec::new())
            .map_err(kube::Error::HttpError);
        self.call(operation, async |client| client.request_text(request?).await)
            .await
    }

    pub(super) async fn get<T: Slim>(
        &self,
        api: impl FnOnce(Client) -> Api<Object<T>>,
        namespace: Option<&str>,
        name: &str,
    ) -> Seen<T> {
        let path = api(self.link().await?.client.clone()).resource_url().to_owned();
        self.get_at(path, Operation::to::<Object<T>>("get", namespace, name))
            .await
    }

    /// `path` is that of the objects of its kind.
    pub(super) async fn get_at<T: Slim>(&self, path: String, operation: Operation<'_>) -> Seen<T> {
        let name = operation.name;
        let get = async |client: Client| {
            let request = Request::new(path).get(name, &GetParams::default());
            with_date::<Object<T>>(&client, request).await
        };
        let Some((object, date)) = or_absent(self.call(operation, get).await)? else {
            return Ok(None);
        };
        if object.kind != operation.answer || object.meta().name.as_deref() != Some(name) {
            return Err(not_the_answer(&*self.link().await?, operation));
        }
        Ok(Some(object.into_slim().served_at(date)))
    }

    pub(super) async fn get_whole<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned>(
        &self,
        api: impl FnOnce(Client) -> Api<K>,
        namespace: Option<&str>,
        name: &str,
    ) -> Seen<K> {
        let operation = Operation::to::<K>("get", namespace, name);
        match or_absent(self.call(operation, async |client| api(client).get(name).await).await)? {
            // k8s-openapi reads `{}` as an object of any kind.
            Some(object) if object.meta().name.as_deref() != Some(name) => {
                Err(not_the_answer(&*self.link().await?, operation))
            }
            object => Ok(object),
        }
    }

    pub(super) async fn collect<T: Slim>(
        &self,
        api: &dyn Fn(Client) -> Api<Object<T>>,
        namespace: Option<&str>,
        mut params: ListParams,
    ) -> Result<Vec<T>, Fault> {
        params.limit.get_or_insert(PAGE_SIZE);
        let mut items = Vec::new();
        self.list(api, namespace, params, &mut go_on(|item| items.push(item)))
            .await?;
        Ok(items)
    }

    /// For a kind whose path depends on the version that the server has.
    pub(super) async fn collect_at<T: Slim>(&self, path: String, params: ListParams) -> Result<Vec<T>, Fault> {
        let mut items = Vec::new();
        self.list_at(path, None, params.limit(PAGE_SIZE), &mut go_on(|item| items.push(item)))
            .await?;
        Ok(items)
    }

    pub(super) async fn list<T: Slim>(
        &self,
        api: &dyn Fn(Client) -> Api<Object<T>>,
        namespace: Option<&str>,
        params: ListParams,
        take: Take<'_, T>,
    ) -> Result<(), Fault> {
        let path = api(self.link().await?.client.clone()).resource_url().to_owned();
        self.list_at(path, namespace, params, take).await
    }

    async fn list_at<T: Slim>(
        &self,
        path: String,
        namespace: Option<&str>,
        mut params: ListParams,
        take: Take<'_, T>,
    ) -> Result<(), Fault> {
        let (link, operation) = (self.link().await?, Operation::to::<Object<T>>("list", namespace, ""));
        self.pace.admit_read().await;
        let requests = Request::new(path);
        let mut snapshot_date = None;
        let (began, received_before, mut items) = (Instant::now(), link.received(), 0);
        let list = format!("the list of {} from {}", operation.resource, link.label());
        self.waiting_for.replace(format!("an answer from {}", link.label()));
        bounded::scope(async {
            for pages in 1.. {
                let request = with_date::<ObjectList<Object<T>>>(&link.client, requests.list(&params));
                let (page, date) = self.send(&link, operation, PAGE_TIME_LIMIT, request).await?;
                // Every page shows the objects as they were at the first, so a later date would make them look older.
                let date = *snapshot_date.get_or_insert(date);
                // kube calls a list that lacks an apiVersion "List". Its items then have to speak for it.
                let kind = page.types.kind.strip_suffix("List");
                if kind != Some(operation.answer) && (kind != Some("") || page.items.is_empty()) {
                    return Err(not_the_answer(&link, operation));
                }
                items += page.items.len();
                let next = page.metadata.continue_.filter(|token| !token.is_empty());
                let is_stuck = next.is_some() && next == params.continue_token;
                if let Some(limit) = limit_passed(pages, items, link.received() - received_before, is_stuck) {
                    return Err(Fault::new(format!("paging through {list} does not end: {limit}")));
                }
                let mut objects = page.items.into_iter();
                if objects.any(|object| take(object.into_slim().served_at(date)).is_break()) || next.is_none() {
                    break;
                }
                params.continue_token = next;
                self.waiting_for.replace(format!("the end of paging through {list}"));
                self.pace.admit_further_page().await;
            }
            self.pace.count_listing(began.elapsed());
            Ok(())
        })
        .await
    }
}

/// The object in a reply, and the reply's `Date`, which `kube::Api` would drop.
async fn with_date<K: DeserializeOwned>(
    client: &Client,
    request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
) -> kube::Result<(K, Option<SystemTime>)> {
    let (text, date) = text_with_date(client, request.map_err(kube::Error::BuildRequest)?).await?;
    Ok((serde_json::from_str(&text).map_err(kube::Error::SerdeError)?, date))
}

/// Apart from `with_date`, so that it is compiled once and not for each kind of object.
async fn text_with_date(
    client: &Client,
    request: http::Request<Vec<u8>>,
) -> kube::Result<(String, Option<SystemTime>)> {
    let (head, body) = client.send(request.map(Into::into)).await?.into_parts();
    let date = head.headers.get(http::header::DATE);
    let date = date.and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
    let text = String::from_utf8(body.collect_bytes().await?.into()).map_err(kube::Error::FromUtf8)?;
    Ok((text, date))
}

fn limit_passed(pages: usize, items: usize, bytes: usize, is_stuck: bool) -> Option<String> {
    if is_stuck {
        Some("each page points to the same next page".into())
    } else if pages > PAGE_LIMIT {
        Some(format!("it is past the limit of {PAGE_LIMIT} pages"))
    } else if items > ITEM_LIMIT {
        Some(format!("it is past the limit of {ITEM_LIMIT} items"))
    } else {
        (bytes > LIST_SIZE_LIMIT).then(|| format!("it is past the limit of {} MiB", LIST_SIZE_LIMIT >> 20))
    }
}

//! One get, or one list page by page. No request names a resourceVersion, so none is answered from a cache that may be stale.

use super::object::{Slim, bounded};
use super::refusal::not_the_answer;
use super::{Cluster, Object, Operation};
use crate::fault::{Fault, Seen, or_absent};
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

/// A page of a list costs a busy server far more than one object.
const PAGE_TIME_LIMIT: Duration = Duration::from_secs(15);

/// Twenty times the largest cluster that Kubernetes supports: a list this long never ends.
const ITEM_LIMIT: usize = 100_000;

const PAGE_LIMIT: usize = 1000;

const LIST_SIZE_LIMIT: usize = 256 << 20;

/// Is given each item of a list as its page arrives, and can end the list early.
pub type Take<'a, T> = &'a mut dyn FnMut(T) -> ControlFlow<()>;

pub fn go_on<T>(mut take: impl FnMut(T)) -> impl FnMut(T) -> ControlFlow<()> {
    move |item| {
        take(item);
        ControlFlow::Continue(())
    }
}

/// Where the objects of a kind are. `None` stands for all namespaces, or for a kind that has none.
fn path_of<T: Slim>(namespace: Option<&str>) -> String {
    T::Inherits::url_path(&(), namespace)
}

impl Cluster {
    pub(super) async fn get_text(&self, operation: Operation<'_>, path: &str) -> Result<String, Fault> {
        let request = http::Request::get(path)
            .body(Vec::new())
            .map_err(kube::Error::HttpError);
        self.call(operation, async |client| client.request_text(request?).await)
            .await
    }

    pub(super) async fn get<T: Slim>(&self, namespace: Option<&str>, name: &str) -> Seen<T> {
        let operation = Operation::to::<Object<T>>("get", namespace, name);
        self.get_at(path_of::<T>(namespace), operation).await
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

    pub(super) async fn collect<T: Slim>(&self, namespace: Option<&str>, params: ListParams) -> Result<Vec<T>, Fault> {
        self.collect_at(path_of::<T>(namespace), namespace, params).await
    }

    /// For a kind whose path depends on the version that the server has.
    pub(super) async fn collect_at<T: Slim>(
        &self,
        path: String,
        namespace: Option<&str>,
        params: ListParams,
    ) -> Result<Vec<T>, Fault> {
        let mut items = Vec::new();
        self.list_at(path, namespace, params, &mut go_on(|item| items.push(item)))
            .await?;
        Ok(items)
    }

    pub(super) async fn list<T: Slim>(
        &self,
        namespace: Option<&str>,
        params: ListParams,
        take: Take<'_, T>,
    ) -> Result<(), Fault> {
        self.list_at(path_of::<T>(namespace), namespace, params, take).await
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
        params.limit.get_or_insert(PAGE_SIZE);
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
    let (body, date) = body_with_date(client, request.map_err(kube::Error::BuildRequest)?).await?;
    let text = str::from_utf8(&body).map_err(|error| kube::Error::SerdeError(serde::de::Error::custom(error)))?;
    Ok((serde_json::from_str(text).map_err(kube::Error::SerdeError)?, date))
}

/// Apart from `with_date`, so that it is compiled once and not for each kind of object.
async fn body_with_date(
    client: &Client,
    request: http::Request<Vec<u8>>,
) -> kube::Result<(bytes::Bytes, Option<SystemTime>)> {
    let (head, body) = client.send(request.map(Into::into)).await?.into_parts();
    let date = head.headers.get(http::header::DATE);
    let date = date.and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
    Ok((body.collect_bytes().await?, date))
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

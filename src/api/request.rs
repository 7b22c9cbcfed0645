//! One get, or one list page by page. No request names a resourceVersion, so none is answered from a cache that may be stale.

use super::object::{Object, Slim, bounded};
use super::refusal::not_the_answer;
use super::{Cluster, Operation};
use crate::fault::{Fault, Seen, or_absent};
use k8s_openapi::Metadata;
use kube::Client;
use kube::api::{GetParams, ListParams, ObjectList, ObjectMeta};
use serde::de::DeserializeOwned;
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

#[derive(PartialEq, Eq)]
pub enum Length {
    /// Each page is taken while the server prepares the next.
    Whole,
    /// No page is asked for after the one at which the taker breaks.
    UntilBreak,
}

/// A request as kube has made it.
type BuiltRequest = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

impl Cluster {
    /// The object in the reply, and the reply's `Date`.
    pub async fn ask<K: DeserializeOwned>(
        &self,
        operation: Operation<'_>,
        request: BuiltRequest,
    ) -> Result<(K, Option<SystemTime>), Fault> {
        self.call(operation, async |client| with_date(&client, request).await)
            .await
    }
    pub(super) async fn get_text(&self, operation: Operation<'_>, path: &str) -> Result<String, Fault> {
        let request = http::Request::get(path)
            .body(Vec::new())
            .map_err(kube::Error::HttpError);
        self.call(operation, async |client| client.request_text(request?).await)
            .await
    }

    pub(super) async fn get<T: Slim>(&self, operation: Operation<'_>) -> Seen<T> {
        let is_it = |object: &Object<T>| object.kind == operation.answer && object.metadata.name == operation.name;
        let found = self.get_checked(operation, is_it).await?;
        Ok(found.map(|(object, date)| object.into_slim(date)))
    }

    /// For a kind that has no slim form. k8s-openapi reads `{}` as an object of any kind, so the name is checked.
    pub(super) async fn get_whole<K>(&self, namespace: Option<&str>, name: &str) -> Seen<K>
    where
        K: Metadata<Ty = ObjectMeta> + DeserializeOwned,
    {
        let is_it = |object: &K| object.metadata().name.as_deref() == Some(name);
        let found = self.get_checked(Operation::to::<K>("get", namespace, name), is_it);
        Ok(found.await?.map(|(object, _)| object))
    }

    async fn get_checked<K: DeserializeOwned>(
        &self,
        operation: Operation<'_>,
        is_it: impl Fn(&K) -> bool,
    ) -> Seen<(K, Option<SystemTime>)> {
        let request = operation.requests().get(operation.name, &GetParams::default());
        match or_absent(self.ask(operation, request).await)? {
            Some((object, _)) if !is_it(&object) => Err(not_the_answer(&*self.link().await?, operation)),
            found => Ok(found),
        }
    }

    /// What `keep` makes of each item. It sees them as their pages arrive, so that thousands are never held whole.
    pub(super) async fn collect<T: Slim, U>(
        &self,
        operation: Operation<'_>,
        params: ListParams,
        mut keep: impl FnMut(T) -> Option<U>,
    ) -> Result<Vec<U>, Fault> {
        let mut items = Vec::new();
        let mut take = |item| {
            items.extend(keep(item));
            ControlFlow::Continue(())
        };
        self.list(operation, params, Length::Whole, &mut take).await?;
        Ok(items)
    }

    pub(super) async fn list<T: Slim>(
        &self,
        operation: Operation<'_>,
        mut params: ListParams,
        length: Length,
        take: Take<'_, T>,
    ) -> Result<(), Fault> {
        let (link, requests) = (self.link().await?, operation.requests());
        self.pace.admit_read().await;
        params.limit.get_or_insert(PAGE_SIZE);
        let (mut snapshot_date, mut untaken) = (None, Vec::<Object<T>>::new());
        let mut take_until_break = |objects: Vec<Object<T>>, date| {
            objects
                .into_iter()
                .any(|object| take(object.into_slim(date)).is_break())
        };
        let (began, received_before, mut items) = (Instant::now(), link.received(), 0);
        let list = format!("the list of {} from {}", operation.resource, link.label());
        self.waiting_for.replace(format!("an answer from {}", link.label()));
        bounded::scope(async {
            for pages in 1.. {
                let request = with_date::<ObjectList<Object<T>>>(&link.client, requests.list(&params));
                let take_last_page = async {
                    if let Some(date) = snapshot_date {
                        // The connection has a task of its own, which has to send the request first.
                        tokio::time::sleep(Duration::from_millis(1)).await;
                        take_until_break(std::mem::take(&mut untaken), date);
                    }
                };
                let reply = self.send(&link, operation, PAGE_TIME_LIMIT, request);
                let (page, date) = tokio::join!(biased; reply, take_last_page).0?;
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
                if length == Length::Whole && next.is_some() {
                    untaken = page.items;
                } else if take_until_break(page.items, date) || next.is_none() {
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

/// `kube::Api` would drop the reply's `Date`, and would log a reply that it cannot parse.
async fn with_date<K: DeserializeOwned>(
    client: &Client,
    request: BuiltRequest,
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

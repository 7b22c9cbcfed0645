//! Sits under kube's client, which would read a reply of any size, take a redirect for success, and drop Retry-After.

use bytes::BytesMut;
use http::{HeaderMap, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use kube::client::Body;
use std::cell::RefCell;
use std::fmt;
use std::time::{Duration, SystemTime};
use tower::BoxError;

/// A page of a list is a few MiB.
const REPLY_LIMIT: usize = 32 << 20;

/// For the replies that kube or k8s-openapi read whole. etcd stores no object above 1.5 MiB.
const SMALL_REPLY_LIMIT: usize = 4 << 20;

/// Room that is never written costs no memory, while each smaller buffer that a page outgrows stays resident.
const PAGE_CAPACITY: usize = 4 << 20;

const ERROR_LIMIT: usize = 1 << 20;

#[derive(Debug)]
pub enum BadReply {
    Refusal {
        status: StatusCode,
        retry_after: Option<Duration>,
        body: Vec<u8>,
    },
    TooLarge {
        limit: usize,
    },
}

/// The body is never shown: an error page can echo our headers.
impl fmt::Display for BadReply {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refusal { status, .. } => write!(formatter, "answered {status}"),
            Self::TooLarge { limit } => write!(formatter, "sent a reply larger than the limit of {} MiB", limit >> 20),
        }
    }
}

impl std::error::Error for BadReply {}

/// What carries a request to the server: an HTTP client, or the simulated cluster.
pub trait Transport: Clone + Send + 'static {
    type Body: BodyExt<Data = bytes::Bytes, Error: Into<BoxError>> + Unpin + Send + Sync + 'static;

    fn send(self, request: Request<Body>) -> impl Future<Output = Result<Response<Self::Body>, BoxError>> + Send;
}

thread_local! {
    /// The buffers of pages are used again. The allocator would scatter small things all over one that was freed.
    static PAGE_BUFFERS: RefCell<Vec<BytesMut>> = RefCell::default();
}

type LimitedBody = http_body_util::combinators::BoxBody<bytes::Bytes, BoxError>;

/// `count` is told the size of each piece of a successful reply.
pub async fn send<T: Transport>(
    transport: T,
    request: Request<Body>,
    count: impl Fn(usize) + Send + Sync + 'static,
) -> Result<Response<LimitedBody>, BoxError> {
    let (limit, is_watch) = (limit_for(&request), is_watch(&request));
    let is_page = request.uri().query().is_some_and(|query| query.contains("limit="));
    let (head, body) = transport.send(request).await?.into_parts();
    if !head.status.is_success() {
        let body = Limited::new(body, ERROR_LIMIT)
            .collect()
            .await
            .map(|body| body.to_bytes().into());
        let (status, retry_after) = (head.status, retry_after(&head.headers));
        return Err(BadReply::Refusal {
            status,
            retry_after,
            body: body.unwrap_or_default(),
        }
        .into());
    }
    let mut body = Limited::new(body, limit)
        .inspect_frame(move |frame| count(frame.data_ref().map_or(0, bytes::Bytes::len)))
        .map_err(move |error| match error.is::<http_body_util::LengthLimitError>() {
            true => BadReply::TooLarge { limit }.into(),
            false => error,
        });
    if is_watch {
        return Ok(Response::from_parts(head, body.boxed()));
    }
    // kube would keep every piece beside its two copies of the whole.
    let mut whole = BytesMut::new();
    if is_page {
        whole = PAGE_BUFFERS.with_borrow_mut(Vec::pop).unwrap_or_default();
        whole.reserve(PAGE_CAPACITY);
    }
    while let Some(frame) = body.frame().await {
        whole.extend_from_slice(frame?.data_ref().map_or(&[], |data| data));
    }
    let body = Full::new(whole.split().freeze());
    if is_page {
        PAGE_BUFFERS.with_borrow_mut(|spare| spare.push(whole));
    }
    Ok(Response::from_parts(head, body.map_err(BoxError::from).boxed()))
}

fn is_watch(request: &Request<Body>) -> bool {
    request.uri().query().is_some_and(|query| query.contains("watch=true"))
}

fn limit_for(request: &Request<Body>) -> usize {
    let path = request.uri().path();
    let is_slim = ["/nodes", "/pods", "/leases", "/services"]
        .iter()
        .any(|resource| path.contains(resource));
    if request.method() == Method::GET && is_slim && !is_watch(request) {
        REPLY_LIMIT
    } else {
        SMALL_REPLY_LIMIT
    }
}

/// Seconds, as API servers send it, or a date, as gateways may.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(http::header::RETRY_AFTER)?.to_str().ok()?.trim();
    match value.parse::<u32>() {
        Ok(seconds) => Some(Duration::from_secs(seconds.into())),
        Err(_) => httpdate::parse_http_date(value)
            .ok()?
            .duration_since(SystemTime::now())
            .ok(),
    }
}

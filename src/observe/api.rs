//! Sends requests to the API server, within limits of time, size and rate.

use crate::connect::{Connector, Link, REQUEST_LIMIT};
use crate::policy::Source;
use crate::snapshot::Fault;
use crate::text;
use http::{HeaderMap, Request, StatusCode};
use http_body_util::BodyExt;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;
use tokio::time::Instant;

/// etcd stores no object above 1.5 MiB, and a page of a list is a few MiB.
pub const REPLY_LIMIT: usize = 32 << 20;

/// A page of a list costs a busy server far more than one object.
pub const PAGE_LIMIT: Duration = Duration::from_secs(15);

/// What a node that waits with default flags may ask of the server.
const REQUESTS_A_SECOND: usize = 3;

pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
    pub link: Rc<Link>,
}

pub struct Api {
    pub connector: Connector,
    /// What the reading under way is held up by.
    pub waiting_for: String,
    /// How long this round's requests were allowed to take.
    pub allowance: Duration,
    /// When a server that sent Retry-After may be asked again.
    pub not_before: Instant,
    /// A fault that every other request of this round would meet too.
    outage: Option<Fault>,
    link: Option<Rc<Link>>,
    /// When the latest requests were sent, newest first.
    sent: VecDeque<Instant>,
    sent_this_round: usize,
}

impl Api {
    pub fn new(source: Source) -> Self {
        Self {
            connector: Connector::new(source),
            waiting_for: "the first reading".into(),
            allowance: Duration::ZERO,
            not_before: Instant::now(),
            outage: None,
            link: None,
            sent: VecDeque::new(),
            sent_this_round: 0,
        }
    }

    /// All of a round's requests go over the link that this returns.
    pub async fn begin_round(&mut self) -> Result<Rc<Link>, Fault> {
        (self.outage, self.link, self.allowance, self.sent_this_round) = (None, None, Duration::ZERO, 0);
        let link = self.connector.link(&mut self.waiting_for).await?;
        Ok(self.link.insert(link).clone())
    }

    pub async fn send(
        &mut self,
        request: Result<Request<Vec<u8>>, impl ToString>,
        limit: Duration,
    ) -> Result<Reply, Fault> {
        let request = request.map_err(|error| Fault::new(format!("cannot form a request: {}", error.to_string())))?;
        self.exchange(request, limit).await.inspect_err(|fault| {
            self.outage = Some(fault.clone());
            self.connector.reread();
        })
    }

    pub async fn get(&mut self, path: &str) -> Result<Reply, Fault> {
        self.send(Request::get(path).body(Vec::new()), REQUEST_LIMIT).await
    }

    async fn exchange(&mut self, request: Request<Vec<u8>>, limit: Duration) -> Result<Reply, Fault> {
        let link = match (&self.outage, &self.link) {
            (None, Some(link)) => link.clone(),
            (outage, _) => return Err(outage.clone().unwrap_or_else(|| Fault::new("not connected"))),
        };
        self.waiting_for = format!("an answer from {}", link.label());
        self.allowance += limit;
        self.sent_this_round += 1;
        self.count_request();
        let silent = |_| Fault::new(format!("no answer from {} within {}", link.label(), text::span(limit)));
        let (status, headers, body) = tokio::time::timeout(limit, fetch(&link, request)).await.map_err(silent)??;
        let reply = Reply { status, body, link };
        if !status.is_success() {
            self.connector.reread();
        }
        if status == StatusCode::UNAUTHORIZED {
            self.connector.forget_plugins_credential();
        }
        if status == StatusCode::TOO_MANY_REQUESTS {
            self.not_before = Instant::now() + retry_after(&headers);
            return Err(reply.refusal("answer", None));
        }
        Ok(reply)
    }

    pub fn link(&self) -> Option<&Rc<Link>> {
        self.link.as_ref()
    }

    pub fn count_request(&mut self) {
        self.sent.push_front(Instant::now());
        self.sent.truncate(REQUESTS_A_SECOND);
    }

    /// When this many more requests fit within the rate.
    pub fn room_for(&self, requests: usize) -> Instant {
        let in_the_way = self.sent.get(REQUESTS_A_SECOND.saturating_sub(requests));
        in_the_way.map_or(self.not_before, |sent| self.not_before.max(*sent + Duration::from_secs(1)))
    }

    pub fn room_for_a_round(&self) -> Instant {
        self.room_for(self.sent_this_round)
    }
}

async fn fetch(link: &Link, request: Request<Vec<u8>>) -> Result<(StatusCode, HeaderMap, Vec<u8>), Fault> {
    let response = link.client.send(request.map(Into::into)).await.map_err(|error| link.unreachable(&error))?;
    let (head, mut frames) = response.into_parts();
    let mut body = Vec::new();
    while let Some(frame) = frames.frame().await {
        let data = frame.map_err(|error| link.unreachable(&error))?.into_data().unwrap_or_default();
        if body.len() + data.len() > REPLY_LIMIT {
            return Err(Fault::new(format!(
                "the reply from {} is larger than the limit of {} MiB",
                link.label(),
                REPLY_LIMIT >> 20
            )));
        }
        body.extend_from_slice(&data);
    }
    Ok((head.status, head.headers, body))
}

/// Seconds, as API servers send it, or a date, as gateways may.
pub fn retry_after(headers: &HeaderMap) -> Duration {
    let wait = |value: &str| match value.trim().parse::<u32>() {
        Ok(seconds) => Some(Duration::from_secs(seconds.into())),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(std::time::SystemTime::now()).ok(),
    };
    headers.get(http::header::RETRY_AFTER).and_then(|value| wait(value.to_str().ok()?)).unwrap_or_default()
}

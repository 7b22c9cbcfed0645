//! Carries a process's requests to the model's API server, and loses, delays or refuses some.

use super::api_server::{Reply, Request, failure};
use super::process::{self, ProcessId};
use super::world::{SECOND, Time, World, wall_time, with_world};
use crate::connect::Transport;
use http_body_util::Full;
use kube::client::Body;
use serde_json::json;
use std::time::Duration;
use tower::BoxError;

/// Each way.
const USUAL_DELAY: Time = 2;

#[derive(Clone)]
pub struct Network(ProcessId);

/// `None` outside the simulation.
pub fn transport() -> Option<Network> {
    process::current().map(Network)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trouble {
    LostRequest,
    LostReply,
    SlowRequest(Time),
    SlowReply(Time),
    Refused(u16),
    /// A cache in between answers a list of Nodes.
    StaleList,
}

impl World {
    fn trouble_for(&mut self, request: &Request) -> Option<Trouble> {
        let line = || format!("{} {}", request.method, request.path);
        let mut refusals = self.refusals.iter_mut();
        let trouble = match refusals.find(|(text, _, times)| *times > 0 && line().contains(text)) {
            Some((_, status, times)) => {
                *times -= 1;
                if *status == 0 {
                    Trouble::LostRequest
                } else {
                    Trouble::Refused(*status)
                }
            }
            None => self.random_trouble(request)?,
        };
        self.log(format!(
            "  #{} {} {}: {trouble:?}",
            request.sender, request.method, request.path
        ));
        self.ledger.processes[request.sender].troubles += 1;
        Some(trouble)
    }

    fn random_trouble(&mut self, request: &Request) -> Option<Trouble> {
        if self.busy_one_in.is_some_and(|count| self.random.u32(..count) == 0) {
            return Some(Trouble::Refused(429));
        }
        // Writes are few, and are where trouble does most.
        let weight = if request.method == http::Method::GET { 1 } else { 4 };
        if self.trouble == 0 || self.random.u32(..100) >= self.trouble * weight {
            return None;
        }
        // A late eviction is beyond any gate's reach, so only Nodes' patches come that late.
        let longest = if request.method == http::Method::PATCH { 12 } else { 2 };
        Some(match self.random.u8(..7) {
            _ if request.path.ends_with("/nodes") && self.random.bool() => Trouble::StaleList,
            0 => Trouble::LostRequest,
            1 => Trouble::LostReply,
            2 | 3 => Trouble::SlowRequest(self.random.u64(..longest * SECOND)),
            4 => Trouble::SlowReply(self.random.u64(..7 * SECOND)),
            _ => Trouble::Refused([429, 429, 500, 403][self.random.usize(..4)]),
        })
    }

    fn answer_through_cache(&mut self, request: &Request, trouble: Option<Trouble>) -> Reply {
        let is_node_list = request.path.ends_with("/nodes") && !request.query.contains("fieldSelector");
        match (trouble, &self.cached_nodes) {
            (Some(Trouble::Refused(status)), _) => return failure(status, "Refused", json!({})),
            (Some(Trouble::StaleList), Some((time, list))) if is_node_list && self.now < time + SECOND => {
                return (200, list.clone());
            }
            _ => {}
        }
        let reply = self.answer(request);
        let has_expired = self
            .cached_nodes
            .as_ref()
            .is_none_or(|(time, _)| self.now >= time + SECOND);
        if is_node_list && has_expired && self.trouble > 0 && reply.1.contains(r#""continue":"""#) {
            self.cached_nodes = Some((self.now, reply.1.clone()));
        }
        reply
    }
}

async fn pause(time: Time) {
    tokio::time::sleep(Duration::from_millis(time)).await;
}

async fn deliver(request: Request) -> Option<(Reply, Time)> {
    let trouble = with_world(|world| world.trouble_for(&request));
    match trouble {
        Some(Trouble::LostRequest) => return None,
        Some(Trouble::SlowRequest(delay)) => pause(delay).await,
        _ => pause(USUAL_DELAY).await,
    }
    let answered = with_world(|world| (world.answer_through_cache(&request, trouble), world.now));
    match trouble {
        Some(Trouble::LostReply) => return None,
        Some(Trouble::SlowReply(delay)) => pause(delay).await,
        _ => {}
    }
    let delay = with_world(|world| {
        world.bytes_sent += answered.0.1.len();
        world.reply_delay
    });
    if delay > 0 {
        pause(delay).await;
    }
    Some(answered)
}

impl Transport for Network {
    type Body = Full<bytes::Bytes>;

    async fn send(self, request: http::Request<Body>) -> Result<http::Response<Self::Body>, BoxError> {
        let (head, body) = request.into_parts();
        let query = head.uri.query().unwrap_or_default().replace('+', " ");
        if query.contains("watch=true") {
            // A watch only brings a reading forward, so the gate has to work with one that says nothing.
            return std::future::pending().await;
        }
        let request = Request {
            sender: self.0,
            path: head.uri.path().to_owned(),
            query: percent_encoding::percent_decode_str(&query).decode_utf8()?.into_owned(),
            body: serde_json::from_slice(&body.collect_bytes().await?).unwrap_or_default(),
            token: head
                .headers
                .get("authorization")
                .map(|it| it.to_str().unwrap().replace("Bearer ", "")),
            method: head.method,
        };
        let delivered = if request.method == http::Method::GET {
            deliver(request).await
        } else {
            // A write goes on its way even if its sender is killed.
            tokio::spawn(deliver(request)).await.unwrap()
        };
        let ((status, body), time) = delivered.ok_or("the connection was cut")?;
        let reply = http::Response::builder().status(status);
        Ok(reply
            .header("date", httpdate::fmt_http_date(wall_time(time)))
            .body(body.into())?)
    }
}

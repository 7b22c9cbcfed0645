//! Passes requests on to the real API server as a node's kubelet, and lets a test step in at any one of them.

use super::cluster::{ADMIN_TOKEN, Api};
use super::mock::{Mock, hang};
use super::stand_in::StandIn;
use super::{Gate, eventually, sleep};
use std::io;
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub enum Fate {
    Pass,
    /// The server takes the request, and the connection closes without its answer.
    LoseAnswer,
    /// The server takes the request, and its answer never comes.
    HoldAnswer,
    /// The server never sees it, and this raw reply is given.
    Reply(String),
}

impl Fate {
    /// The server never sees it, and it is refused with this status.
    pub fn refusal(status: u16) -> Self {
        let body = r#"{"kind":"Status","message":"refused by the test"}"#;
        Self::Reply(format!(
            "HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        ))
    }
}

/// `decide` is given each request's text.
pub fn gateway(node: &StandIn, decide: impl Fn(&str) -> Fate + Send + Sync + 'static) -> Mock {
    let (api, name) = (node.cluster.api.clone(), node.name.clone());
    Mock::start(move |request, out| {
        let fate = decide(request);
        if let Fate::Reply(raw) = fate {
            return out.write_all(raw.as_bytes());
        }
        let answer = forward(&api, &name, request).map_err(io::Error::other)?;
        match fate {
            Fate::LoseAnswer => Err(io::ErrorKind::ConnectionReset.into()),
            Fate::HoldAnswer => hang(),
            _ => out.write_all(answer.as_bytes()),
        }
    })
}

/// Sends a raw request as that node's kubelet, and returns the raw reply.
fn forward(api: &Api, node: &str, request: &str) -> Result<String, ureq::Error> {
    let (head, body) = request.split_once("\r\n\r\n").unwrap();
    let mut words = head.split(' ');
    let mut onward = http::Request::builder()
        .method(words.next().unwrap())
        .uri(format!("https://127.0.0.1:{}{}", api.port, words.next().unwrap()))
        .header("authorization", format!("Bearer {ADMIN_TOKEN}"))
        .header("impersonate-user", format!("system:node:{node}"))
        .header("impersonate-group", "system:nodes");
    // The server names a field's manager after the user agent.
    for (name, value) in head.lines().filter_map(|line| line.split_once(": ")) {
        if ["accept", "content-type", "user-agent"].contains(&name.to_lowercase().as_str()) {
            onward = onward.header(name, value);
        }
    }
    let mut reply = api.agent.run(onward.body(body).unwrap())?;
    let text = reply.body_mut().read_to_string()?;
    let (status, date) = (reply.status(), reply.headers()["date"].to_str().unwrap());
    Ok(format!(
        "HTTP/1.1 {status}\r\ndate: {date}\r\ncontent-length: {}\r\n\r\n{text}",
        text.len()
    ))
}

pub fn is_patch(request: &str) -> bool {
    request.starts_with("PATCH")
}

/// A gateway that holds a command still: one request, and every later one, waits until the test releases it.
pub struct Checkpoint {
    mock: Mock,
    api: Api,
    node: String,
    state: Arc<Mutex<Progress>>,
}

#[derive(Default)]
struct Progress {
    passed: Vec<String>,
    held: Option<String>,
    is_released: bool,
}

impl Checkpoint {
    /// `is_the_one` is given the requests that have passed, and the next.
    pub fn at(node: &StandIn, is_the_one: impl Fn(&[String], &str) -> bool + Send + Sync + 'static) -> Self {
        let state = Arc::<Mutex<Progress>>::default();
        let shared = state.clone();
        let mock = gateway(node, move |request| {
            let mut progress = shared.lock().unwrap();
            if progress.held.is_none() && !is_the_one(&progress.passed, request) {
                progress.passed.push(request.to_owned());
                return Fate::Pass;
            }
            progress.held.get_or_insert_with(|| request.to_owned());
            drop(progress);
            while !shared.lock().unwrap().is_released {
                sleep(0.05);
            }
            Fate::Pass
        });
        Self {
            mock,
            api: node.cluster.api.clone(),
            node: node.name.clone(),
            state,
        }
    }

    /// At the command's first write to the Node, or its second, and so on.
    pub fn at_patch(node: &StandIn, number: usize) -> Self {
        Self::at(node, move |passed, next| {
            is_patch(next) && passed.iter().filter(|request| is_patch(request)).count() + 1 == number
        })
    }

    pub fn gate(&self, arguments: &str) -> Gate {
        self.mock.gate(arguments).arg("--node").arg(&self.node)
    }

    /// Waits for the request, and returns its text.
    #[track_caller]
    pub fn reached(&self) -> String {
        let held = || self.state.lock().unwrap().held.clone();
        eventually("the command reaches the checkpoint", || held().is_some());
        held().unwrap()
    }

    pub fn release(&self) {
        self.state.lock().unwrap().is_released = true;
    }

    /// Gives the server the request alone, as a network can long after its sender has died. Returns the status.
    pub fn deliver(&self) -> u16 {
        let reply = forward(&self.api, &self.node, &self.reached()).unwrap();
        reply.split(' ').nth(1).unwrap().parse().unwrap()
    }
}

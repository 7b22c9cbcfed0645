//! Passes requests on to the real API server as a node's kubelet, and lets a test step in at any one of them.

use super::mock::Mock;
use super::stand_in::StandIn;
use std::io;

pub enum Fate {
    Pass,
    /// The server takes the request, and the connection closes without its answer.
    LoseAnswer,
    /// The server takes the request, and its answer never comes.
    HoldAnswer,
    /// The server never sees it, and this raw reply is given.
    Reply(String),
}

/// `decide` is given each request's text.
pub fn gateway(node: &StandIn, decide: impl Fn(&str) -> Fate + Send + Sync + 'static) -> Mock {
    let (api, name) = (node.cluster.api.clone(), node.name.clone());
    Mock::start(move |request, out| {
        let fate = decide(request);
        if let Fate::Reply(raw) = fate {
            return out.write_all(raw.as_bytes());
        }
        let (head, body) = request.split_once("\r\n\r\n").unwrap();
        let mut words = head.split(' ');
        let answer = api
            .exchange(words.next().unwrap(), words.next().unwrap(), body, Some(&name))
            .unwrap();
        match fate {
            Fate::LoseAnswer => Err(io::ErrorKind::ConnectionReset.into()),
            Fate::HoldAnswer => super::mock::hang(),
            _ => {
                // The gate tells a Lease's age by the date.
                let (status, date, body) = (
                    answer.status(),
                    answer.headers()["date"].to_str().unwrap(),
                    answer.body(),
                );
                let length = body.len();
                out.write_all(
                    format!("HTTP/1.1 {status}\r\ndate: {date}\r\ncontent-length: {length}\r\n\r\n{body}").as_bytes(),
                )
            }
        }
    })
}

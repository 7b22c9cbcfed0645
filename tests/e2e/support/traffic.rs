//! Steady requests to Services, from outside the nodes of a [`Rig`].

use super::cluster::Repeating;
use super::eventually;
use super::pods::Rig;
use serde_json::Value;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

const SECONDS_BETWEEN_REQUESTS: f64 = 0.1;

/// Generous, so that a busy machine fails no request.
const PATIENCE: Duration = Duration::from_secs(10);

type Requests = Arc<Mutex<Vec<JoinHandle<Result<(), String>>>>>;

/// Each request has a connection of its own, is never tried again, and delays no other.
pub struct Traffic {
    senders: Vec<Repeating>,
    requests: Requests,
}

#[derive(Debug)]
pub struct Tally {
    pub sent: usize,
    /// The time, Service and cause of each request that failed.
    pub failures: Vec<String>,
}

impl Rig {
    /// Begins once each of these Services has answered.
    pub fn send_traffic(&self, services: &[&str]) -> Traffic {
        self.start_load_balancer();
        let requests = Requests::default();
        let send_to = |name: &&str| {
            let service = self.call(
                "GET",
                &format!("/api/v1/namespaces/default/services/{name}"),
                &Value::Null,
            );
            let address = SocketAddr::new(service["spec"]["clusterIP"].as_str().unwrap().parse().unwrap(), 80);
            eventually(&format!("{name} answers"), || request(address).is_ok());
            let (name, requests) = (name.to_string(), requests.clone());
            Repeating::every(SECONDS_BETWEEN_REQUESTS, move || {
                let label = format!("{} {name}", super::now());
                let send = move || request(address).map_err(|error| format!("{label}: {error}"));
                requests.lock().unwrap().push(std::thread::spawn(send));
            })
        };
        let senders = services.iter().map(send_to).collect();
        Traffic { senders, requests }
    }
}

impl Traffic {
    pub fn stop(self) -> Tally {
        drop(self.senders);
        let requests = std::mem::take(&mut *self.requests.lock().unwrap());
        Tally {
            sent: requests.len(),
            failures: requests
                .into_iter()
                .filter_map(|request| request.join().unwrap().err())
                .collect(),
        }
    }

    #[track_caller]
    pub fn assert_none_failed(self) {
        let tally = self.stop();
        assert!(tally.sent > 0 && tally.failures.is_empty(), "{tally:#?}");
    }
}

fn request(address: SocketAddr) -> io::Result<()> {
    let mut connection = TcpStream::connect_timeout(&address, PATIENCE)?;
    connection.set_read_timeout(Some(PATIENCE))?;
    connection.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
    let mut reply = String::new();
    connection.read_to_string(&mut reply)?;
    match reply.split(' ').nth(1) {
        Some("200") => Ok(()),
        _ => Err(io::Error::other(format!("the reply was {reply:?}"))),
    }
}

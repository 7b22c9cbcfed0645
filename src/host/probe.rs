//! The two probes of the cluster's network. They use no proxy.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::{sleep, timeout};

/// Each try has a socket of its own, so a lost packet or one dead backend costs only a moment.
const TRIES: u32 = 5;
const BETWEEN_TRIES: Duration = Duration::from_millis(200);
const TRY_LIMIT: Duration = Duration::from_millis(700);

/// A question for an address, with recursion wanted, after its id. Any answer will do, also that there is no such name.
const QUESTION: &[u8] = b"\x01\0\0\x01\0\0\0\0\0\0\x0akubernetes\x07default\x03svc\x07cluster\x05local\0\0\x01\0\x01";

/// The error is why it failed.
pub async fn connects(address: SocketAddr) -> Result<(), String> {
    any_try(async || TcpStream::connect(address).await.map(drop)).await
}

pub async fn answers_dns(address: SocketAddr) -> Result<(), String> {
    any_try(async || {
        let any = if address.is_ipv4() {
            IpAddr::from(Ipv4Addr::UNSPECIFIED)
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let socket = UdpSocket::bind(SocketAddr::new(any, 0)).await?;
        socket.connect(address).await?;
        let (id, mut reply) = (fastrand::u16(..).to_be_bytes(), [0; 512]);
        socket.send(&[&id[..], QUESTION].concat()).await?;
        let length = socket.recv(&mut reply).await?;
        let is_answer = length >= 12 && reply[..2] == id && reply[2] & 0x80 != 0;
        if is_answer {
            Ok(())
        } else {
            Err(io::Error::other("the reply is not a DNS answer"))
        }
    })
    .await
}

async fn any_try(attempt: impl AsyncFn() -> io::Result<()>) -> Result<(), String> {
    let delayed = async |index: u32| {
        if index > 0 {
            sleep(BETWEEN_TRIES * index).await;
        }
        timeout(TRY_LIMIT, attempt()).await
    };
    let mut tries: FuturesUnordered<_> = (0..TRIES).map(delayed).collect();
    let mut cause = format!("no answer to {TRIES} tries");
    while let Some(outcome) = tries.next().await {
        match outcome {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => cause = error.to_string(),
            Err(_) => {}
        }
    }
    Err(cause)
}

//! The probes of the cluster's network. They use no proxy. Each works if one address answers, and its error is the cause.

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

/// The types of DNS record that are asked for.
const A: u8 = 1;
const PTR: u8 = 12;

pub async fn connects(addresses: &[SocketAddr]) -> Result<(), String> {
    any_try(addresses, async |address| TcpStream::connect(address).await.map(drop)).await
}

/// Any answer will do, also that there is no such name. `cluster_ip` is the DNS Service's.
pub async fn answers_dns(addresses: &[SocketAddr], cluster_ip: Option<IpAddr>) -> Result<(), String> {
    any_try(addresses, async |address| {
        let any = if address.is_ipv4() {
            IpAddr::from(Ipv4Addr::UNSPECIFIED)
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let socket = UdpSocket::bind(SocketAddr::new(any, 0)).await?;
        socket.connect(address).await?;
        let (id, mut reply) = (fastrand::u16(..).to_be_bytes(), [0; 512]);
        // Under another domain the first name goes to an upstream server, which may be silent. The server knows
        // the second itself, whatever the domain, unless it has no reverse zone.
        socket
            .send(&question(id, "kubernetes.default.svc.cluster.local", A))
            .await?;
        let own_name = reverse_name(cluster_ip.unwrap_or(address.ip()));
        socket.send(&question(id, &own_name, PTR)).await?;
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

/// One question of the Internet class, with recursion wanted.
fn question(id: [u8; 2], name: &str, record_type: u8) -> Vec<u8> {
    let mut message = vec![id[0], id[1], 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    for label in name.split('.') {
        message.push(label.len() as u8);
        message.extend(label.bytes());
    }
    message.extend([0, 0, record_type, 0, 1]);
    message
}

fn reverse_name(ip: IpAddr) -> String {
    match ip {
        IpAddr::V4(ip) => format!("{}.in-addr.arpa", Ipv4Addr::from_bits(ip.to_bits().swap_bytes())),
        IpAddr::V6(ip) => {
            let digits = format!("{:032x}", ip.to_bits());
            let labels: String = digits.chars().rev().flat_map(|digit| [digit, '.']).collect();
            format!("{labels}ip6.arpa")
        }
    }
}

async fn any_try(addresses: &[SocketAddr], attempt: impl AsyncFn(SocketAddr) -> io::Result<()>) -> Result<(), String> {
    let delayed = async |index: u32, address: SocketAddr| {
        if index > 0 {
            sleep(BETWEEN_TRIES * index).await;
        }
        timeout(TRY_LIMIT, attempt(address)).await
    };
    let mut tries = FuturesUnordered::new();
    for index in 0..TRIES {
        tries.extend(addresses.iter().map(|address| delayed(index, *address)));
    }
    let mut cause = format!("no answer to {} tries", tries.len());
    while let Some(outcome) = tries.next().await {
        match outcome {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => cause = error.to_string(),
            Err(_) => {}
        }
    }
    Err(cause)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_has_its_reverse_name() {
        let name = |ip: &str| super::reverse_name(ip.parse().unwrap());
        assert_eq!(name("10.96.0.10"), "10.0.96.10.in-addr.arpa");
        assert_eq!(name("fd00::1a"), format!("a.1.{}d.f.ip6.arpa", "0.".repeat(28)));
    }
}

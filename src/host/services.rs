//! What this machine does for its pods, beside running them. No packet leaves it.

use crate::connect;
use futures_util::future::join_all;
use rustix::net::sockopt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6, UdpSocket};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::time::timeout;

const KUBE_PROXY_HEALTH_PORT: u16 = 10256;

/// A port on this machine answers at once, unless the machine is very busy.
const LIMIT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Services {
    pub kube_proxy_answers: bool,
    pub kubelet_completes_tls: bool,
    pub forwards_ipv4: bool,
    pub forwards_ipv6: bool,
    /// Of the interface that has the Node's address.
    pub mtu: Option<u32>,
}

/// `addresses` are the Node's. Those that are not this machine's, such as one behind NAT, are left out.
pub async fn services(addresses: &[IpAddr], kubelet_port: u16) -> Services {
    let own = addresses
        .iter()
        .copied()
        .find(|address| super::system::has_any(&[*address]));
    // k3s serves kube-proxy's health on loopback only.
    let places = [Some(Ipv4Addr::LOCALHOST.into()), own].into_iter().flatten();
    let connects = async |ip| {
        matches!(
            timeout(LIMIT, TcpStream::connect((ip, KUBE_PROXY_HEALTH_PORT))).await,
            Ok(Ok(_))
        )
    };
    let kubelet = SocketAddr::new(own.unwrap_or(Ipv4Addr::LOCALHOST.into()), kubelet_port);
    let (kube_proxy, kubelet) = tokio::join!(
        join_all(places.map(connects)),
        timeout(LIMIT, connect::completes_handshake(kubelet))
    );
    let is_on = |setting: &str| std::fs::read_to_string(setting).is_ok_and(|value| value.trim() != "0");
    Services {
        kube_proxy_answers: kube_proxy.contains(&true),
        kubelet_completes_tls: kubelet == Ok(true),
        forwards_ipv4: is_on("/proc/sys/net/ipv4/ip_forward"),
        forwards_ipv6: is_on("/proc/sys/net/ipv6/conf/all/forwarding"),
        mtu: own.and_then(mtu),
    }
}

/// The way from an address to its own link's multicast group leads through its interface, so it has that MTU.
/// /sys would show another network namespace's interfaces in some containers.
fn mtu(address: IpAddr) -> Option<u32> {
    let socket = UdpSocket::bind((address, 0)).ok()?;
    let IpAddr::V6(address) = address else {
        socket.connect((Ipv4Addr::new(224, 0, 0, 1), 9)).ok()?;
        return sockopt::ip_mtu(&socket).ok();
    };
    let interfaces = std::fs::read_to_string("/proc/net/if_inet6").ok()?;
    let digits = format!("{:032x}", address.to_bits());
    let index = interfaces
        .lines()
        .find_map(|line| line.strip_prefix(&digits)?.split_whitespace().next())?;
    let all_nodes = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 1);
    socket
        .connect(SocketAddrV6::new(all_nodes, 9, 0, u32::from_str_radix(index, 16).ok()?))
        .ok()?;
    sockopt::ipv6_mtu(&socket).ok()
}

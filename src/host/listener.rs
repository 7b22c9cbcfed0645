//! Finds the socket that listens on a TCP port. Neither way needs root.

use crate::fault::{Fault, Seen};
use netlink_packet_core::{NLM_F_DUMP, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
use netlink_packet_sock_diag::{AF_INET, AF_INET6, IPPROTO_TCP, SockDiagMessage, TCP_LISTEN};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use std::fs::File;
use std::io::{self, BufRead, BufReader};

/// The socket's inode.
pub fn inode(port: u16) -> Seen<u64> {
    // A kubelet listens on both families through one IPv6 socket, unless it is given an IPv4 address.
    let found = from_netlink(AF_INET6, port).or_else(|| from_netlink(AF_INET, port));
    // Not every kernel offers sock_diag, so only /proc can say that nothing listens.
    match found.or_else(|| from_proc("/proc/net/tcp6", port).ok()?) {
        Some(inode) => Ok(Some(inode)),
        None => {
            from_proc("/proc/net/tcp", port).map_err(|error| Fault::new(format!("cannot read /proc/net/tcp: {error}")))
        }
    }
}

/// Asks sock_diag(7) for listeners alone. /proc walks the whole connection table, which doubles a short run's CPU time.
fn from_netlink(family: u8, port: u16) -> Option<u64> {
    let mut request = NetlinkMessage::from(SockDiagMessage::InetRequest(InetRequest {
        family,
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::LISTEN,
        socket_id: SocketId {
            source_port: port,
            ..SocketId::new_v4()
        },
    }));
    request.header.flags = NLM_F_REQUEST | NLM_F_DUMP;
    request.finalize();
    let mut buffer = [0; 4096];
    request.serialize(&mut buffer[..request.buffer_len()]);

    let protocol = Some(net::netlink::SOCK_DIAG);
    let socket = net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        protocol,
    )
    .ok()?;
    net::send(&socket, &buffer[..request.buffer_len()], SendFlags::empty()).ok()?;
    let (length, _) = net::recv(&socket, &mut buffer, RecvFlags::DONTWAIT).ok()?;
    match NetlinkMessage::deserialize(&buffer[..length]).ok()?.payload {
        NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(first)) => {
            (first.header.socket_id.source_port == port).then_some(first.header.inode.into())
        }
        _ => None,
    }
}

fn from_proc(table: &str, port: u16) -> io::Result<Option<u64>> {
    let (suffix, listening) = (format!(":{port:04X}"), format!("{TCP_LISTEN:02X}"));
    for line in BufReader::new(File::open(table)?).lines().skip(1) {
        match line?.split_whitespace().collect::<Vec<_>>()[..] {
            // The kernel lists listeners first.
            [_, _, _, state, ..] if state != listening => break,
            [_, local, _, _, _, _, _, _, _, inode, ..] if local.ends_with(&suffix) => return Ok(inode.parse().ok()),
            _ => {}
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_find_the_sockets_own_inode() {
        let sockets = [(); 3].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        for socket in &sockets {
            let (port, want) = (
                socket.local_addr().unwrap().port(),
                rustix::fs::fstat(socket).unwrap().st_ino,
            );
            assert_eq!(inode(port), Ok(Some(want)));
            assert_eq!(from_proc("/proc/net/tcp", port).unwrap(), Some(want));
        }
        assert_eq!(inode(0), Ok(None));
    }
}

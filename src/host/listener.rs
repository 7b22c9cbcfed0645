//! Finds the socket that listens on a TCP port, through sock_diag(7), which needs no root.
//!
//! /proc/net/tcp has the same facts, but a read of it walks the kernel's whole table of connections. That would add
//! almost half to the CPU time of a short run.

use crate::fault::{Fault, Seen};
use netlink_packet_core::{NLM_F_DUMP, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
use netlink_packet_sock_diag::{AF_INET, AF_INET6, IPPROTO_TCP, SockDiagMessage};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use std::io;

/// The socket's inode. Nothing listens only if the kernel says so for both families.
pub fn inode(port: u16) -> Seen<u64> {
    // A Node that has no port yet has 0, which the kernel would take for any port.
    if port == 0 {
        return Ok(None);
    }
    // A kubelet listens on both families through one IPv6 socket, unless it is given an IPv4 address.
    let ipv6 = ask_kernel(AF_INET6, IPPROTO_TCP, port);
    if let Ok(Some(_)) = ipv6 {
        return ipv6;
    }
    match ask_kernel(AF_INET, IPPROTO_TCP, port)? {
        Some(inode) => Ok(Some(inode)),
        None => ipv6,
    }
}

fn ask_kernel(family: u8, protocol: u8, port: u16) -> Seen<u64> {
    first_listener(family, protocol, port).map_err(|error| {
        Fault::new(format!(
            "cannot ask the kernel's sock_diag what listens on port {port}: {error}"
        ))
    })
}

fn first_listener(family: u8, protocol: u8, port: u16) -> io::Result<Option<u64>> {
    let mut request = NetlinkMessage::from(SockDiagMessage::InetRequest(InetRequest {
        family,
        protocol,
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

    let socket = net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(net::netlink::SOCK_DIAG),
    )?;
    net::send(&socket, &buffer[..request.buffer_len()], SendFlags::empty())?;
    let (length, _) = net::recv(&socket, &mut buffer, RecvFlags::DONTWAIT)?;
    match NetlinkMessage::deserialize(&buffer[..length]).map(|reply| reply.payload) {
        Ok(NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(first)))
            if first.header.socket_id.source_port == port =>
        {
            Ok(Some(first.header.inode.into()))
        }
        Ok(NetlinkPayload::Done(done)) if done.code == 0 => Ok(None),
        // A kernel that lacks the protocol's module sends an empty list too, but with an error at its end.
        Ok(NetlinkPayload::Done(done)) => Err(io::Error::from_raw_os_error(done.code.saturating_abs())),
        Ok(NetlinkPayload::Error(error)) => Err(error.to_io()),
        _ => Err(io::Error::other("its reply is not understood")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::{TcpListener, TcpStream};

    #[test]
    fn each_listener_is_found_by_its_port_and_a_connection_is_not() {
        let sockets =
            ["127.0.0.1:0", "127.0.0.1:0", "[::ffff:127.0.0.1]:0"].map(|address| TcpListener::bind(address).unwrap());
        for socket in &sockets {
            let port = socket.local_addr().unwrap().port();
            assert_eq!(inode(port), Ok(Some(rustix::fs::fstat(socket).unwrap().st_ino)));
        }
        let connection = TcpStream::connect(sockets[0].local_addr().unwrap()).unwrap();
        assert_eq!(inode(connection.local_addr().unwrap().port()), Ok(None));
        assert_eq!(inode(0), Ok(None));
    }

    #[test]
    fn a_kernel_that_cannot_list_the_sockets_does_not_say_that_nothing_listens() {
        // No kernel has a module for this protocol, so it answers as one without tcp_diag does for TCP.
        const EXPERIMENTAL: u8 = 253;
        let fault = ask_kernel(AF_INET, EXPERIMENTAL, 10250).unwrap_err();
        assert!(fault.cause.contains("os error"), "{}", fault.cause);
    }
}

//! Finds the socket that listens on a TCP port. Neither way needs root.

use crate::snapshot::{Fault, Reading};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use std::fs::File;
use std::io::{self, BufRead, BufReader};

/// TCP_LISTEN in the kernel's numbering.
const LISTENING: u8 = 10;

/// The socket's inode.
pub fn inode(port: u16) -> Reading<u64> {
    // A kubelet listens on both families through one IPv6 socket, unless it is given an IPv4 address.
    let found = from_netlink(AddressFamily::INET6, port).or_else(|| from_netlink(AddressFamily::INET, port));
    // Not every kernel offers sock_diag, so only /proc can say that nothing listens.
    match found.or_else(|| from_proc("/proc/net/tcp6", port).ok()?) {
        Some(inode) => Ok(Some(inode)),
        None => {
            from_proc("/proc/net/tcp", port).map_err(|error| Fault::new(format!("cannot read /proc/net/tcp: {error}")))
        }
    }
}

/// Asks sock_diag(7) for listeners alone. /proc walks the whole connection table, which doubles a short run's CPU time.
fn from_netlink(family: AddressFamily, port: u16) -> Option<u64> {
    const SOCK_DIAG_BY_FAMILY: [u8; 2] = 20_u16.to_ne_bytes();
    const REQUEST_A_DUMP: u16 = 0x301;
    const IPPROTO_TCP: u8 = 6;
    const HEADER: usize = 16;

    // A struct nlmsghdr, then a struct inet_diag_req_v2.
    let mut request = [0; HEADER + 56];
    let length = request.len() as u32;
    request[..4].copy_from_slice(&length.to_ne_bytes());
    request[4..6].copy_from_slice(&SOCK_DIAG_BY_FAMILY);
    request[6..8].copy_from_slice(&REQUEST_A_DUMP.to_ne_bytes());
    let body = &mut request[HEADER..];
    body[..2].copy_from_slice(&[family.as_raw() as u8, IPPROTO_TCP]);
    body[4..8].copy_from_slice(&(1_u32 << LISTENING).to_ne_bytes());
    body[8..10].copy_from_slice(&port.to_be_bytes());

    let socket = net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(net::netlink::SOCK_DIAG),
    )
    .ok()?;
    net::send(&socket, &request, SendFlags::empty()).ok()?;
    // A struct nlmsghdr, then the first match's struct inet_diag_msg.
    let mut reply = [0; HEADER + 72];
    let (length, _) = net::recv(&socket, &mut reply, RecvFlags::DONTWAIT).ok()?;
    let body = &reply[HEADER..];
    let is_match = length == reply.len()
        && reply[4..6] == SOCK_DIAG_BY_FAMILY
        && body[1] == LISTENING
        && body[4..6] == port.to_be_bytes();
    body.last_chunk().filter(|_| is_match).map(|inode| u32::from_ne_bytes(*inode).into())
}

fn from_proc(table: &str, port: u16) -> io::Result<Option<u64>> {
    let (suffix, listening) = (format!(":{port:04X}"), format!("{LISTENING:02X}"));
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
            let (port, want) = (socket.local_addr().unwrap().port(), rustix::fs::fstat(socket).unwrap().st_ino);
            assert_eq!(inode(port), Ok(Some(want)));
            assert_eq!(from_proc("/proc/net/tcp", port).unwrap(), Some(want));
        }
        assert_eq!(inode(0), Ok(None));
    }
}

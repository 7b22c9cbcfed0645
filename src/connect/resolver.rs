//! Turns the name of a server or proxy into addresses.
//!
//! /etc/hosts is read here, because musl misses entries that kubectl finds: those in another letter case, with a
//! closing dot, or far along a line. It would then ask DNS, which may name another machine.

use crate::blocking;
use hyper_util::client::legacy::connect::dns::Name;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

/// The port is left at 0 for the caller to fill in.
pub async fn resolve(name: Name) -> io::Result<std::vec::IntoIter<SocketAddr>> {
    let look_up = move || {
        let hosts = std::fs::read("/etc/hosts").unwrap_or_default();
        let listed = listed_in(&String::from_utf8_lossy(&hosts), name.as_str());
        if listed.is_empty() {
            (name.as_str(), 0).to_socket_addrs()
        } else {
            Ok(listed.into_iter())
        }
    };
    blocking::run("the look-up of its name", look_up)
        .await
        .map_err(|fault| io::Error::other(fault.cause))?
}

fn listed_in(hosts: &str, name: &str) -> Vec<SocketAddr> {
    let is_wanted = |alias: &str| {
        alias
            .trim_end_matches('.')
            .eq_ignore_ascii_case(name.trim_end_matches('.'))
    };
    let address_on = |line: &str| {
        let mut words = line.split('#').next()?.split_ascii_whitespace();
        let address = words.next()?;
        let ip: IpAddr = words.any(is_wanted).then_some(address)?.parse().ok()?;
        Some(SocketAddr::new(ip, 0))
    };
    hosts.lines().filter_map(address_on).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_with_the_whole_name_counts_in_order() {
        let hosts = "# 192.0.2.1 api\n192.0.2.2 api2 x.api # api\n\n192.0.2.3\tx API\r\nbad api\napi\n::1 api.";
        let found: Vec<String> = listed_in(hosts, "Api")
            .iter()
            .map(|address| address.ip().to_string())
            .collect();
        assert_eq!(found, ["192.0.2.3", "::1"]);
        assert_eq!(listed_in(hosts, "192.0.2.3"), []);
    }
}

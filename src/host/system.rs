//! This machine's clock, its boot and its addresses.

use crate::fault::Fault;
use std::net::{IpAddr, UdpSocket};
use std::time::{Duration, SystemTime};

pub fn now() -> SystemTime {
    SystemTime::now()
}

pub fn boot_id() -> Result<String, Fault> {
    const PATH: &str = "/proc/sys/kernel/random/boot_id";
    std::fs::read_to_string(PATH)
        .map(|id| id.trim().to_owned())
        .map_err(|error| Fault::new(format!("cannot read {PATH}: {error}")))
}

/// Not /proc/stat's btime: it is cut to the second, which would let an older kubelet's heartbeat in.
pub fn boot_time() -> Option<SystemTime> {
    let uptime = Duration::try_from(rustix::time::clock_gettime(rustix::time::ClockId::Boottime)).ok()?;
    now().checked_sub(uptime)
}

/// Whether one of these addresses is in our network namespace.
pub fn has_any(addresses: &[IpAddr]) -> bool {
    addresses.iter().any(|address| UdpSocket::bind((*address, 0)).is_ok())
}

//! Reads this machine.

mod kubelet;
mod listener;
pub mod probe;
pub mod record_copy;

#[cfg(test)]
pub use kubelet::Process;
pub use kubelet::{Kubelet, kubelet_runs};

use crate::blocking;

use crate::api::Node;
use crate::fault::{Fault, Seen};
use std::net::{IpAddr, UdpSocket};
use std::time::{Duration, SystemTime};

pub const SEARCH: &str = "the search for the kubelet in /proc";

#[derive(Clone, Debug)]
pub struct Host {
    pub boot_id: String,
    /// It is not seen on a kernel that cannot list its sockets.
    pub kubelet: Seen<Kubelet>,
}

impl Host {
    pub fn running_kubelet(&self) -> Option<&Kubelet> {
        self.kubelet.as_ref().ok()?.as_ref()
    }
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
    SystemTime::now().checked_sub(uptime)
}

/// Whether one of these addresses is in our network namespace.
pub fn has_any(addresses: &[IpAddr]) -> bool {
    addresses.iter().any(|address| UdpSocket::bind((*address, 0)).is_ok())
}

/// Whether we run on this Node, and in its own network, which a container may not.
pub fn is(node: &Node) -> bool {
    boot_id().is_ok_and(|boot_id| node.has_boot_id(&boot_id)) && has_any(&node.ips())
}

/// Looks for the kubelet at each reading, and remembers it so that the costly search is made once a process.
#[derive(Default)]
pub struct KubeletFinder(Option<Kubelet>);

impl KubeletFinder {
    pub async fn read(&mut self, port: u16) -> Result<Host, Fault> {
        let (boot_id, known) = (boot_id()?, self.0.take());
        let kubelet = blocking::run(SEARCH, move || kubelet::kubelet(port, known)).await?;
        self.0 = kubelet.clone().ok().flatten();
        Ok(Host { boot_id, kubelet })
    }
}

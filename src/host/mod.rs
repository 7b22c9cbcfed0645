//! Reads this machine.

#![cfg_attr(test, allow(dead_code, reason = "the simulated cluster stands in for the machine"))]

mod empty_dir;
mod kubelet;
mod listener;
mod probe;
mod record_copy;
mod services;
mod shell;
mod system;

#[cfg(test)]
pub use kubelet::Process;
pub use kubelet::{Kubelet, kubelet_runs};
pub use record_copy::{CopyFile, RecordCopy, all_copies, shown_path_of_copy};
pub use services::Services;
pub use shell::run_in_shell;

// These are all that the simulated cluster has to play of a machine.
#[cfg(test)]
pub use crate::simulation::machine::{
    answers_dns, boot_id, boot_time, connects, empty_dirs_without_data, find_kubelet, has_any, now, read_copy,
    remove_copy, services, write_copy,
};
#[cfg(not(test))]
pub use {
    empty_dir::empty_dirs_without_data,
    kubelet::find_kubelet,
    probe::{answers_dns, connects},
    record_copy::{read_copy, remove_copy, write_copy},
    services::services,
    system::{boot_id, boot_time, has_any, now},
};

use crate::api::Node;
use crate::fault::{Fault, Seen};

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
        let kubelet = find_kubelet(port, known).await?;
        self.0 = kubelet.clone().ok().flatten();
        Ok(Host { boot_id, kubelet })
    }
}

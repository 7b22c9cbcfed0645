//! Finds the process that listens on the kubelet's port.

use super::{SEARCH, listener, system};
use crate::blocking;
use crate::fault::{Fault, Seen};
use rustix::fs::{Dir, Mode, OFlags};
use std::fs;
use std::time::{Duration, SystemTime};

/// Programs that are or embed a kubelet. They are only looked at first: the socket decides.
const LIKELY_NAMES: [&str; 5] = ["kubelet", "k3s", "kubelite", "rke2", "hyperkube"];

const DEFAULT_PORT: u16 = 10250;

/// Whatever listens on the Node's kubelet port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kubelet {
    /// The listening socket's inode, which is new with every kubelet.
    pub socket: u64,
    /// `None` where the socket's owner is hidden from us, as it is without root.
    pub process: Option<Process>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    pub started: SystemTime,
    pub is_stopped: bool,
}

/// Fails if the search hangs. Otherwise it has the search's own result.
pub async fn find_kubelet(port: u16, known: Option<Kubelet>) -> Result<Seen<Kubelet>, Fault> {
    blocking::run(SEARCH, move || kubelet(port, known)).await
}

/// `known` is the last answer. While its socket lasts, the costly search for the owner is not repeated.
fn kubelet(port: u16, known: Option<Kubelet>) -> Seen<Kubelet> {
    let Some(socket) = listener::inode(port)? else {
        return Ok(None);
    };
    let process = match known.filter(|known| known.socket == socket) {
        Some(Kubelet { process: None, .. }) => None,
        Some(Kubelet {
            process: Some(known), ..
        }) => process(known.pid).or_else(|| owner(socket)),
        None => owner(socket),
    };
    Ok(Some(Kubelet { socket, process }))
}

/// For when the Node, and so the kubelet's port, cannot be read. One that cannot be looked for may be running.
pub fn kubelet_runs() -> bool {
    listener::inode(DEFAULT_PORT) != Ok(None) || process_names().any(|(_, name)| name.trim_end() == "kubelet")
}

fn process_names() -> impl Iterator<Item = (u32, String)> {
    let entries = fs::read_dir("/proc").into_iter().flatten();
    let pids = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.map(|pid| (pid, fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default()))
}

fn owner(socket: u64) -> Option<Process> {
    let link = format!("socket:[{socket}]");
    let mut unlikely = Vec::new();
    for (pid, name) in process_names() {
        if !LIKELY_NAMES.iter().any(|likely| name.starts_with(likely)) {
            unlikely.push(pid);
        } else if holds(pid, &link) {
            return process(pid);
        }
    }
    process(unlikely.into_iter().find(|pid| holds(*pid, &link))?)
}

fn holds(pid: u32, link: &str) -> bool {
    let search = || {
        let folder = rustix::fs::open(
            format!("/proc/{pid}/fd"),
            OFlags::DIRECTORY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        let is_link = |name: &std::ffi::CStr| {
            rustix::fs::readlinkat(&folder, name, Vec::new()).is_ok_and(|target| target.as_bytes() == link.as_bytes())
        };
        rustix::io::Result::Ok(
            Dir::read_from(&folder)?
                .map_while(Result::ok)
                .any(|entry| is_link(entry.file_name())),
        )
    };
    search().unwrap_or(false)
}

fn process(pid: u32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let (state, ticks) = state_and_start(&String::from_utf8_lossy(&stat))?;
    let after_boot = Duration::from_millis(ticks.checked_mul(1000)? / rustix::param::clock_ticks_per_second().max(1));
    Some(Process {
        pid,
        started: system::boot_time()?.checked_add(after_boot)?,
        is_stopped: state == 'T',
    })
}

/// The process's name comes in parentheses, and may itself hold spaces and parentheses.
fn state_and_start(stat: &str) -> Option<(char, u64)> {
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some((fields.next()?.chars().next()?, fields.nth(18)?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_is_traced_to_its_process_whatever_that_is_called() {
        let listening = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listening.local_addr().unwrap().port();
        let found = kubelet(port, None).unwrap().unwrap();
        let process = found.process.clone().unwrap();
        assert_eq!(process.pid, std::process::id());
        assert!(process.started.elapsed().unwrap() < Duration::from_secs(600));
        drop(listening);
        assert_eq!(kubelet(port, Some(found)), Ok(None));
    }

    #[test]
    fn an_odd_process_name_does_not_shift_the_fields() {
        assert_eq!(
            state_and_start("7 (a) T (b) S 1 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4242 0"),
            Some(('S', 4242))
        );
    }
}

//! What `host` reads of the machine that a simulated process runs on.

use super::process;
use super::world::{Node, World, wall_time, with_world};
use crate::fault::{Fault, Seen};
use crate::host::{CopyFile, Kubelet, Process, RecordCopy};
use std::net::{IpAddr, SocketAddr};
use std::time::SystemTime;

fn with_node<T>(work: impl FnOnce(&mut Node) -> T) -> T {
    with_world(|world| work(world.node_mut(own_node(world))))
}

fn own_node(world: &World) -> usize {
    world.ledger.processes[process::current().unwrap()].node
}

pub fn now() -> SystemTime {
    with_world(|world| wall_time(world.now))
}

pub fn boot_id() -> Result<String, Fault> {
    Ok(with_world(|world| world.boot_id(own_node(world))))
}

pub fn boot_time() -> Option<SystemTime> {
    Some(with_node(|node| wall_time(node.booted)))
}

pub fn has_any(addresses: &[IpAddr]) -> bool {
    with_node(|node| addresses.contains(&[192, 0, 2, node.number as u8].into()))
}

pub async fn find_kubelet(_port: u16, _known: Option<Kubelet>) -> Result<Seen<Kubelet>, Fault> {
    let kubelet = |node: &Node| Kubelet {
        socket: node.kubelet_started,
        process: Some(Process {
            pid: 1,
            started: wall_time(node.kubelet_started),
            is_stopped: false,
        }),
    };
    Ok(Ok(with_node(|node| {
        node.kubelet_stopped.is_none().then(|| kubelet(node))
    })))
}

/// The model's Services have no cluster IPs, so nothing is probed. The probes are tested on real nodes.
pub async fn connects(addresses: &[SocketAddr]) -> Result<(), String> {
    panic!("the model has no network, and {addresses:?} was probed")
}

pub async fn answers_dns(addresses: &[SocketAddr], _cluster_ip: Option<IpAddr>) -> Result<(), String> {
    connects(addresses).await
}

/// The host's faults are tested on real nodes too.
pub async fn services(_addresses: &[IpAddr], _kubelet_port: u16) -> crate::host::Services {
    crate::host::Services::default()
}

pub async fn empty_dirs_without_data(mut volumes: Vec<(String, String)>) -> Vec<(String, String)> {
    with_world(|world| {
        volumes.retain(|(uid, name)| {
            let pod = world.pods.iter().find(|pod| super::objects::pod_uid(pod.id) == *uid);
            let index: usize = name.strip_prefix("dir-").unwrap().parse().unwrap();
            pod.is_some_and(|pod| !world.spec(pod).empty_dirs[index].has_data)
        });
    });
    volumes
}

pub async fn read_copy(_node: &str) -> Option<CopyFile> {
    let (uid, record) = with_node(|node| node.copy.clone())?;
    Some(CopyFile {
        copy: Some(RecordCopy { uid, record }),
        written: None,
    })
}

pub async fn write_copy(_node: &str, copy: &RecordCopy) -> Result<(), Fault> {
    with_node(|node| node.copy = Some((copy.uid.clone(), copy.record.clone())));
    Ok(())
}

pub async fn remove_copy(_node: &str) -> Result<(), Fault> {
    with_node(|node| node.copy = None);
    Ok(())
}

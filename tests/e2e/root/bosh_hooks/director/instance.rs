//! One VM of a deployment: the real job on disks of its own, and a stand-in for k3s and its wrapper.

use super::super::{K3S_ADMIN_CONFIG, PROGRAM};
use crate::support::bosh::{JOB, K3S_KUBELET_CONFIG, Stop, render_for};
use crate::support::cluster::Repeating;
use crate::support::node::labelled;
use crate::support::*;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Puts the VM's disks and bootID in place, and then runs the rest of its arguments.
const ENTER: &str =
    r#"mount --bind "$0/var/vcap" /var/vcap; mount --bind "$0/boot_id" /proc/sys/kernel/random/boot_id; exec "$@""#;

/// A script that ended a task of the director's.
pub struct Failure {
    /// Such as `agent/1 post-start`.
    pub place: String,
    pub log: Run,
}

pub struct Instance<'a> {
    cluster: &'a Cluster,
    pub group: String,
    pub index: usize,
    /// The jobs that are installed, as the manifest gave them.
    pub jobs: Value,
    /// An update of it has begun, and has not succeeded.
    pub is_dirty: bool,
    pub is_stopped: bool,
    pub is_ignored: bool,
    /// The renewals of its Lease, while k3s runs.
    k3s: Option<Repeating>,
}

impl<'a> Instance<'a> {
    pub fn create(cluster: &'a Cluster, group: &str, index: usize) -> Self {
        let instance = Self {
            cluster,
            group: group.to_owned(),
            index,
            jobs: Value::Null,
            is_dirty: false,
            is_stopped: true,
            is_ignored: false,
            k3s: None,
        };
        instance.new_vm();
        instance
    }

    /// As the bosh CLI names it. Its id is its index.
    pub fn name(&self) -> String {
        format!("{}/{}", self.group, self.index)
    }

    /// It has a prefix, as k3s-wrapper allows, so nothing can derive the instance from it.
    pub fn node(&self) -> String {
        format!("blue-{}-{}", self.group, self.index)
    }

    fn is_server(&self) -> bool {
        self.group == "server"
    }

    pub fn file(&self, path: &str) -> PathBuf {
        PathBuf::from(format!("/run/vms/{}{path}", self.node()))
    }

    /// Keeps only the persistent disk.
    pub fn new_vm(&self) {
        static BOOTS: AtomicUsize = AtomicUsize::new(0);
        let boot = BOOTS.fetch_add(1, Ordering::Relaxed);
        write(self.file("/boot_id"), format!("00000000-0000-4000-8000-{boot:012}\n"));
        let script = format!(
            "rm -rf var/vcap/{{data,jobs,packages}}; mkdir -p var/vcap/jobs/k3s-{} \"$(dirname .{PROGRAM})\"",
            self.group
        );
        shell(self.file(""), &script);
        std::os::unix::fs::symlink(binary(), self.file(PROGRAM)).unwrap();
    }

    /// A program on this VM, with the agent's bare environment.
    pub fn command(&self, program: &str) -> Gate {
        let unshare = Gate::bare("unshare").env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
        unshare
            .args("--mount sh -ec")
            .arg(ENTER)
            .arg(self.file(""))
            .arg(program)
    }

    fn hook(&self, name: &str) -> Gate {
        self.command(&format!("{JOB}/bin/{name}"))
    }

    fn outcome(&self, hook: &str, log: Run) -> Result<(), Failure> {
        if log.code == Some(0) {
            return Ok(());
        }
        let place = format!("{} {hook}", self.name());
        Err(Failure { place, log })
    }

    pub fn run_hook(&self, name: &str) -> Result<(), Failure> {
        self.outcome(name, self.hook(name).run())
    }

    /// Of its first job, the wrapper. See [`super::Manifest::with_version`].
    fn has_fault(&self, fault: &str) -> bool {
        self.jobs[0]["properties"]["faults"][self.name()] == fault
    }

    pub fn stop(&mut self, why: Stop) -> Result<(), Failure> {
        if self.is_stopped {
            return Ok(());
        }
        self.outcome("pre-stop", why.tell(self.hook("pre-stop")).run())?;
        self.run_hook("drain")?;
        self.set_wrappers_cordon(true);
        (self.k3s, self.is_stopped) = (None, true);
        self.run_hook("post-stop")
    }

    /// On a server, the wrapper's drain script sets it and its post-start lifts it.
    fn set_wrappers_cordon(&self, is_cordoned: bool) {
        if self.is_server() && self.k3s.is_some() {
            self.cluster.cordon(&self.node(), is_cordoned);
        }
    }

    /// Leaves the Node as it reads once k3s has been gone for a while.
    pub fn fall_silent(&mut self) {
        self.k3s = None;
        self.cluster.set_ready_long_ago(&self.node(), "Unknown");
        // k3s's kubeconfigs point at loopback, where nothing listens now.
        let dead = kubeconfig(json!({"server": "http://127.0.0.1:1"}), json!({}));
        self.write_kubeconfigs(&dead, &dead);
    }

    fn write_kubeconfigs(&self, kubelets: &str, admins: &str) {
        write(self.file(K3S_KUBELET_CONFIG), kubelets);
        if self.is_server() {
            write(self.file(K3S_ADMIN_CONFIG), admins);
        }
    }

    /// Installs these jobs and starts them, with no post-start.
    pub fn start(&mut self, jobs: &Value) -> Result<(), Failure> {
        let mut properties = jobs[1]["properties"].clone();
        if jobs[0]["properties"]["faults"][self.name()].is_string() {
            // Its post-start is going to fail, and need not take long over it.
            properties["post_start"]["timeout"] = json!(4);
        }
        let properties = properties.to_string();
        render_for(
            &self.name(),
            &repository(""),
            &properties,
            &self.file(JOB),
            self.index == 0,
        )
        .exits(0);
        (self.jobs, self.is_stopped) = (jobs.clone(), false);
        self.run_hook("pre-start")?;
        if self.has_fault("dies") {
            self.fall_silent();
        } else {
            self.start_k3s();
        }
        Ok(())
    }

    fn start_k3s(&mut self) {
        let (cluster, name) = (self.cluster, self.node());
        if cluster.node(&name).is_none() {
            let node = labelled(healthy(&name), "kubernetes.io/hostname", &name);
            cluster.create(match self.is_server() {
                true => labelled(node, "node-role.kubernetes.io/etcd", "true"),
                false => node,
            });
        }
        let gpus = json!({"example.com/gpu": if self.has_fault("loses its GPU") { "0" } else { "1" }});
        let status = json!({"conditions": [condition("Ready", "True")], "capacity": gpus, "allocatable": gpus,
            "nodeInfo": {"bootID": read(self.file("/boot_id")).trim()}});
        cluster.patch(&name, json!({"status": status}));
        self.write_kubeconfigs(&read(cluster.kubelet_config(&name)), &read(cluster.admin_config()));
        self.k3s = Some(cluster.keep_renewing(&name, 40));
    }

    pub fn post_start(&self) -> Result<(), Failure> {
        let ours = self.hook("post-start").start();
        self.set_wrappers_cordon(false);
        self.outcome("post-start", ours.finish())
    }
}

//! One VM of a deployment: the real job on disks of its own, and a stand-in for k3s and its wrapper.

use super::super::{K3S_ADMIN_CONFIG, PROGRAM};
use crate::support::bosh::{JOB, K3S_KUBELET_CONFIG, Stop, render_beside_k3s};
use crate::support::cluster::Repeating;
use crate::support::node::labelled;
use crate::support::*;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Puts the VM's disks and bootID in place, and then runs the rest of its arguments.
const ENTER: &str =
    r#"mount --bind "$0/var/vcap" /var/vcap; mount --bind "$0/boot_id" /proc/sys/kernel/random/boot_id; exec "$@""#;

/// Appends the standard output of the rest of its arguments to a log, as the agent does.
const LOGGED: &str = r#"mkdir -p "${0%/*}"; exec "$@" >>"$0""#;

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
            "rm -rf var/vcap/{{data,jobs,packages,sys}}; mkdir -p var/vcap/jobs/k3s-{} \"$(dirname .{PROGRAM})\"",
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
            // With no HOME, kubectl would keep its cache in the checkout.
            .env("KUBECACHEDIR", "/run/kubectl-cache")
    }

    /// `meanwhile` is what the other jobs' hooks do.
    fn run_logged(&self, hook: &str, tell: impl FnOnce(Gate) -> Gate, meanwhile: impl FnOnce()) -> Result<(), Failure> {
        let path = format!("/var/vcap/sys/log/node-gate/{hook}.stdout.log");
        let earlier = std::fs::read(self.file(&path)).unwrap_or_default().len();
        let logged = self.command("sh").arg("-c").arg(LOGGED).arg(&path);
        let running = tell(logged.arg(format!("{JOB}/bin/{hook}"))).start();
        meanwhile();
        let mut log = running.finish();
        log.stdout = read(self.file(&path)).split_off(earlier);
        if log.code == Some(0) {
            return Ok(());
        }
        let place = format!("{} {hook}", self.name());
        Err(Failure { place, log })
    }

    pub fn run_hook(&self, name: &str) -> Result<(), Failure> {
        self.run_logged(name, |hook| hook, || ())
    }

    pub fn pre_stop(&self, why: Stop) -> Result<(), Failure> {
        self.run_logged("pre-stop", |hook| why.tell(hook), || ())
    }

    /// Of its first job, the wrapper. See [`super::Manifest::with_version`].
    fn has_fault(&self, fault: &str) -> bool {
        self.jobs[0]["properties"]["faults"][self.name()] == fault
    }

    pub fn stop(&mut self, why: Stop) -> Result<(), Failure> {
        if self.is_stopped {
            return Ok(());
        }
        self.pre_stop(why)?;
        self.run_hook("drain")?;
        self.set_wrappers_cordon(true);
        self.stop_with_no_drain()
    }

    pub fn stop_with_no_drain(&mut self) -> Result<(), Failure> {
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
        self.connect_to("http://127.0.0.1:1");
    }

    pub fn connect_to(&self, server: &str) {
        let config = kubeconfig(json!({"server": server}), json!({}));
        self.write_kubeconfigs(&config, &config);
    }

    pub fn connect(&self) {
        let kubelets = read(self.cluster.kubelet_config(&self.node()));
        self.write_kubeconfigs(&kubelets, &read(self.cluster.admin_config()));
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
        if jobs[0]["properties"]["faults"][self.name()].is_string() && properties["post_start"]["timeout"] == 30 {
            // Its post-start is going to fail, and need not take long over it.
            properties["post_start"]["timeout"] = json!(4);
        }
        render_beside_k3s(&self.name(), &properties.to_string(), &self.file(JOB)).exits(0);
        let wrappers_script = format!("/var/vcap/jobs/k3s-{}/bin/ctl", self.group);
        write(self.file(&wrappers_script), jobs[0]["properties"].to_string());
        (self.jobs, self.is_stopped) = (jobs.clone(), false);
        self.run_hook("pre-start")?;
        if self.has_fault("never starts") {
            self.fall_silent();
            let place = format!("{} start", self.name());
            return Err(Failure {
                place,
                log: Gate::new("false").run(),
            });
        } else if self.has_fault("dies") {
            self.fall_silent();
        } else {
            self.start_k3s();
        }
        Ok(())
    }

    fn start_k3s(&mut self) {
        let (cluster, name) = (self.cluster, self.node());
        if cluster.node(&name).is_none() {
            // Nothing may take this label for the Node's name.
            let node = labelled(healthy(&name), "kubernetes.io/hostname", &format!("host-of-{name}"));
            cluster.create(match self.is_server() {
                true => labelled(node, "node-role.kubernetes.io/etcd", "true"),
                false => node,
            });
        }
        let gpus = json!({"example.com/gpu": if self.has_fault("loses its GPU") { "0" } else { "1" }});
        let status = json!({"conditions": [condition("Ready", "True")], "capacity": gpus, "allocatable": gpus,
            "nodeInfo": {"bootID": read(self.file("/boot_id")).trim()}});
        cluster.patch(&name, json!({"status": status}));
        self.connect();
        self.k3s = Some(cluster.keep_renewing(&name, 40));
    }

    pub fn post_start(&self) -> Result<(), Failure> {
        self.run_logged("post-start", |hook| hook, || self.set_wrappers_cordon(false))
    }
}

//! A real etcd and kube-apiserver, with the Node authorizer on.

use super::lending::{self, Loan};
use super::{Gate, condition, eventually, gate, now, read, repository, shell, sleep, write};
use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

pub const ADMIN_TOKEN: &str = "MARKED-admin-token";

/// The token of the kubelet of the Node `by-token`.
pub const NODE_TOKEN: &str = "MARKED-node-token";

/// For tests that keep to Nodes of their own.
pub fn shared() -> &'static Cluster {
    static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::shared_as("plain", |_| {}));
    &SHARED
}

pub struct Cluster {
    pub dir: PathBuf,
    pub port: u16,
    pub api: Api,
    /// `None` for a cluster that outlives this process.
    keeper: Mutex<Option<Child>>,
    _loan: Option<Loan>,
}

/// A server that lasts as long as nextest does, which gives each test a process. The first test to ask for it starts it.
pub struct ServerOfTheRun {
    pub folder: PathBuf,
    /// Keeps other tests out.
    _lock: File,
}

impl ServerOfTheRun {
    /// The file that names its folder. A sandbox can start nothing that outlasts it.
    fn note(name: &str) -> Option<PathBuf> {
        let run = std::env::var("NEXTEST_RUN_ID").ok();
        let run = run.filter(|_| std::env::var_os("NODE_GATE_SANDBOX").is_none())?;
        Some(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cluster-{run}-{name}")))
    }

    /// One that no other test has.
    pub fn first_free() -> Option<Self> {
        for number in 1.. {
            let note = Self::note(&format!("lent-{number}"))?;
            let file = File::options().create(true).append(true).open(&note).unwrap();
            if file.try_lock().is_ok() {
                return Some(Self::of(&note, file, |_| {}));
            }
        }
        None
    }

    #[allow(clippy::zombie_processes, reason = "the cluster outlives this process")]
    fn of(note: &Path, lock: File, prepare: impl FnOnce(&Cluster)) -> Self {
        if read(note).is_empty() {
            let mut command = Command::new("sh");
            command.args(["-c", r#"tail --pid "$1" -f /dev/null | "$0""#]);
            command
                .arg(repository("tests/rig/cluster"))
                .arg(parent_id().to_string());
            // A sandbox has to see its folder.
            command.env("TMPDIR", "/tmp").process_group(0).stderr(Stdio::null());
            let folder = answer(&mut keeper_for(&[], command));
            prepare(&Cluster::in_folder(folder.clone().into()));
            write(note, folder);
        }
        Self {
            folder: read(note).into(),
            _lock: lock,
        }
    }
}

fn keeper_for(nodes: &[&str], mut command: Command) -> Child {
    let tokens = format!("{ADMIN_TOKEN},admin,1,system:masters\n{NODE_TOKEN},system:node:by-token,2,system:nodes");
    command.env("NODES", nodes.join(" ")).env("TOKENS", tokens);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

/// Keeps other threads and processes out for as long as the result lasts.
fn lock(path: &Path) -> File {
    let file = File::options().create(true).append(true).open(path).unwrap();
    file.lock().unwrap();
    file
}

impl Cluster {
    /// For this test alone. It is as a new one would be, but it takes no orders.
    pub fn empty() -> Self {
        let Some(loan) = lending::borrow() else {
            return Self::start();
        };
        let mut cluster = Self::in_folder(loan.folder.path().to_owned());
        cluster._loan = Some(loan);
        cluster
    }

    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// With a log of what kubelets' credentials ask for.
    pub fn start_audited() -> (Self, Audit) {
        let folder = tempfile::tempdir().unwrap();
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata", "userGroups": ["system:nodes"]}]});
        let (policy, log) = (
            write(folder.path().join("policy"), policy.to_string()),
            folder.path().join("log"),
        );
        (
            Self::start_with(&[
                "--audit-policy-file",
                policy.to_str().unwrap(),
                "--audit-log-path",
                log.to_str().unwrap(),
            ]),
            Audit(folder),
        )
    }

    pub fn start_with(flags: &[&str]) -> Self {
        Self::start_with_nodes(flags, &[])
    }

    /// The nodes run real pods, so this is only for a sandbox. See [`super::pods::Rig`].
    pub fn start_with_nodes(flags: &[&str], nodes: &[&str]) -> Self {
        let mut command = Command::new(repository("tests/rig/cluster"));
        command.args(flags);
        let mut keeper = keeper_for(nodes, command);
        let mut cluster = Self::in_folder(answer(&mut keeper).into());
        cluster.keeper = Mutex::new(Some(keeper));
        cluster
    }

    /// All tests that give this name have the same cluster, at the same time.
    pub fn shared_as(name: &str, prepare: impl FnOnce(&Self)) -> Self {
        let Some(note) = ServerOfTheRun::note(name) else {
            let cluster = Self::start();
            prepare(&cluster);
            return cluster;
        };
        Self::in_folder(ServerOfTheRun::of(&note, lock(&note), prepare).folder)
    }

    pub fn in_folder(dir: PathBuf) -> Self {
        let port = read(dir.join("port")).trim().parse().unwrap();
        let tls = ureq::tls::TlsConfig::builder()
            .disable_verification(true)
            .unversioned_rustls_crypto_provider(super::crypto())
            .build();
        let config = ureq::Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            .http_status_as_error(false);
        let agent = config.timeout_global(Some(Duration::from_secs(30))).build().new_agent();
        Self {
            dir,
            port,
            api: Api { agent, port },
            keeper: Mutex::new(None),
            _loan: None,
        }
    }

    /// See tests/rig/cluster for the orders.
    pub fn order(&self, order: &str) {
        let mut keeper = self.keeper.lock().unwrap();
        let keeper = keeper.as_mut().expect("a shared cluster takes no orders");
        writeln!(keeper.stdin.as_mut().unwrap(), "{order}").unwrap();
        assert_eq!(answer(keeper), "ok");
    }

    pub fn admin_config(&self) -> PathBuf {
        self.dir.join("admin.kubeconfig")
    }

    pub fn user_config(&self, file: &str, subject: &str) -> PathBuf {
        let path = self.dir.join(format!("{file}.kubeconfig"));
        let _lock = lock(&path.with_extension("lock"));
        if !path.exists() {
            let script = Gate::new("bash")
                .args("-euo pipefail -c")
                .arg(r#"source "$0"; write_kubeconfig "$@""#);
            let script = script.arg(repository("scripts/lib/cluster.sh")).arg(file).arg(subject);
            script.dir(&self.dir).run().exits(0);
        }
        path
    }

    pub fn kubelet_config(&self, node: &str) -> PathBuf {
        self.user_config(node, &format!("/O=system:nodes/CN=system:node:{node}"))
    }

    /// A kubeconfig with these `cluster` fields beside the server's, and these `user` fields.
    pub fn config_text(&self, mut cluster: Value, user: Value) -> String {
        cluster
            .as_object_mut()
            .unwrap()
            .entry("server")
            .or_insert(format!("https://127.0.0.1:{}", self.port).into());
        super::kubeconfig(cluster, user)
    }

    pub fn config_for(&self, file: &str, user: Value) -> PathBuf {
        write(
            self.dir.join(file),
            self.config_text(json!({"certificate-authority": self.dir.join("ca.crt")}), user),
        )
    }

    /// A kubeconfig with just the shipped role for this command.
    pub fn role_config(&self, command: &str) -> PathBuf {
        let _lock = lock(&self.dir.join("roles.lock"));
        let path = self.dir.join(format!("role-{command}"));
        if !path.exists() {
            self.kubectl(&format!(
                "apply -f {}",
                repository(&format!("templates/rbac/{command}.yaml")).display()
            ));
            let token = self.kubectl(&format!("create token -n kube-system node-gate-{command}"));
            self.config_for(&format!("role-{command}"), json!({"token": token.trim()}));
        }
        path
    }

    pub fn manifests(&self, flags: &str) -> String {
        super::gate("manifests")
            .args(flags)
            .config(self.admin_config())
            .run()
            .exits(0)
            .stdout
    }

    pub fn apply_manifests(&self, flags: &str) {
        super::write(self.dir.join("manifests.yaml"), self.manifests(flags));
        self.kubectl("apply --filename manifests.yaml");
    }

    /// The pod that the canary's DaemonSet would make, for a cluster with no controllers.
    pub fn add_canary(&self, node: &str) -> Value {
        let set = "/apis/apps/v1/namespaces/kube-system/daemonsets/node-gate-canary";
        let set = self.call("GET", set, &Value::Null);
        let mut pod = set["spec"]["template"].clone();
        pod["metadata"]["name"] = format!("canary-{node}").into();
        pod["metadata"]["ownerReferences"] = controlled_by(&set);
        pod["spec"]["nodeName"] = node.into();
        self.call("POST", "/api/v1/namespaces/kube-system/pods", &pod)
    }

    pub fn kubectl(&self, arguments: &str) -> String {
        shell(
            &self.dir,
            &format!("kubectl --kubeconfig admin.kubeconfig --cache-dir kubectl-cache {arguments}"),
        )
    }

    /// `wait`, with only that node's kubelet's credential.
    pub fn wait(&self, node: &str, flags: &str) -> Gate {
        gate("wait").args(flags).config(self.kubelet_config(node))
    }
}

/// The `ownerReferences` of an object that this one, of `apps/v1`, controls.
pub fn controlled_by(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!([{"apiVersion": "apps/v1", "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true}])
}

pub struct Audit(tempfile::TempDir);

impl Audit {
    pub fn requests(&self) -> Vec<Value> {
        let log = read(self.0.path().join("log"));
        let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["stage"] == "RequestReceived").collect()
    }
}

fn answer(keeper: &mut Child) -> String {
    let mut answer = String::new();
    BufReader::new(keeper.stdout.as_mut().unwrap())
        .read_line(&mut answer)
        .unwrap();
    assert!(
        !answer.is_empty(),
        "the cluster failed; it needs etcd, kube-apiserver, kubectl and openssl on PATH"
    );
    answer.trim().to_owned()
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes its standard input, which ends it.
        let _ = self.keeper.get_mut().map(|keeper| keeper.as_mut().map(Child::wait));
    }
}

impl std::ops::Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

/// The administrator's access.
#[derive(Clone)]
pub struct Api {
    pub(super) agent: ureq::Agent,
    pub port: u16,
}

impl Api {
    /// As the administrator, or as this node's kubelet.
    pub fn send(&self, method: &str, path: &str, body: &str, node: Option<&str>) -> Result<(u16, String), String> {
        let reply = self.exchange(method, path, body, node)?;
        Ok((reply.status().as_u16(), reply.into_body()))
    }

    /// The same, with the reply's headers.
    pub fn exchange(
        &self,
        method: &str,
        path: &str,
        body: &str,
        node: Option<&str>,
    ) -> Result<http::Response<String>, String> {
        let kind = if method == "PATCH" {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = http::Request::builder()
            .method(method)
            .uri(format!("https://127.0.0.1:{}{path}", self.port));
        let mut request = request
            .header("authorization", format!("Bearer {ADMIN_TOKEN}"))
            .header("content-type", kind);
        if let Some(node) = node {
            request = request
                .header("impersonate-user", format!("system:node:{node}"))
                .header("impersonate-group", "system:nodes");
        }
        let mut reply = self
            .agent
            .run(request.body(body).unwrap())
            .map_err(|error| error.to_string())?;
        let text = reply.body_mut().read_to_string().map_err(|error| error.to_string())?;
        Ok(reply.map(|_| text))
    }

    pub fn try_call(&self, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        match self.send(
            method,
            path,
            &if body.is_null() {
                String::new()
            } else {
                body.to_string()
            },
            None,
        )? {
            (200..300, text) => Ok(serde_json::from_str(&text).unwrap_or_default()),
            (_, text) => Err(text),
        }
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        self.try_call(method, path, body).unwrap()
    }

    pub fn node(&self, name: &str) -> Option<Value> {
        match self.try_call("GET", &format!("/api/v1/nodes/{name}"), &Value::Null) {
            Err(error) if error.contains("NotFound") => None,
            found => Some(found.unwrap()),
        }
    }

    pub fn create(&self, node: Value) {
        self.call("POST", "/api/v1/nodes", &node);
    }

    pub fn delete(&self, name: &str) {
        self.call("DELETE", &format!("/api/v1/nodes/{name}"), &Value::Null);
    }

    pub fn patch(&self, name: &str, patch: Value) {
        let part = if patch.get("status").is_some() { "/status" } else { "" };
        self.call("PATCH", &format!("/api/v1/nodes/{name}{part}"), &patch);
    }

    pub fn set_ready(&self, name: &str, status: &str) {
        self.patch(name, json!({"status": {"conditions": [condition("Ready", status)]}}));
    }

    /// As if Ready had had this status for an hour.
    pub fn set_ready_long_ago(&self, name: &str, status: &str) {
        let mut ready = condition("Ready", status);
        let then = std::time::SystemTime::now() - Duration::from_secs(3600);
        ready["lastTransitionTime"] = humantime::format_rfc3339_seconds(then).to_string().into();
        self.patch(name, json!({"status": {"conditions": [ready]}}));
    }

    pub fn cordon(&self, name: &str, is_cordoned: bool) {
        self.patch(name, json!({"spec": {"unschedulable": is_cordoned}}));
    }

    pub fn await_ready(&self, name: &str, status: &str) {
        eventually(&format!("{name} Ready={status}"), || {
            self.ready(name)["status"] == status
        });
    }

    pub fn ready(&self, name: &str) -> Value {
        let conditions = self
            .node(name)
            .and_then(|node| node["status"]["conditions"].as_array().cloned());
        conditions
            .unwrap_or_default()
            .into_iter()
            .find(|condition| condition["type"] == "Ready")
            .unwrap_or_default()
    }

    pub fn renew(&self, name: &str, duration_seconds: u32) {
        const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
        let lease = json!({"metadata": {"name": name}, "spec": {"holderIdentity": name, "renewTime": now(), "leaseDurationSeconds": duration_seconds}});
        if self.try_call("PATCH", &format!("{LEASES}/{name}"), &lease).is_err() {
            self.call("POST", LEASES, &lease);
        }
    }

    /// Renews the Lease twice a second, until the result is dropped.
    pub fn keep_renewing(&self, name: &str, duration_seconds: u32) -> Repeating {
        self.renew(name, duration_seconds);
        let (api, name) = (self.clone(), name.to_owned());
        Repeating::every(0.5, move || api.renew(&name, duration_seconds))
    }

    /// Has Ready dip for 100 ms every second, until the result is dropped.
    pub fn keep_dipping(&self, name: &str) -> Repeating {
        let (api, name) = (self.clone(), name.to_owned());
        Repeating::every(0.9, move || {
            api.set_ready(&name, "False");
            sleep(0.1);
            api.set_ready(&name, "True");
        })
    }
}

pub struct Repeating(mpsc::Sender<()>, Option<std::thread::JoinHandle<()>>);

impl Repeating {
    pub fn every(seconds: f64, mut act: impl FnMut() + Send + 'static) -> Self {
        let (stop, stopped) = mpsc::channel();
        Self(
            stop,
            Some(std::thread::spawn(move || {
                while stopped.recv_timeout(Duration::from_secs_f64(seconds)) == Err(RecvTimeoutError::Timeout) {
                    act();
                }
            })),
        )
    }
}

impl Drop for Repeating {
    fn drop(&mut self) {
        let _ = self.0.send(());
        let ended_well = self.1.take().unwrap().join().is_ok();
        assert!(ended_well || std::thread::panicking());
    }
}

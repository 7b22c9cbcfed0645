//! Lends API servers to one test after another, since starting one costs more than most tests do.
//!
//! A server is emptied in its etcd, below the API, so that no finalizer or webhook can keep anything. It follows that
//! through its watches, as it would follow the writes of a second API server.

use super::cluster::{Cluster, ServerOfTheRun};
use super::{eventually, healthy, read, write};
use base64::prelude::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use tempfile::TempDir;

/// Names the socket by which a sandbox reaches the servers outside it.
pub const DOOR: &str = "NODE_GATE_DOOR";

/// What a test needs to reach its server, and to make credentials for it.
const FILES: [&str; 6] = [
    "port",
    "ca.crt",
    "ca.key",
    "server.crt",
    "server.key",
    "admin.kubeconfig",
];

/// The server is the borrower's until this is dropped.
pub struct Loan {
    /// The test's own, with copies of the server's files.
    pub folder: TempDir,
    _server: Option<ServerOfTheRun>,
}

/// `None` outside nextest, where no process outlasts its test.
pub fn borrow() -> Option<Loan> {
    let (source, server) = match std::env::var_os(DOOR) {
        Some(door) => (borrow_through(door.into()), None),
        None => empty_server().map(|server| (server.folder.clone(), Some(server)))?,
    };
    let folder = tempfile::tempdir().unwrap();
    for file in FILES {
        write(folder.path().join(file), read(source.join(file)));
    }
    Some(Loan {
        folder,
        _server: server,
    })
}

fn empty_server() -> Option<ServerOfTheRun> {
    let server = ServerOfTheRun::first_free()?;
    let (etcd, saved) = (read(server.folder.join("etcd-url")), server.folder.join("etcd.json"));
    let cluster = Cluster::in_folder(server.folder.clone());
    if saved.exists() {
        restore(etcd.trim(), &serde_json::from_str(&read(saved)).unwrap());
        eventually("the server has forgotten the last test", || {
            // Only a shipped role lets a kubelet list these.
            let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
            let is_denied = matches!(cluster.send("GET", leases, "", Some("any")), Ok((403, _)));
            is_denied
                && cluster
                    .try_call("POST", "/api/v1/nodes?dryRun=All", &healthy("any"))
                    .is_ok()
        });
    } else {
        eventually("the server has made its own objects", || {
            let service = "/api/v1/namespaces/default/services/kubernetes";
            cluster.try_call("GET", service, &Value::Null).is_ok()
        });
        write(saved, json!(contents(etcd.trim())).to_string());
    }
    Some(server)
}

/// Keys and values, both in base64, as etcd's JSON has them.
type Contents = BTreeMap<String, String>;

fn ask_etcd(url: &str, method: &str, request: Value) -> Value {
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let mut reply = agent
        .post(format!("{url}/v3/kv/{method}"))
        .send(request.to_string())
        .unwrap();
    serde_json::from_reader(std::io::BufReader::new(reply.body_mut().as_reader())).unwrap()
}

fn contents(etcd: &str) -> Contents {
    let [key, range_end] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
    let found = ask_etcd(etcd, "range", json!({"key": key, "range_end": range_end}));
    let entry = |entry: &Value| {
        ["key", "value"]
            .map(|part| entry[part].as_str().unwrap().to_owned())
            .into()
    };
    found["kvs"].as_array().unwrap().iter().map(entry).collect()
}

fn restore(etcd: &str, wanted: &Contents) {
    /// The most that etcd takes in one transaction.
    const AT_ONCE: usize = 128;
    let present = contents(etcd);
    let added = present.keys().filter(|key| !wanted.contains_key(*key));
    let changed = wanted.iter().filter(|(key, value)| present.get(*key) != Some(value));
    let deletions = added.map(|key| json!({"request_delete_range": {"key": key}}));
    let puts = changed.map(|(key, value)| json!({"request_put": {"key": key, "value": value}}));
    for writes in Vec::from_iter(deletions.chain(puts)).chunks(AT_ONCE) {
        ask_etcd(etcd, "txn", json!({"success": writes}));
    }
}

/// Lends servers to a sandbox, whose network is its own, until this process ends. Returns the value for [`DOOR`].
///
/// Each connection begins with a line. An empty one borrows a server, and a port leads to that server.
pub fn open_door(folder: &Path) -> Option<PathBuf> {
    std::env::var_os("NEXTEST_RUN_ID")?;
    let path = folder.join("door");
    let (door, loans) = (UnixListener::bind(&path).unwrap(), Arc::new(Mutex::new(Vec::new())));
    std::thread::spawn(move || {
        for visitor in door.incoming().flatten() {
            let loans = loans.clone();
            std::thread::spawn(move || {
                let (mut from_visitor, mut line) = (BufReader::new(visitor.try_clone().unwrap()), String::new());
                from_visitor.read_line(&mut line).unwrap();
                if let Ok(port) = line.trim().parse::<u16>() {
                    return join(from_visitor, visitor, TcpStream::connect(("127.0.0.1", port)).unwrap());
                }
                let server = empty_server().unwrap();
                write!(&visitor, "{}", server.folder.display()).unwrap();
                loans.lock().unwrap().push(server);
            });
        }
    });
    Some(path)
}

/// Returns the server's folder. From then on, the server answers on its usual port in the sandbox too.
fn borrow_through(door: PathBuf) -> PathBuf {
    let knock = move |line: &str| {
        let connection = UnixStream::connect(&door).unwrap();
        writeln!(&connection, "{line}").unwrap();
        connection
    };
    let folder = PathBuf::from(std::io::read_to_string(knock("")).unwrap());
    let port = read(folder.join("port")).trim().to_owned();
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).unwrap();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let outside = knock(&port);
            std::thread::spawn(move || join(outside.try_clone().unwrap(), outside, client));
        }
    });
    folder
}

/// Copies both ways, until both ends have closed.
fn join(mut from_unix: impl std::io::Read + Send, unix: UnixStream, tcp: TcpStream) {
    tcp.set_nodelay(true).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let _ = std::io::copy(&mut from_unix, &mut &tcp);
            let _ = tcp.shutdown(Shutdown::Write);
        });
        let _ = std::io::copy(&mut &tcp, &mut &unix);
        let _ = unix.shutdown(Shutdown::Write);
    });
}

//! The test rig: real clusters and kubelets, faults between them and the gate, and a way to run it.

pub mod ansible;
pub mod applications;
pub mod bosh;
pub mod cluster;
pub mod deployment;
pub mod gateway;
pub mod kubelet;
pub mod lending;
pub mod mock;
pub mod node;
pub mod peers;
pub mod pods;
pub mod process;
pub mod relay;
pub mod stand_in;
pub mod traffic;
pub mod webhook;
pub mod workloads;

pub use cluster::{Cluster, shared};
pub use kubelet::{Machine, in_sandbox};
pub use node::{condition, healthy, now};
pub use process::{Gate, Run, binary, gate, shell};

use serde_json::{Value, json};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Flags for a stand-in Node, where a pass is expected.
pub const AT_ONCE: &str = "--proof none --stable-for 0s --timeout 30s";

/// Flags for a stand-in Node, where the deadline is expected.
pub const BRIEFLY: &str = "--proof none --stable-for 0s --timeout 3s";

/// Label selectors, well and badly formed, between bars.
pub const SELECTORS: &str = "a|!a| ! a |a=1|a == 1|a!=1|a in (1,7)|a in(in)|a notin (1, in)|x.test/b=|x.test/b in ()|a>3|a<3|a,!x.test/b|a=in,in=B_c|a in (1,),a\
        |a=1,|,a|a b|a=1=2|a in 1|a in (1|a>x|!a=1|A.test/b|a/b/c|-a|a=-|a=é|(a)";

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A file that scripts/dist made for this machine.
pub fn package(extension: &str) -> PathBuf {
    let (version, architecture) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    repository("dist/packages").join(match extension {
        "deb" => format!(
            "node-gate_{version}_{}.deb",
            if architecture == "aarch64" { "arm64" } else { "amd64" }
        ),
        _ => format!("node-gate-{version}-linux-{architecture}.{extension}"),
    })
}

#[allow(deprecated, reason = "the program uses ring too")]
fn crypto() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

pub fn sleep(seconds: f64) {
    std::thread::sleep(Duration::from_secs_f64(seconds));
}

#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(90), "never happened: {what}");
        sleep(0.1);
    }
}

pub fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
    let path = path.as_ref();
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
    path.to_owned()
}

pub fn write_script(path: impl AsRef<Path>, body: &str) -> PathBuf {
    let path = write(path, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// A kubeconfig with these `cluster` and `user` fields.
pub fn kubeconfig(cluster: Value, user: Value) -> String {
    let config = json!({"apiVersion": "v1", "kind": "Config", "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
        "clusters": [{"name": "k", "cluster": cluster}], "users": [{"name": "u", "user": user}]});
    config.to_string()
}

pub fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

/// Runs the cases side by side, as most of them only wait.
pub fn each_at_once<T: Send>(cases: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    std::thread::scope(|scope| cases.into_iter().for_each(|case| _ = scope.spawn(|| test(case))));
}

/// The sample Nodes, each with whether it should pass.
pub fn fixtures() -> Vec<(PathBuf, bool)> {
    let folder = repository("tests/fixtures/nodes");
    let rows: Vec<_> = read(folder.join("index.tsv"))
        .lines()
        .skip(1)
        .map(|line| {
            let cells: Vec<&str> = line.split('\t').collect();
            (folder.join(cells[0]), cells[1] == "pass")
        })
        .collect();
    let files = std::fs::read_dir(&folder)
        .unwrap()
        .filter(|file| file.as_ref().unwrap().path().extension().unwrap() == "json");
    assert_eq!(rows.len(), files.count());
    rows
}

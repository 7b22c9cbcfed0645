//! Each way to install, tried outside the checkout, ends with `pre-stop` and `post-start` against the real API server.

mod collection;

use crate::support::*;
use std::path::Path;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn is_recorded(node: &str) -> bool {
    shared().node(node).unwrap()["metadata"]["annotations"]["node-gate/record"].is_string()
}

fn gates_an_update(program: impl Fn() -> Gate, node: &str) {
    shared().create(healthy(node));
    let run = |arguments: &str| {
        program()
            .args(arguments)
            .config(shared().kubelet_config(node))
            .dir("/")
            .run()
            .exits(0)
    };
    run(&format!("wait {AT_ONCE}")).says(&format!("{node} is healthy"));
    run("pre-stop --drain --timeout 30s").says("it is drained");
    assert!(is_recorded(node));
    run(&format!("post-start {AT_ONCE}")).says(&format!("{node} is healthy"));
    assert!(!is_recorded(node));
}

#[test]
#[ignore = "needs scripts/dist and an API server"]
fn from_the_tarball() {
    let folder = tempfile::tempdir().unwrap();
    shell(repository("dist/packages"), "sha256sum --check SHA256SUMS");
    shell(
        &folder,
        &format!(
            "tar --strip-components 1 -xf '{}'; source completions/node-gate.bash",
            package("tar.gz").display()
        ),
    );
    for (file, text) in [
        ("man/node-gate-wait.1", r"stable\-for"),
        ("man/node-gate-pre-stop.1", r"take\-turn"),
        ("man/node-gate-post-start.1", r"accept\-loss"),
        ("man/node-gate-park.1", "timeout"),
        ("man/node-gate-reset.1", "timeout"),
        ("man/node-gate-status.1", r"stuck\-after"),
        ("completions/node-gate.bash", "post-start"),
        ("completions/_node-gate", "post-start"),
        ("completions/node-gate.fish", "post-start"),
        ("CHANGELOG.md", VERSION),
        ("templates/canary.yaml", "node-gate/canary"),
        ("templates/rbac/update.yaml", "node-gate-update"),
    ] {
        assert!(read(folder.path().join(file)).contains(text), "{file}");
    }
    shell(
        &folder,
        &format!(
            "diff --recursive --exclude .ansible templates '{}'",
            repository("templates").display()
        ),
    );
    gates_an_update(|| Gate::bare(folder.path().join("node-gate")), "tarball");
}

#[test]
#[ignore = "needs scripts/dist, qemu-user and an API server"]
fn the_aarch64_tarball_under_qemu() {
    let folder = tempfile::tempdir().unwrap();
    let tarball = repository(&format!("dist/packages/node-gate-{VERSION}-linux-aarch64.tar.gz"));
    shell(
        &folder,
        &format!("tar --strip-components 1 -xf '{}'", tarball.display()),
    );
    gates_an_update(
        || {
            Gate::new("qemu-aarch64")
                .arg(folder.path().join("node-gate"))
                .env("NODE_NAME", "")
        },
        "aarch64",
    );

    // qemu-user has no sock_diag, so the default proof has to fall back on the Lease.
    let kubelet = node::listener();
    shared().create(node::on_this_machine(healthy("no-sock-diag"), &kubelet));
    let wait = || {
        let command = Gate::new("qemu-aarch64").arg(folder.path().join("node-gate"));
        command
            .args("wait --stable-for 0s")
            .config(shared().kubelet_config("no-sock-diag"))
    };
    wait().args("--timeout 4s").run().exits(1).says("sock_diag");
    let _renewals = shared().keep_renewing("no-sock-diag", 40);
    wait().args("--timeout 30s").run().exits(0);
}

/// What it makes goes into this folder, but it builds where the tests were built, and so reuses their dependencies.
fn cargo(folder: &Path, arguments: &str) -> Gate {
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let cargo = Gate::new(env!("CARGO")).args(arguments).dir(folder);
    cargo
        .env("CARGO_TARGET_DIR", folder.join("target"))
        .env("CARGO_BUILD_BUILD_DIR", built)
}

/// An optimised build would take minutes, and scripts/build already makes one of the same source.
const INSTALL: &str = "install --locked --debug --root .";

#[test]
#[ignore = "needs an API server"]
fn with_cargo_from_the_package() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    cargo(folder, "package --locked --allow-dirty --no-verify")
        .dir(repository(""))
        .run()
        .exits(0);
    shell(folder, &format!("tar -xmf target/package/node-gate-{VERSION}.crate"));
    cargo(folder, &format!("{INSTALL} --path node-gate-{VERSION}"))
        .run()
        .exits(0);
    gates_an_update(|| Gate::bare(folder.join("bin/node-gate")), "cargo-package");
}

#[test]
#[ignore = "needs git and an API server"]
fn with_cargo_from_git() {
    let folder = tempfile::tempdir().unwrap();
    cargo(folder.path(), INSTALL)
        .arg("--git")
        .arg(format!("file://{}", repository("").display()))
        .run()
        .exits(0);
    gates_an_update(|| Gate::bare(folder.path().join("bin/node-gate")), "cargo-git");
}

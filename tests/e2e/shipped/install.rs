//! Each way to install, tried outside the checkout, ends with a `wait` against the real API server.

use crate::support::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn waits(program: Gate, node: &str) {
    shared().create(healthy(node));
    program
        .arg("wait")
        .args(AT_ONCE)
        .config(shared().kubelet_config(node))
        .run()
        .exits(0)
        .says(&format!("{node} is healthy"));
}

#[test]
#[ignore = "needs scripts/dist and an API server"]
fn from_the_tarball() {
    let folder = tempfile::tempdir().unwrap();
    shell(repository("dist/packages"), "sha256sum --check SHA256SUMS");
    shell(
        &folder,
        &format!("tar --strip-components 1 -xf '{}'; source completions/node-gate.bash", package("tar.gz").display()),
    );
    assert!(read(folder.path().join("man/node-gate-wait.1")).contains(r"stable\-for"));
    waits(Gate::bare(folder.path().join("node-gate")), "tarball");
}

#[test]
#[ignore = "needs scripts/dist, qemu-user and an API server"]
fn the_aarch64_tarball_under_qemu() {
    let folder = tempfile::tempdir().unwrap();
    let tarball = repository(&format!("dist/packages/node-gate-{VERSION}-linux-aarch64.tar.gz"));
    shell(&folder, &format!("tar --strip-components 1 -xf '{}'", tarball.display()));
    waits(Gate::new("qemu-aarch64").arg(folder.path().join("node-gate")).env("NODE_NAME", ""), "aarch64");
}

#[test]
#[ignore = "needs git and an API server"]
fn with_cargo_from_the_package_and_from_git() {
    let folder = tempfile::tempdir().unwrap();
    let checkout = repository("");
    // The build folder outlives the test only to spare the next run from compiling the dependencies.
    let cargo = |arguments: &str| {
        Gate::new(env!("CARGO")).args(arguments).env("CARGO_TARGET_DIR", repository("target/install")).dir(&folder)
    };
    cargo("package --locked --allow-dirty --no-verify").dir(&checkout).run().exits(0);
    shell(&folder, &format!("tar -xmf '{}target/install/package/node-gate-{VERSION}.crate'", checkout.display()));
    cargo(&format!("install --locked --root from-package --path node-gate-{VERSION}")).run().exits(0);
    waits(Gate::bare(folder.path().join("from-package/bin/node-gate")), "cargo-package");
    cargo("install --locked --root from-git --git").arg(format!("file://{}", checkout.display())).run().exits(0);
    waits(Gate::bare(folder.path().join("from-git/bin/node-gate")), "cargo-git");
}

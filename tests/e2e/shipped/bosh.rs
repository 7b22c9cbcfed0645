//! The BOSH release as its users get it.

use crate::support::bosh::{JOB, K3S_KUBELET_CONFIG, Stop, compile_package, hook, pre_stop, render_from};
use crate::support::*;
use std::path::Path;
use tempfile::TempDir;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
#[ignore = "needs root, Ruby and scripts/bosh-release --stage-only"]
fn the_staged_release_runs_pre_stop_and_post_start_outside_the_checkout() {
    in_sandbox(|| {
        let release = tempfile::tempdir().unwrap();
        Gate::new("cp")
            .arg("-RT")
            .arg(repository("dist/bosh-release"))
            .arg(release.path())
            .run()
            .exits(0);
        compile_package(release.path(), &release.path().join("src"));
        let properties = "{pre_stop: {drain: true, delete_emptydir_data: false}, post_start: {proof: none, stable_for: 0, timeout: 30}}";
        render_from(release.path(), properties, Path::new(JOB), false).exits(0);
        drop(release);

        let cluster = Cluster::empty();
        cluster.create(healthy("staged"));
        write(K3S_KUBELET_CONFIG, read(cluster.kubelet_config("staged")));
        let marks = || {
            let node = cluster.node("staged").unwrap();
            [
                node["metadata"]["annotations"]["node-gate/record"].is_string(),
                node["spec"]["unschedulable"] == true,
            ]
        };
        pre_stop(Stop::Update).dir("/").run().exits(0);
        assert_eq!(marks(), [true; 2]);
        hook("post-start").dir("/").run().exits(0).says("staged is healthy");
        assert_eq!(marks(), [false; 2]);
    });
}

/// Runs scripts/publish in a copy, with stand-ins for the builds and gh, and this script for the bosh CLI.
fn publish(bosh: Option<&str>) -> (Run, TempDir) {
    let copy = tempfile::tempdir().unwrap();
    let file = |path: &str| copy.path().join(path);
    Gate::new("cp")
        .args("-R scripts jobs packages config LICENSE Cargo.toml")
        .arg(copy.path())
        .dir(repository(""))
        .run()
        .exits(0);
    write_script(file("scripts/build"), "echo program >dist/node-gate");
    write_script(
        file("scripts/dist"),
        "mkdir -p dist/packages; echo package >dist/packages/node-gate.deb",
    );
    write(
        file(&format!("dist/node-gate-boshrelease-{VERSION}.tgz")),
        "from an earlier build",
    );
    write_script(file("bin/gh"), "echo gh \"$@\"");
    if let Some(bosh) = bosh {
        write_script(file("bin/bosh"), bosh);
    }
    // Nothing else is on PATH, so that a real bosh or gh cannot be reached.
    shell(
        file("bin"),
        "ln -s $(type -P bash cp dirname install mkdir mv rm sed sha256sum) .",
    );
    (
        Gate::bare(file("scripts/publish"))
            .arg(format!("v{VERSION}"))
            .env("PATH", file("bin"))
            .run(),
        copy,
    )
}

#[test]
#[ignore = "needs the checkout's scripts"]
fn a_release_is_published_with_the_bosh_tarball_or_not_at_all() {
    publish(None).0.exits(1).logs("missing: bosh").never_says("gh release");
    publish(Some("exit 7")).0.exits(7).never_says("gh release");
    publish(Some("exit 0"))
        .0
        .exits(1)
        .logs("bosh made no")
        .never_says("gh release");

    let tarball = format!("node-gate-boshrelease-{VERSION}.tgz");
    let (run, copy) = publish(Some(
        r#"until [ "$1" = --tarball ]; do shift; done; echo release >"$2""#,
    ));
    run.exits(0)
        .says(&format!("gh release create v{VERSION}"))
        .says(&format!("dist/packages/{tarball}"));
    assert!(shell(copy.path().join("dist/packages"), "sha256sum --check SHA256SUMS").contains(&tarball));
}

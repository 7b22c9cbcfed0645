use crate::support::*;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use std::os::unix::process::CommandExt;

#[test]
#[ignore = "needs scripts/build"]
fn the_binary_is_at_most_five_megabytes() {
    let size = repository("dist/node-gate").metadata().unwrap().len();
    assert!(size <= 5_000_000, "{size} bytes");
}

#[test]
#[ignore = "needs git"]
fn the_version_is_spelt_out_only_in_cargo_toml_the_changelog_and_what_is_written_from_it() {
    let version = env!("CARGO_PKG_VERSION").replace('.', r"\.");
    let search = format!("git grep -lE '(^|[^0-9.]){version}($|[^0-9.]|[.][^0-9])' -- . :!tests :!CHANGELOG.md");
    assert_eq!(
        shell(repository(""), &search),
        "Cargo.lock\nCargo.toml\ntemplates/ansible/galaxy.yml\ntemplates/bosh/runtime-config.yml\n"
    );
}

#[test]
fn a_new_version_is_missed_in_its_copies_until_they_are_written() {
    let folder = tempfile::tempdir().unwrap();
    let files = "scripts templates/ansible/galaxy.yml templates/bosh/runtime-config.yml Cargo.toml";
    shell(
        repository(""),
        &format!("cp -R --parents {files} '{}'", folder.path().display()),
    );
    let script = |flag: &str| Gate::new(folder.path().join("scripts/copy-version")).args(flag).run();
    script("--check").exits(0);
    shell(&folder, r#"sed -i 's/^version = .*/version = "7.8.9"/' Cargo.toml"#);
    script("--check").exits(1).logs("galaxy.yml lacks version 7.8.9");
    script("").exits(0);
    script("--check").exits(0);
    assert!(read(folder.path().join("templates/bosh/runtime-config.yml")).contains("\n    version: 7.8.9\n"));
}

#[test]
#[ignore = "needs scripts/bosh-release --stage-only"]
fn the_staged_bosh_release_is_whole_and_its_package_installs() {
    let stage = repository("dist/bosh-release");
    assert_eq!(
        shell(&stage, "find . -type l; ls jobs packages"),
        "jobs:\nnode-gate\n\npackages:\nnode-gate\n"
    );
    assert_eq!(
        (
            read(stage.join("config/blobs.yml")),
            read(stage.join("jobs/node-gate/monit"))
        ),
        ("{}\n".into(), String::new())
    );
    assert!(read(stage.join("config/final.yml")).contains("name: node-gate"));
    let spec = |path: &str| serde_saphyr::from_str::<serde_json::Value>(&read(stage.join(path))).unwrap();
    for template in spec("jobs/node-gate/spec")["templates"].as_object().unwrap().keys() {
        assert!(
            stage.join("jobs/node-gate/templates").join(template).is_file(),
            "{template}"
        );
    }
    for file in spec("packages/node-gate/spec")["files"].as_array().unwrap() {
        assert!(stage.join("src").join(file.as_str().unwrap()).is_file(), "{file}");
    }
    let target = tempfile::tempdir().unwrap();
    Gate::new("bash")
        .arg("../packages/node-gate/packaging")
        .dir(stage.join("src"))
        .env("BOSH_INSTALL_TARGET", target.path())
        .run()
        .exits(0);
    Gate::bare(target.path().join("bin/node-gate"))
        .arg("--version")
        .run()
        .exits(0)
        .says("node-gate");
}

#[test]
#[ignore = "needs an API server"]
fn the_demo_goes_from_a_halt_to_the_rollback_and_cleans_up_also_on_ctrl_c() {
    // The demo's own build would otherwise count against the wait for its first progress.
    shell(repository(""), "cargo build --locked");
    for interrupts in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let mut demo = Gate::new("env")
            .arg("--default-signal=INT")
            .arg(repository("scripts/demo"))
            .env("TMPDIR", folder.path());
        demo.command.process_group(0);
        let running = demo.start().until("node-2");
        let group = Pid::from_child(&running.child.0);
        if interrupts {
            kill_process_group(group, Signal::INT).unwrap();
            running.finish().exits(130);
        } else {
            let run = running.finish().exits(0);
            let mut rest = run.stdout.as_str();
            for event in [
                "--dry-run\n",
                "node-1 is healthy",
                "node/node-2 condition met",
                "--accept-loss nvidia.com/gpu",
                "node-2 is not healthy",
                "node-gate status\n",
                "node-1 may not stop",
                "node-2 is parked",
                "node-1 is healthy",
                "node-2 is healthy",
            ] {
                let found = rest.split_once(event);
                rest = found
                    .unwrap_or_else(|| panic!("no {event:?} in its place:\n{}", run.stdout))
                    .1;
            }
        }
        eventually("its processes end", || test_kill_process_group(group).is_err());
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}

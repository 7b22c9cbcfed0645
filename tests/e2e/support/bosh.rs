//! Stands in for BOSH on one VM: it applies ops-files, renders the job, and runs its hooks.

use super::{Gate, Run, binary, read, repository, write};
use serde_json::{Value, json};
use std::path::Path;

pub const JOB: &str = "/var/vcap/jobs/node-gate";
pub const POST_START_LOG: &str = "/var/vcap/sys/log/node-gate/post-start.stdout.log";
pub const K3S_KUBELET_CONFIG: &str = "/var/vcap/store/k3s-datadir/agent/kubelet.kubeconfig";

pub fn render(properties: &str, into: impl AsRef<Path>, is_bootstrap: bool) -> Run {
    render_from(&repository(""), properties, into.as_ref(), is_bootstrap)
}

pub fn render_from(release: &Path, properties: &str, into: &Path, is_bootstrap: bool) -> Run {
    renderer("agents/0", release, into, is_bootstrap)
        .input(properties)
        .run()
}

/// For an instance such as `server/0`, which has the k3s job that its group is named after.
pub fn render_beside_k3s(instance: &str, properties: &str, into: &Path) -> Run {
    let (group, index) = instance.split_once('/').unwrap();
    let ruby = renderer(instance, &repository(""), into, index == "0");
    ruby.env("OTHER_JOBS", format!("k3s-{group}")).input(properties).run()
}

fn renderer(instance: &str, release: &Path, into: &Path, is_bootstrap: bool) -> Gate {
    let ruby = Gate::new("ruby")
        .arg("--disable-gems")
        .arg(repository("tests/rig/render-job.rb"))
        .arg(release.join("jobs/node-gate"));
    ruby.arg(into)
        .arg(instance)
        .args(if is_bootstrap { "bootstrap" } else { "" })
}

pub fn spec() -> Value {
    serde_saphyr::from_str(&read(repository("jobs/node-gate/spec"))).unwrap()
}

/// Installs the package at its real path, so only in a sandbox.
pub fn compile_package(release: &Path, sources: &Path) {
    assert!(std::env::var_os("NODE_GATE_SANDBOX").is_some());
    let packaging = Gate::new("bash")
        .arg(release.join("packages/node-gate/packaging"))
        .dir(sources);
    packaging
        .env("BOSH_INSTALL_TARGET", "/var/vcap/packages/node-gate")
        .run()
        .exits(0);
}

/// Installs the checkout's package and job.
pub fn install(properties: Value) {
    let sources = tempfile::tempdir().unwrap();
    write(
        sources.path().join("node-gate/node-gate"),
        std::fs::read(binary()).unwrap(),
    );
    compile_package(&repository(""), sources.path());
    render(&properties.to_string(), JOB, true).exits(0);
}

/// With the agent's bare environment.
pub fn hook(name: &str) -> Gate {
    Gate::bare(format!("{JOB}/bin/{name}")).env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
}

/// Why the director stops a VM's jobs. Each reason deletes one more of the VM, the instance and the deployment.
#[derive(Clone, Copy)]
pub enum Stop {
    Update,
    Recreate,
    ScaleDown,
    DeleteDeployment,
}

impl Stop {
    /// Gives a pre-stop hook the variables that tell it the reason.
    pub fn tell(self, hook: Gate) -> Gate {
        let states = ["VM", "INSTANCE", "DEPLOYMENT"].into_iter().enumerate();
        states.fold(hook, |hook, (index, what)| {
            hook.env(
                &format!("BOSH_{what}_NEXT_STATE"),
                if index < self as usize { "delete" } else { "keep" },
            )
        })
    }
}

pub fn pre_stop(stop: Stop) -> Gate {
    stop.tell(hook("pre-stop"))
}

pub fn template(name: &str) -> Value {
    serde_saphyr::from_str(&read(repository("templates/bosh").join(name))).unwrap()
}

/// A manifest of k3s servers and agents that update side by side, after these of the shipped ops-files.
pub fn k3s_manifest_with(ops_files: &[&str]) -> Value {
    let group = |name: &str| json!({"name": name, "jobs": [{"name": format!("k3s-{name}"), "release": "k3s-wrapper"}]});
    let manifest = json!({"releases": [{"name": "k3s-wrapper"}], "update": {"serial": false, "max_in_flight": 2},
        "instance_groups": [group("server"), group("agent")]});
    with_ops_files(manifest, ops_files)
}

pub fn with_ops_files(mut document: Value, ops_files: &[&str]) -> Value {
    for operations in ops_files.iter().map(|name| template(name)) {
        for operation in operations.as_array().unwrap() {
            assert_eq!(operation["type"], "replace");
            *locate(&mut document, operation["path"].as_str().unwrap()) = operation["value"].clone();
        }
    }
    document
}

/// Follows an ops-file's path. From its first `?` on, what is missing is made.
fn locate<'a>(mut value: &'a mut Value, path: &str) -> &'a mut Value {
    let mut may_be_missing = false;
    for step in path.split('/').skip(1) {
        may_be_missing |= step.ends_with('?');
        let step = step.trim_end_matches('?');
        value = if let Some(name) = step.strip_prefix("name=") {
            let items = value.as_array_mut().unwrap();
            if may_be_missing && items.iter().all(|item| item["name"] != name) {
                items.push(json!({"name": name}));
            }
            items
                .iter_mut()
                .find(|item| item["name"] == name)
                .unwrap_or_else(|| panic!("no {step} for {path}"))
        } else {
            assert!(may_be_missing || value.get(step).is_some(), "no {step} for {path}");
            &mut value[step]
        };
    }
    value
}

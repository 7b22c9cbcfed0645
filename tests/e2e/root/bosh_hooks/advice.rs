//! What a log says to do can be done under BOSH.

use super::vm::Vm;
use crate::support::bosh::{JOB, Stop, hook, pre_stop, spec};
use crate::support::kubelet::NODE;
use crate::support::*;
use serde_json::json;

/// Asserts that the next steps name only the job's scripts, and no flag of the gate's unless `next-stop` can give it.
#[track_caller]
pub fn can_be_followed(log: Run, has_next_stop: bool) -> Run {
    let (spec, mut wrong) = (spec(), Vec::new());
    let is_script = |path: &str| spec["templates"].as_object().unwrap().values().any(|it| it == path);
    let help = gate("pre-stop --help").run().stdout + &gate("post-start --help").run().stdout;
    let steps = log.stdout.lines().filter_map(|line| {
        let (_, step) = line.split_once("next: ").or(line.split_once("next for "))?;
        Some(step)
    });
    for word in steps.flat_map(|step| step.split([' ', ',', ';', ':'])) {
        let word = word.trim_matches('\'');
        let is_usable = match word.strip_prefix(&format!("{JOB}/")) {
            Some(path) => is_script(path),
            None if word.starts_with("--") => has_next_stop || !help.split_whitespace().any(|flag| flag == word),
            None => word != "node-gate",
        };
        wrong.extend((!is_usable).then(|| word.to_owned()));
    }
    log.assert(|_| wrong.is_empty(), &format!("advice without {wrong:?}"))
}

#[test]
#[ignore = "needs root and Ruby"]
fn post_start_names_properties_and_pre_stop_names_flags_that_next_stop_takes() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.cluster.let_nodes_read_each_other();
        vm.set_gpus(2);
        vm.add_pod("bare", None);
        vm.add_pod_with("cache", Some("ReplicaSet"), stand_in::with_data_in_an_empty_dir());
        vm.deploy(json!({"pre_stop": {"drain": true, "ignore_workloads": true}, "post_deploy": {"enabled": true, "timeout": 3, "proof": "none"}}));
        let refusal = can_be_followed(pre_stop(Stop::Update).run().exits(1), true);
        for flag in ["--evict-unmanaged", "--delete-emptydir-data"] {
            let line = format!("bosh -d k3s ssh agents/0 -c 'sudo {JOB}/bin/next-stop {flag}'\n");
            assert!(refusal.stdout.contains(&line), "{}", refusal.stdout);
            hook("next-stop").arg(flag).run().exits(0);
        }
        hook("next-stop").args("--timeout 30s").run().exits(0);
        pre_stop(Stop::Update).run().exits(0);

        hook("pre-start").run().exits(0);
        vm.set_gpus(0);
        let conditions = [condition("Ready", "True"), condition("Odd", "True")];
        vm.cluster.patch(NODE, json!({"status": {"conditions": conditions}}));
        vm.cluster.patch(
            NODE,
            json!({"spec": {"taints": [{"key": "node.kubernetes.io/out-of-service", "effect": "NoSchedule"}]}}),
        );
        can_be_followed(hook("post-start").run().exits(1), false)
            .says("add accept_loss: example.com/gpu")
            .says("add ignore: Odd")
            .says("add ignore_taint: node.kubernetes.io/out-of-service");
        can_be_followed(hook("post-deploy").run().exits(1), false).says(&format!("sudo {JOB}/bin/reset"));
        hook("reset").run().exits(0).says("is handed back");
        vm.assert_unmarked();

        vm.deploy(json!({"kubeconfig": read(vm.cluster.kubelet_config("absent"))}));
        can_be_followed(hook("post-start").run().exits(1), false).says("node_name");
    });
}

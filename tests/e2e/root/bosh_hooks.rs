//! The rendered hooks, at their real paths and with the agent's bare environment.

use crate::support::bosh::render;
use crate::support::kubelet::NODE;
use crate::support::node::{labelled, listener, on_this_machine, with_conditions};
use crate::support::*;
use serde_json::{Value, json};

const K3S_KUBELET_CONFIG: &str = "/var/vcap/store/k3s-datadir/agent/kubelet.kubeconfig";
const BYPASS: &str = "/var/vcap/data/node-gate/bypass";

fn install(properties: Value) {
    let build = tempfile::tempdir().unwrap();
    write(build.path().join("node-gate/node-gate"), std::fs::read(binary()).unwrap());
    let packaging = Gate::new("bash").arg(repository("packages/node-gate/packaging")).dir(&build);
    packaging.env("BOSH_INSTALL_TARGET", "/var/vcap/packages/node-gate").run().exits(0);
    render(&properties.to_string(), "/var/vcap/jobs/node-gate", true).exits(0);
}

fn hook(name: &str) -> Gate {
    Gate::bare(format!("/var/vcap/jobs/node-gate/bin/{name}")).env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
}

/// pre-stop, where this many of the VM, the instance and the deployment are to be deleted.
fn pre_stop(deleted: usize) -> Gate {
    let states = ["VM", "INSTANCE", "DEPLOYMENT"].into_iter().enumerate();
    states.fold(hook("pre-stop"), |hook, (index, what)| {
        hook.env(&format!("BOSH_{what}_NEXT_STATE"), if index < deleted { "delete" } else { "keep" })
    })
}

#[track_caller]
fn both_logs_end_with(run: Run, verdict: &str) -> Run {
    run.assert(
        |run| [&run.stdout, &run.stderr].iter().all(|log| log.lines().last().unwrap_or_default().contains(verdict)),
        verdict,
    )
}

#[test]
#[ignore = "needs root, Ruby and a kubelet"]
fn with_no_properties_it_gates_post_start_beside_k3s_and_nothing_else() {
    in_sandbox(|| {
        let _machine = Machine::running();
        write(K3S_KUBELET_CONFIG, read("/etc/kubernetes/kubelet.conf"));
        std::fs::remove_file("/etc/kubernetes/kubelet.conf").unwrap();
        install(json!({}));
        both_logs_end_with(hook("post-start").run().exits(0), "agents-0 is healthy and stayed so for 15s");
        for off in [pre_stop(1), hook("post-stop"), hook("post-deploy")] {
            off.run().exits(0).assert(|run| run.stdout.is_empty(), "silence");
        }
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_rollout_of_four_nodes_stops_at_the_bad_one() {
    in_sandbox(|| {
        let cluster = Cluster::start();
        install(json!({"post_start": {"timeout": 5, "stable_for": 1}}));
        let mut updated = Vec::new();
        let halted = (0..4).find_map(|index| {
            let (name, kubelet) = (format!("agents-{index}"), listener());
            let deadlock = if index == 2 { "True" } else { "False" };
            cluster.create(on_this_machine(
                with_conditions(&name, &[("Ready", "True"), ("KernelDeadlock", deadlock)]),
                &kubelet,
            ));
            write(K3S_KUBELET_CONFIG, read(cluster.kubelet_config(&name)));
            updated.push(name);
            Some(hook("post-start").run()).filter(|run| run.code != Some(0))
        });
        assert_eq!(updated, ["agents-0", "agents-1", "agents-2"]);
        both_logs_end_with(
            halted.unwrap().exits(1).says(BYPASS),
            "agents-2 is not healthy after 5s: KernelDeadlock=True",
        );
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn post_start_keeps_an_inline_kubeconfig_secret_and_can_be_softened_or_bypassed() {
    in_sandbox(|| {
        let cluster = Cluster::start();
        let kubeconfig = read(cluster.config_for("inline", json!({"token": cluster::NODE_TOKEN})));
        let with = |post_start: Value| install(json!({"kubeconfig": kubeconfig, "post_start": post_start}));
        with(json!({"timeout": 2}));
        both_logs_end_with(hook("post-start").run().exits(1).never_says("MARKED"), "by-token is not healthy");
        with(json!({"timeout": 2, "warn_only": true}));
        both_logs_end_with(hook("post-start").run().exits(0), "not registered");
        with(json!({"enabled": false}));
        hook("post-start").run().exits(0);
        install(json!({"kubeconfig_path": "/no such/file", "post_start": {"timeout": 1}}));
        both_logs_end_with(hook("post-start").run().exits(3), "/no such/file");
        // Bash runs an empty file, as a crash can leave one, as a script that succeeds.
        write("/var/vcap/packages/node-gate/bin/node-gate", "");
        both_logs_end_with(hook("post-start").run().exits(3), "no verdict");

        with(json!({}));
        let running = hook("post-start").start().until("not registered");
        assert!(!shell("/", "cat /proc/[0-9]*/cmdline 2>/dev/null || true").contains("MARKED"));
        write(BYPASS, "");
        both_logs_end_with(running.finish().exits(0), "bypassed");
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn pre_stop_refuses_a_harmful_stop_but_never_traps_the_operator() {
    in_sandbox(|| {
        let cluster = Cluster::start();
        cluster.create(healthy("worker"));
        cluster.create(with_conditions("broken", &[("Ready", "False")]));
        (0..3).for_each(|index| {
            cluster.create(labelled(healthy(&format!("server-{index}")), "node-role.kubernetes.io/etcd", "true"))
        });
        let kubeconfig = read(cluster.role_config("can-stop"));
        let on = |node: &str| {
            install(json!({"node_name": node, "pre_stop": {"enabled": true, "timeout": 2, "kubeconfig": kubeconfig}}))
        };

        on("worker");
        both_logs_end_with(
            pre_stop(0).run().exits(1).says("--skip-drain").says(BYPASS).says("monit monitor all"),
            "broken: Ready=False",
        );
        pre_stop(1).run().exits(1);
        pre_stop(2).run().exits(0).says("only quorum");
        on("server-0");
        pre_stop(2).run().exits(1).says("quorum needs 2");
        pre_stop(3).run().exits(0).says("being deleted");
        write(BYPASS, "");
        pre_stop(0).run().exits(0).says("bypassed");
        std::fs::remove_file("/var/vcap/packages/node-gate/bin/node-gate").unwrap();
        pre_stop(0).run().exits(0).says("bypassed");
        std::fs::remove_file(BYPASS).unwrap();

        cluster.order("stop-api");
        on("worker");
        both_logs_end_with(pre_stop(0).run().exits(0).says("WARNING"), "could not be judged");
        install(
            json!({"kubeconfig": kubeconfig, "pre_stop": {"enabled": true, "timeout": 1, "block_if_unseen": true}}),
        );
        pre_stop(0).run().exits(3).says("--skip-drain");
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn pre_stop_follows_the_properties_for_voters_proof_and_negative_conditions() {
    in_sandbox(|| {
        let cluster = Cluster::start();
        cluster.create(labelled(healthy("server"), "node-role.kubernetes.io/etcd", "true"));
        cluster.create(with_conditions("worker", &[("Ready", "True"), ("RebootReady", "True")]));
        let kubeconfig = read(cluster.role_config("can-stop"));
        let asks = |negative: &[&str], proof: &str, voters: u8| {
            let pre_stop =
                json!({"enabled": true, "timeout": 2, "kubeconfig": kubeconfig, "proof": proof, "voters": voters});
            install(json!({"node_name": "server", "negative": negative, "pre_stop": pre_stop}));
            hook("pre-stop").run()
        };
        asks(&[], "none", 0).exits(0).says("server can stop");
        asks(&[], "none", 3).exits(1).says("quorum needs 2");
        asks(&[], "lease", 0).exits(1).says("worker").says("Lease");
        asks(&["Reboot*"], "none", 0).exits(1).says("RebootReady=True");
    });
}

#[test]
#[ignore = "needs root, Ruby and a kubelet"]
fn post_stop_deregisters_only_a_vm_that_is_about_to_be_deleted() {
    in_sandbox(|| {
        let mut machine = Machine::running();
        install(
            json!({"post_stop": {"deregister": true, "timeout": 2, "kubeconfig": read(machine.cluster.role_config("deregister"))}}),
        );
        pre_stop(1).run().exits(0);
        both_logs_end_with(hook("post-stop").run().exits(0).says("WARNING"), "still runs");

        machine.kubelet = None;
        hook("post-stop").run().exits(0);
        pre_stop(1).run().exits(0);
        pre_stop(0).run().exits(0);
        hook("post-stop").run().exits(0);
        assert!(machine.cluster.node(NODE).is_some());

        pre_stop(1).run().exits(0);
        both_logs_end_with(hook("post-stop").run().exits(0), "its Node was deleted");
        assert!(machine.cluster.node(NODE).is_none());
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn post_deploy_judges_the_cluster_on_the_bootstrap_instance_alone() {
    in_sandbox(|| {
        let cluster = Cluster::start();
        cluster.create(with_conditions("a", &[("Ready", "False")]));
        write("/var/vcap/store/k3s-datadir/k3s.yaml", read(cluster.role_config("cluster")));
        let properties = json!({"post_deploy": {"enabled": true, "timeout": 4, "stable_for": 0, "proof": "none"}});
        install(properties.clone());
        both_logs_end_with(hook("post-deploy").run().exits(1), "a: Ready=False");
        render(&properties.to_string(), "/var/vcap/jobs/node-gate", false).exits(0);
        hook("post-deploy").run().exits(0).never_says("cluster");
        install(properties);
        cluster.set_ready("a", "True");
        both_logs_end_with(hook("post-deploy").run().exits(0), "the cluster is healthy");
    });
}

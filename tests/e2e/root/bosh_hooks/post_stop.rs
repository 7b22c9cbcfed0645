use super::vm::Vm;
use super::{both_logs_end_with, passes_in_silence};
use crate::support::bosh::{Stop, hook, install, pre_stop};
use crate::support::kubelet::NODE;
use crate::support::node::{listener, on_this_machine};
use crate::support::*;
use serde_json::json;

const MARKER: &str = "/var/vcap/data/node-gate/vm-will-be-deleted";
const AGENT_STOP_FILE: &str = "/var/vcap/monit/stopped";

fn date(file: &str, when: &str) {
    shell("/", &format!("mkdir -p /var/vcap/monit; touch --date '{when}' {file}"));
}

#[test]
#[ignore = "needs root, Ruby and a kubelet"]
fn it_deregisters_only_a_vm_that_is_about_to_be_deleted() {
    in_sandbox(|| {
        let mut machine = Machine::running();
        let kubeconfig = read(machine.cluster.role_config("deregister"));
        let deploy = |timeout: u8| {
            install(json!({"post_stop": {"deregister": true, "timeout": timeout, "kubeconfig": kubeconfig}}))
        };
        deploy(2);
        pre_stop(Stop::Recreate).run().exits(0);
        both_logs_end_with(hook("post-stop").run().exits(0).says("WARNING"), "still runs");

        machine.kubelet = None;
        deploy(60);
        passes_in_silence(hook("post-stop").run());
        pre_stop(Stop::Recreate).run().exits(0);
        pre_stop(Stop::Update).run().exits(0);
        passes_in_silence(hook("post-stop").run());
        assert!(machine.cluster.node(NODE).is_some());

        pre_stop(Stop::Recreate).run().exits(0);
        both_logs_end_with(hook("post-stop").run().exits(0), "is deregistered");
        assert!(machine.cluster.node(NODE).is_none());
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_failed_drain_keeps_the_node_in_a_later_stop_but_a_slow_drain_or_stop_does_not() {
    in_sandbox(|| {
        let vm = Vm::start();
        let stopped_kubelet = on_this_machine(healthy(NODE), &listener());
        vm.cluster.patch(NODE, json!({"status": stopped_kubelet["status"]}));
        vm.cluster.renew(NODE, 1);
        let kubeconfig = read(vm.cluster.role_config("deregister"));
        vm.deploy(json!({"post_stop": {"deregister": true, "timeout": 10, "kubeconfig": kubeconfig}}));
        let drain = || hook("drain").env("BOSH_JOB_STATE", "{}");

        // Another job's drain fails. A minute later, `bosh stop --skip-drain` runs post-stop alone.
        pre_stop(Stop::Recreate).run().exits(0);
        drain().run().exits(0);
        date(MARKER, "1 minute ago");
        date(AGENT_STOP_FILE, "now");
        both_logs_end_with(hook("post-stop").run().exits(0), "The Node is kept");
        passes_in_silence(hook("post-stop").run());
        assert!(vm.cluster.node(NODE).is_some());

        // Another job's drain takes an hour.
        pre_stop(Stop::Recreate).run().exits(0);
        let other_drain = Gate::new("sleep").arg("600").env("BOSH_JOB_STATE", "{}").start();
        let mut ours = drain().start();
        date(MARKER, "1 hour ago");
        sleep(2.5);
        assert!(ours.is_running());
        drop(other_drain);
        assert_eq!(ours.finish().exits(0).stdout, "0\n");
        date(AGENT_STOP_FILE, "now");
        hook("post-stop").run().exits(0).says("is deregistered");
        assert!(vm.cluster.node(NODE).is_none());

        // The jobs take minutes to stop.
        vm.cluster.create(stopped_kubelet);
        pre_stop(Stop::Recreate).run().exits(0);
        date(MARKER, "242 seconds ago");
        date(AGENT_STOP_FILE, "240 seconds ago");
        hook("post-stop").run().exits(0).says("is deregistered");
        assert!(vm.cluster.node(NODE).is_none());
    });
}

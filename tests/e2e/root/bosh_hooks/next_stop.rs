//! Flags for one stop, which no property could bring in time.

use super::director::{Director, Manifest, Outcome};
use super::vm::Vm;
use crate::support::bosh::{Stop, hook, pre_stop};
use crate::support::node::with_conditions;
use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs root and Ruby"]
fn two_servers_are_warned_of_and_take_the_deploy_that_accepts_their_outage() {
    in_sandbox(|| {
        let (cluster, two) = (Cluster::empty(), Manifest::plain(2, 0));
        let mut director = Director::new(&cluster, &two);
        let line = |server: &str| {
            format!("bosh -d k3s ssh {server} -c 'sudo /var/vcap/jobs/node-gate/bin/next-stop --voters 2'")
        };
        let log = director.post_start_log("server/1");
        assert!(
            log.contains("one of two voters") && log.contains(&line("server/1")),
            "{log}"
        );

        let accepted = two.with_property("pre_stop.voters", json!(2));
        for server in ["server/0", "server/1"] {
            let refusal = director.refusal_of(server, |director| director.deploy(&accepted));
            refusal.says(&format!("{}\n", line(server)));
            director.paste(&line(server)).remove(0).exits(0);
            director.run_on(server, "dry-run").exits(0);
        }
        director.deploy(&accepted).passes();
        director.run_on("server/0", "post-start").exits(0).never_says("WARNING");
        director.restart("server/0").passes();
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn each_flag_reaches_the_runs_that_take_it_and_lasts_until_a_stop() {
    in_sandbox(|| {
        let vm = Vm::start();
        vm.cluster.let_nodes_read_each_other();
        vm.cluster.create(with_conditions("broken", &[("Ready", "False")]));
        vm.add_pod("bare", None);
        vm.deploy(json!({"pre_stop": {"enabled": true, "drain": true}}));
        let next_stop = |flags: &str| hook("next-stop").args(flags).run();
        for wrong in [
            "--voter 2",
            "--voters two",
            "--voters",
            "2",
            "--dry-run",
            "--leaving",
            "--owner=me",
        ] {
            next_stop(wrong).exits(2).logs(wrong.split([' ', '=']).next().unwrap());
        }
        next_stop("").exits(0).says("no more flags");

        // can-stop takes the first, and only the drain the second. Every other check stays on.
        next_stop("--max-unavailable 2").exits(0);
        pre_stop(Stop::Update)
            .run()
            .exits(1)
            .says("next-stop FLAG...")
            .says("bare");
        let nasty = "a b $(touch /run/expanded) *";
        let given = hook("next-stop")
            .args("--evict-unmanaged --timeout=30s --ignore")
            .arg(nasty)
            .run();
        given.exits(0).says("--max-unavailable=2 --evict-unmanaged");
        pre_stop(Stop::Update).run().exits(0).says(nasty);
        assert!(vm.pods().is_empty());
        next_stop("").exits(0).says("no more flags");

        next_stop("--evict-jobs").exits(0);
        next_stop("--clear").exits(0).says("no more flags");
        next_stop("--evict-jobs").exits(0);
        hook("post-stop").run().exits(0);
        next_stop("").exits(0).says("no more flags");

        vm.deploy(json!({}));
        next_stop("--evict-jobs").exits(2).logs("--drain");
    });
}

//! From a halt to the rollback, in whole deploys.

use super::advice::can_be_followed;
use super::director::{Director, Manifest, Outcome};
use crate::support::*;
use serde_json::json;

/// Pastes the log's `bosh ssh` line that parks, which must be this one, and must succeed wherever it goes.
#[track_caller]
fn park_as_told(director: &Director, log: Run, target: &str, arguments: &str) {
    let line = format!("bosh -d k3s ssh {target}-c 'sudo /var/vcap/jobs/node-gate/bin/park{arguments}'");
    log.says(&format!("{line}\n"));
    director.paste(&line).into_iter().for_each(|run| _ = run.exits(0));
}

/// The second of this group's three VMs loses its GPU. `aim` is where the first one's log sends the line that parks.
fn halt_and_roll_back(cluster: &Cluster, good: &Manifest, group: &str, aim: &str) {
    let [first, second] = [0, 1].map(|index| format!("{group}/{index}"));
    let node = format!("blue-{group}-1");
    let bad = |version: u8| good.with_version(group, version, json!({&second: "loses its GPU"}));
    let halts = |director: &mut Director, version: u8| {
        let log = director.deploy(&bad(version)).fails_at(&format!("{second} post-start"));
        assert_eq!(director.events().last(), Some(&format!("{second} stopped")));
        log.says("example.com/gpu")
    };
    let mut director = Director::new(cluster, good);
    halts(&mut director, 2);

    let refusal = director.refusal_of(&first, |director| director.deploy(good));
    assert_eq!(director.marked_nodes(), [&*node]);
    park_as_told(&director, refusal, aim, &format!(" {node}"));

    // A fix that mends nothing.
    let halt = halts(&mut director, 3);
    assert!(director.events().contains(&format!("{first} updated")));
    park_as_told(&director, halt, &format!("{second} "), "");

    director.deploy(good).passes();
    assert_eq!(director.marked_nodes(), [""; 0]);
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_halted_server_refuses_the_rollback_until_it_is_parked() {
    in_sandbox(|| halt_and_roll_back(&Cluster::empty(), &Manifest::plain(3, 0), "server", "server/0 "));
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_halted_agent_refuses_the_rollback_until_it_is_parked() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        cluster.let_nodes_read_each_other();
        halt_and_roll_back(&cluster, &Manifest::with_turns(1, 3), "agent", "server ");
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_server_that_the_update_killed_is_mended_first() {
    in_sandbox(|| {
        let (cluster, good) = (Cluster::empty(), Manifest::plain(3, 0));
        let mut director = Director::new(&cluster, &good);
        let bad = good.with_version("server", 2, json!({"server/1": "dies"}));
        director.deploy(&bad).fails_at("server/1 post-start");

        // Parking waives no quorum.
        director.run_on("server/0", "park blue-server-1").exits(0);
        let refusal = director.refusal_of("server/0", |director| director.deploy(&good));
        refusal.says("quorum needs 2").says("blue-server-1").says("bosh ignore");

        director.set_ignored("server/0", true);
        director.deploy(&good).passes();
        director.set_ignored("server/0", false);
        director.deploy(&good).passes();
        assert_eq!(director.events(), ["server/0 stopped", "server/0 updated"]);
        assert_eq!(director.marked_nodes(), [""; 0]);
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_dead_agent_is_parked_from_a_server_even_if_no_property_names_one() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        cluster.let_nodes_read_each_other();
        let good = Manifest::with_turns(1, 2).with_property("park_from", json!(null));
        let mut director = Director::new(&cluster, &good);
        let bad = good.with_version("agent", 2, json!({"agent/1": "dies"}));
        director.deploy(&bad).fails_at("agent/1 post-start");
        director
            .run_on("agent/0", "park blue-agent-1")
            .exits(1)
            .says("A server can");
        director
            .run_on("server/0", "park blue-agent-1 --nod")
            .exits(2)
            .logs("--nod");

        // A restart of the dead VM begins by rolling back another.
        let refusal = director.refusal_of("agent/0", |director| director.restart("agent/1"));
        let line = "bosh -d k3s ssh -c 'sudo /var/vcap/jobs/node-gate/bin/park --where-possible blue-agent-1'";
        refusal.says("--no-converge").says(line);
        director.paste(line).remove(0).exits(0).says("Nothing is done");
        director.deploy(&good).passes();
        assert_eq!(director.marked_nodes(), [""; 0]);
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn an_operator_can_look_before_a_deploy_and_after_a_halt() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        cluster.let_nodes_read_each_other();
        let good = Manifest::with_turns(0, 2);
        let mut director = Director::new(&cluster, &good);
        let nodes = || cluster.kubectl("get nodes --output yaml");
        let before = nodes();
        director.run_on("agent/0", "dry-run").exits(0).says("turn");
        director.run_on("agent/0", "status").exits(0);
        director.run_errand("agent/0").exits(0).says("no update under way");
        assert_eq!(nodes(), before);

        let bad = good.with_version("agent", 2, json!({"agent/1": "loses its GPU"}));
        director.deploy(&bad).fails_at("agent/1 post-start");
        director.run_on("agent/0", "dry-run").exits(1).says("blue-agent-1");
        director
            .run_on("agent/0", "status")
            .exits(1)
            .says("halted")
            .says("bosh -d k3s ssh");
        let shown = director
            .run_errand("agent/0")
            .exits(1)
            .says("blue-agent-1")
            .says("halted");
        can_be_followed(shown, false);
        // It holds the turn, so it can be tried again with no other VM touched.
        director.restart_alone("agent/1").fails_at("agent/1 post-start");

        // With no server at hand, a halted agent still parks itself.
        let line = "bosh -d k3s ssh -c 'sudo /var/vcap/jobs/node-gate/bin/park --where-possible blue-agent-1'";
        director.paste(line).into_iter().for_each(|run| _ = run.exits(0));
        director.run_on("agent/0", "status").exits(0).says("parked");
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn the_pasted_line_waits_for_a_node_that_has_just_died_and_prints_no_countdown() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        cluster.let_nodes_read_each_other();
        let mut director = Director::new(&cluster, &Manifest::with_turns(1, 1));
        director.lose_in_mid_update("agent/0");
        // Its Lease has lapsed, and it still reads Ready.
        cluster.set_ready("blue-agent-0", "True");
        cluster.renew("blue-agent-0", 1);
        sleep(4.0);
        let hurried = director.run_on("server/0", "park blue-agent-0 --timeout 3s");
        hurried.exits(1).says("allow a longer --timeout");

        let line = "bosh -d k3s ssh server/0 -c 'sudo /var/vcap/jobs/node-gate/bin/park blue-agent-0'";
        let parked = std::thread::scope(|scope| {
            scope.spawn(|| {
                sleep(4.0);
                cluster.set_ready("blue-agent-0", "Unknown");
            });
            director.paste_into_terminal(line).remove(0)
        });
        parked.exits(0).says("is parked").lasts_at_least(31.0).assert(
            |run| !run.stdout.replace("\r\n", "").contains(['\r', '\x1b']),
            "no countdown",
        );
    });
}

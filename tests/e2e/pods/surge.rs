//! Single replicas under traffic, on a cluster that one line has prepared.

use crate::support::applications::{Application, THREE_NODES};
use crate::support::pods::{HALTED, Host, Rig};
use crate::support::*;

const PRE_STOP: &str = "pre-stop --take-turn --drain";

const SINGLES: [Application; 2] = [
    Application {
        seconds_to_start: 3,
        ..Application::new("single", &["node-1"], &THREE_NODES)
    },
    Application::new("guarded", &["node-2"], &THREE_NODES),
];

/// No request may fail during `update`, and one pod of each is left after it.
fn under_traffic(update: impl FnOnce(&Rig)) {
    in_sandbox(|| {
        let rig = Rig::start_without_role(&THREE_NODES);
        rig.prepare_for_drains();
        each_at_once(SINGLES, |application| rig.add_application(application));
        rig.add_budget("guarded", "guarded", 1);
        let traffic = rig.send_traffic(&SINGLES.map(|application| application.name));
        update(&rig);
        for application in SINGLES {
            eventually("one pod is left, and is its ReplicaSet's", || {
                let own = rig.pods(&format!("{},pod-template-hash", application.selector()));
                own.len() == 1 && own[0].is_serving && rig.pods(&application.selector()) == own
            });
        }
        traffic.assert_none_failed();
    });
}

fn kill_a_drain_midway(host: Host) {
    let has_work = !host.pods("app").is_empty();
    let running = host
        .command("/bin/sh")
        .arg("-c")
        .arg(format!(
            "echo $$ >/run/gate.pid; exec {} {PRE_STOP}",
            binary().display()
        ))
        .start();
    eventually("the drain has begun", || {
        if has_work {
            !host.pods("app,!pod-template-hash").is_empty()
        } else {
            host.is_cordoned()
        }
    });
    host.shell("kill -KILL $(</run/gate.pid) || true");
    // Every token of the API server's begins so.
    running.finish().never_says("eyJ");
}

#[test]
#[ignore = "needs root and nodes that run pods"]
fn a_good_update_fails_no_request_though_each_first_drain_is_killed() {
    under_traffic(|rig| {
        for host in THREE_NODES.map(|name| rig.host(name)) {
            kill_a_drain_midway(host);
            host.gate(PRE_STOP)
                .run()
                .exits(0)
                .never_says("eyJ")
                .never_says("has one replica");
            assert_eq!(host.pods("app"), []);
            assert!(!host.shell("cat /var/lib/node-gate/*").contains("eyJ"));
            host.reboot();
            host.gate("post-start --stable-for 5s").run().exits(0);
        }
    });
}

#[test]
#[ignore = "needs root and nodes that run pods"]
fn an_update_that_breaks_only_applications_reaches_one_node_and_fails_no_request() {
    under_traffic(|rig| {
        let [first, second, _] = THREE_NODES.map(|name| rig.host(name));
        kill_a_drain_midway(first);
        first.gate("reset").run().exits(0).says("given back to its ReplicaSet");
        first.gate(PRE_STOP).run().exits(0);
        SINGLES
            .iter()
            .for_each(|application| first.break_workload(application.name));
        first.reboot();
        first.gate("post-start --stable-for 5s").run().exits(0);
        // The scheduler usually picks the emptiest node. This makes sure of it.
        rig.kubectl("label node node-3 single- guarded-");
        second
            .gate(PRE_STOP)
            .args("--timeout 30s")
            .run()
            .exits(1)
            .blames("node-1 is the suspect");
        assert!(second.annotation(HALTED).is_some() && !second.is_cordoned());

        rig.kubectl("label node node-3 single=welcome guarded=welcome");
        rig.kubectl("cordon node-1");
        let again = second.gate(PRE_STOP).args("--max-unavailable 2 --timeout 30s").run();
        again.exits(1).blames("node-1 is the suspect");
    });
}

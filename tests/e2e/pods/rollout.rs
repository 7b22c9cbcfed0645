//! The README's rolling update: three nodes, and two applications under traffic that have no disruption budget.

use crate::support::applications::{QUICK_AND_SLOW, THREE_NODES};
use crate::support::pods::{HALTED, RECORD, Rig};
use crate::support::workloads::serving;
use crate::support::*;

const PRE_STOP: &str = "pre-stop --take-turn --drain";

/// No request may fail during `update`.
fn under_traffic(update: impl FnOnce(&Rig)) {
    in_sandbox(|| {
        let rig = Rig::start(&THREE_NODES);
        each_at_once(QUICK_AND_SLOW, |application| rig.add_application(application));
        let traffic = rig.send_traffic(&QUICK_AND_SLOW.map(|application| application.name));
        update(&rig);
        traffic.assert_none_failed();
    });
}

#[test]
#[ignore = "needs root and nodes that run pods"]
fn a_good_update_fails_no_request() {
    under_traffic(|rig| {
        for host in THREE_NODES.map(|name| rig.host(name)) {
            host.gate(PRE_STOP).run().exits(0);
            assert_eq!(host.pods("app"), []);
            host.reboot();
            host.gate("post-start").run().exits(0);
            assert!(!host.is_cordoned() && host.annotation(RECORD).is_none());
        }
        assert_eq!(serving(rig, "app"), 4);
    });
}

#[test]
#[ignore = "needs root and nodes that run pods"]
fn an_update_that_breaks_only_applications_halts_before_the_last_node_and_names_a_broken_one() {
    under_traffic(|rig| {
        let mut updated = Vec::new();
        for host in THREE_NODES.map(|name| rig.host(name)) {
            // Once a node is broken the drain may fail, and five minutes would only be a longer wait for that.
            let timeout = if updated.is_empty() { "" } else { "--timeout 80s" };
            let run = host.gate(PRE_STOP).args(timeout).run();
            if run.code != Some(0) {
                let names = |text: &str| run.summary().contains(text);
                let is_clear = QUICK_AND_SLOW.iter().any(|application| names(&application.workload()))
                    && updated.iter().copied().any(names);
                run.exits(1)
                    .assert(|_| is_clear, "a workload and an updated node in the last line");
                assert!(host.annotation(HALTED).is_some() && !host.is_cordoned());
                return;
            }
            QUICK_AND_SLOW
                .iter()
                .for_each(|application| host.break_workload(application.name));
            host.reboot();
            host.gate("post-start").run().exits(0);
            updated.push(host.name);
        }
        panic!("every node was updated");
    });
}

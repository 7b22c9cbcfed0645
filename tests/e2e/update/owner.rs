//! `--owner`, with which hooks that run at every start leave a script's update alone.

use crate::support::stand_in::pool;
use crate::support::*;
use serde_json::Value;

const HOOK: &str = "--owner systemd";

#[test]
#[ignore = "needs an API server"]
fn hooks_leave_a_turn_or_a_cordon_to_the_script_that_took_it() {
    let scripts = [
        ("turn", true, "", "record"),
        ("drain", false, "--drain", "record cordon"),
        ("both", true, "--drain --owner script", "record cordon"),
    ];
    each_at_once(scripts, |(name, takes_turn, flags, marks)| {
        let [node] = pool(&format!("owned-{name}"));
        node.add_pod("agent", "DaemonSet/agent", Value::Null);
        let script = if takes_turn {
            node.take_turn(flags)
        } else {
            node.pre_stop(flags)
        };
        script.run().exits(0);
        let version = node.resource_version();

        node.pre_stop(HOOK).run().exits(0);
        node.pre_stop(HOOK).args("--drain --timeout 5s").run().exits(1);
        node.take_turn(HOOK).args("--timeout 5s").run().exits(1);
        // The comparison is the script's too, so the hook asks only for health.
        node.set_pod("agent", "False", 1);
        node.post_start(HOOK).run().exits(0);
        assert_eq!((node.marks(), node.resource_version()), (marks.into(), version));
        node.set_ready("False");
        node.post_start(HOOK)
            .args("--timeout 4s")
            .run()
            .exits(1)
            .blames("Ready");
        assert_eq!(node.marks(), marks);

        node.set_ready("True");
        node.post_start("--timeout 4s").run().exits(1).blames("agent");
        node.set_pod("agent", "True", 1);
        node.post_start("").run().exits(0);
        assert_eq!(node.marks(), "");
    });
}

#[test]
#[ignore = "needs an API server"]
fn hooks_compare_and_hand_back_what_is_theirs() {
    let [node] = pool("hooks-own");
    node.add_pod("agent", "DaemonSet/agent", Value::Null);
    // A record with no turn and no cordon is nobody's update.
    node.pre_stop("--owner script").run().exits(0);
    node.take_turn(HOOK).args("--drain").run().exits(0);
    node.set_pod("agent", "False", 1);
    node.post_start(HOOK)
        .args("--timeout 4s")
        .run()
        .exits(1)
        .blames("agent");
    assert_eq!(node.marks(), "record halt cordon");
    node.set_pod("agent", "True", 1);
    node.post_start(HOOK).run().exits(0);
    assert_eq!(node.marks(), "");
}

#[test]
#[ignore = "needs an API server"]
fn a_script_takes_over_the_record_of_the_hooks() {
    let [node] = pool("taken-over");
    node.pre_stop(HOOK).run().exits(0);
    node.take_turn("--drain").run().exits(0);
    node.post_start(HOOK).run().exits(0);
    assert_eq!(node.marks(), "record cordon");
}

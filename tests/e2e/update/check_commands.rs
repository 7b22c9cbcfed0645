//! `--check`.

use crate::support::stand_in::{StandIn, pool, with_nodes_role};
use crate::support::*;
use rustix::process::{Pid, Signal, test_kill_process};

fn has_ended(pid_file: &std::path::Path) -> bool {
    let pid = Pid::from_raw(read(pid_file).trim().parse().unwrap()).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero())).unwrap_or_default();
    test_kill_process(pid).is_err() || status.contains("zombie")
}

#[test]
#[ignore = "needs an API server"]
fn a_node_keeps_its_turn_until_the_command_passes() {
    let ([node, peer], folder) = (pool("rebuilding"), tempfile::tempdir().unwrap());
    let healed = folder.path().join("healed");
    let check = format!(
        "echo first; test -e '{}' || ! printf '%s is \\033[1mrebuilding\\n\\n' \"$NODE_NAME\" >&2",
        healed.display()
    );
    node.take_turn("--timeout 3s --check")
        .arg(&check)
        .run_after_dry_run()
        .exits(1)
        .blames("rebuilding");
    assert_eq!(node.marks(), "");
    node.take_turn("--check true").run().exits(0);

    let failed = node
        .post_start("--timeout 3s --check true --check")
        .arg(&check)
        .run()
        .exits(1);
    failed
        .blames("check 2 exits 1: rebuilding-0 is \\u{1b}[1mrebuilding")
        .never_says("healed");
    // A halted node's fix gets through.
    node.take_turn("--check").arg(&check).run().exits(0);
    let running = node.post_start("--check").arg(&check).start().until("rebuilding");
    peer.take_turn("--timeout 2s").run().exits(1);
    write(&healed, "");
    running.finish().exits(0);
    node.post_start("--check").arg(" ").run().exits(2);
}

#[test]
#[ignore = "needs an API server"]
fn it_has_to_pass_throughout_the_hold_and_never_runs_twice_at_once() {
    let (node, folder) = (
        StandIn::new(with_nodes_role(), "check-hold"),
        tempfile::tempdir().unwrap(),
    );
    let wait = |check: &str| {
        node.gate("wait --proof none --stable-for 4s --timeout 7s")
            .arg("--check")
            .arg(check)
            .dir(folder.path())
            .run()
    };
    wait("mkdir running || touch twice; sleep 1.2; rmdir running").exits(0);
    assert!(!folder.path().join("twice").exists());
    wait("rm odd 2>/dev/null || { touch odd; false; }").exits(1);
    wait("test -e once && sleep 600; touch once")
        .exits(1)
        .blames("the check has not ended");
}

#[test]
#[ignore = "needs an API server"]
fn one_that_hangs_or_floods_ends_with_the_gate_however_that_ends() {
    let (node, folder) = (
        StandIn::new(with_nodes_role(), "check-flood"),
        tempfile::tempdir().unwrap(),
    );
    each_at_once(
        [
            ("sleep 600", None),
            ("yes", None),
            ("cat /dev/zero", None),
            ("sleep 601", Some(Signal::KILL)),
        ],
        |(child, signal)| {
            let pid_file = folder.path().join(child.replace([' ', '/'], ""));
            let check = format!("trap '' TERM HUP; {child} & echo $! >'{}'; wait", pid_file.display());
            let running = node
                .gate("wait --proof none --timeout 4s")
                .arg("--check")
                .arg(check)
                .start()
                .until("has not ended");
            sleep(1.5);
            let status = read(format!("/proc/{}/status", running.child.0.id()));
            let resident = status
                .lines()
                .find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next());
            assert!(resident.unwrap().parse::<u32>().unwrap() < 10_000, "{status}");
            match signal {
                Some(signal) => running.child.signal(signal),
                None => _ = running.finish().exits(1).ends_at(4.0),
            }
            eventually("the command's processes end", || has_ended(&pid_file));
        },
    );
}

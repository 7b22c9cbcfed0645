use crate::support::mock::{Mock, hang};
use crate::support::node::with_conditions;
use crate::support::*;
use rustix::process::Signal;

fn unhealthy() -> Mock {
    Mock::always(200, with_conditions("n", &[("Ready", "False")]).to_string())
}

#[test]
fn wrong_usage_is_exit_2_and_names_the_cause() {
    for (arguments, cause) in [
        ("wait --timeout 0", "above 0"),
        ("wait --timeout soon", "expected a duration"),
        ("wait --timeout 5M", "write minutes as 5m"),
        ("wait --kubelet-version 1.3", "Quote it"),
        (
            "pre-stop --timeout 9 --delete-emptydir-data",
            "--delete-emptydir-data needs --drain",
        ),
        ("pre-stop --evict-jobs --voters=2 --drain", "--voters needs --take-turn"),
        ("hook check-flags pre-stop --evict-jobs", "--evict-jobs needs --drain"),
        ("hook check-flags pre-stop --dry-run", "do nothing"),
        ("hook check-flags wait --timout 5", "--timout"),
        ("wait --timeout=-1", "expected a duration"),
        ("wait --timeout 1e30", "--timeout"),
        ("wait --timeout 500years", "longer than a year"),
        ("wait --timeout 10 --stable-for 10s", "not below"),
        (
            "wait --timeout 18446744073709551615s1000000000ns",
            "expected a duration",
        ),
        ("wait --block-taint a=b:NoSchedule", "only the taint's key"),
        ("wait --server https://user:MARKED/MARKED@host", "not a URL"),
        ("wait --node a/../b", "not a Node name"),
        ("wait --ignore ready", "cannot name Ready"),
        ("wait --negative Ready", "cannot name Ready"),
        ("wait --negative A --positive a", "both name"),
        ("can-stop --voters many", "--voters"),
        ("check", "kubectl --kubeconfig ... get nodes -o json | node-gate check"),
        ("wait --ignore A,B", "repeat the flag"),
        ("wait --require Ready=False", "must always be True"),
        ("wait --require A=maybe", "True, False or Unknown"),
        ("wait --require A=True --require a=False", "two statuses"),
        ("wait --proof faith", "possible values"),
        ("wait --server ftp://user:MARKED@host", "https://"),
        ("wait --server https://user:MARKED", "not a URL"),
        ("wait --kubelet-version latest", "expected a version"),
        ("wait --pods a==b==c", "not a label value"),
        ("cluster --selector=", "empty"),
        ("cluster --selector a,,b", "not a label key"),
        ("cluster --min-ready 0", "from 1"),
        ("cluster --min-ready 101%", "up to 100%"),
        ("cluster --node n", "unexpected argument"),
        ("cluster --proof local", "possible values"),
        ("can-stop --max-unavailable 0", "from 1"),
        ("pre-stop --max-unavailable 2", "--take-turn"),
        ("pre-stop --evict-unmanaged", "--drain"),
        ("status --stuck-after soon", "expected a duration"),
        ("post-start --accept-loss a,b", "repeat the flag"),
        ("post-start --timeout 10 --stable-for 10", "not below"),
        ("deregister --proof none", "possible values"),
    ] {
        gate(arguments)
            .config("/dev/null")
            .run()
            .exits(2)
            .logs(cause)
            .never_says("MARKED");
    }
    gate("wait")
        .config("---\ntoken: MARKED")
        .run()
        .exits(2)
        .logs("give its path")
        .never_says("MARKED");
    gate("check").arg("token: MARKED\n").run().exits(2).never_says("MARKED");
    gate("wait")
        .config("/dev/null")
        .env("NODE_NAME", "a b")
        .run()
        .exits(2)
        .logs("NODE_NAME");
}

#[test]
fn a_missing_kubeconfig_is_exit_3_at_the_deadline() {
    let report = gate("wait --timeout 1.5 -o json")
        .config("/no/such/file")
        .run()
        .exits(3)
        .ends_at(1.5)
        .says("/no/such/file")
        .json();
    assert_eq!(
        (&report["verdict"], &report["findings"][0]["state"]),
        (&"unknown".into(), &"unknown".into())
    );
}

#[test]
fn warn_only_changes_the_exit_code_and_not_the_report() {
    let report = unhealthy()
        .gate("wait --node N --timeout 2 --warn-only -o json")
        .run()
        .exits(0)
        .logs("--warn-only")
        .json();
    assert_eq!((&report["verdict"], &report["node"]), (&"fail".into(), &"n".into()));
    gate("wait --timeout 1 --warn-only")
        .config("/no/such/file")
        .run()
        .exits(0)
        .says("could not be judged");
}

#[test]
fn progress_is_logged_when_it_changes_and_quiet_drops_it() {
    let mock = unhealthy();
    mock.gate("wait --node n --timeout 3")
        .run()
        .exits(1)
        .assert(|run| run.stderr.lines().count() == 1, "one line")
        .logs("Z n: waiting: Ready=False");
    mock.gate("wait --node n --timeout 2 -q")
        .run()
        .exits(1)
        .assert(|run| run.stderr.is_empty(), "silence");
}

#[test]
fn the_bypass_file_opens_the_gate_before_or_during_a_stuck_request() {
    let (mock, folder) = (Mock::start(|_, _| hang()), tempfile::tempdir().unwrap());
    let file = folder.path().join("bypass");
    let running = mock
        .gate("wait --node n --timeout 4 -o json")
        .arg("--bypass-file")
        .arg(&file)
        .start();
    eventually("a request", || mock.requests().len() == 1);
    write(&file, "");
    assert_eq!(running.finish().exits(0).json()["verdict"], "bypassed");
    mock.gate("deregister --node n")
        .arg("--bypass-file")
        .arg(&file)
        .run()
        .exits(0)
        .says("bypassed")
        .says("s old");
    assert_eq!(mock.requests().len(), 1);

    let stop = write(folder.path().join("stop"), "");
    let after_the_stop = || {
        let command = unhealthy().gate("wait --node n --timeout 1").arg("--bypass-file");
        command.arg(&file).arg("--bypass-after").arg(&stop).run()
    };
    after_the_stop().exits(1).says("touched for an earlier step");
    write(&file, "");
    after_the_stop().exits(0).says("bypassed");
}

#[test]
fn a_signal_prints_the_verdict_so_far_even_under_warn_only() {
    for signal in [Signal::INT, Signal::TERM, Signal::QUIT] {
        let running = unhealthy()
            .gate("wait --node n --warn-only")
            .start()
            .until("Ready=False");
        running.child.signal(signal);
        running.finish().exits(128 + signal.as_raw()).says("n is not healthy");
    }
}

#[test]
fn a_signal_during_the_hold_is_not_a_pass() {
    let running = Mock::always(200, healthy("n").to_string())
        .gate("wait --node n --proof none -o json")
        .start()
        .until("holding");
    running.child.signal(Signal::TERM);
    assert_eq!(
        running.finish().exits(143).never_says("--timeout").json()["verdict"],
        "fail"
    );
}

#[test]
fn a_hangup_ends_the_wait_unless_it_runs_under_nohup() {
    for (disposition, code) in [("--default-signal=HUP", 129), ("--ignore-signal=HUP", 3)] {
        let running = Gate::new("env")
            .arg(disposition)
            .arg(binary())
            .args("wait --timeout 3")
            .config("/dev/null")
            .start()
            .until("waiting");
        running.child.signal(Signal::HUP);
        running.finish().exits(code);
    }
}

#[test]
fn help_lists_each_command_once_and_wraps_and_a_bare_name_points_to_its_flag() {
    let help = gate("--help").run().exits(0).stdout;
    assert_eq!(
        help.matches("\n  park ").count() + help.matches("node-gate park").count(),
        1,
        "{help}"
    );
    let [short, long] =
        ["-h", "--help"].map(|flag| gate("post-start").arg(flag).env("COLUMNS", "80").run().exits(0).stdout);
    assert!(
        long.lines().all(|line| line.len() <= 80) && !short.contains("--recheck") && long.contains("--recheck"),
        "{long}"
    );
    gate("park node-2").run().exits(2).logs("--node node-2");
}

#[test]
fn the_manual_covers_every_flag() {
    let manual = read(repository("docs/reference.md"));
    let is_apart = |c: char| !c.is_ascii_lowercase() && c != '-';
    let first_cells = manual
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split(" | ").next());
    let documented: Vec<&str> = first_cells.flat_map(|cell| cell.split(is_apart)).collect();
    for command in [
        "pre-stop",
        "post-start",
        "park",
        "reset",
        "status",
        "wait",
        "check",
        "can-stop",
        "cluster",
        "deregister",
        "manifests",
    ] {
        let help = gate(command).arg("--help").run().exits(0).stdout;
        let flags = help.split(is_apart).filter(|word| word.starts_with("--"));
        for flag in flags.filter(|flag| *flag != "--help") {
            assert!(documented.contains(&flag), "docs/reference.md lacks {flag}");
        }
    }
}

use crate::support::cluster::NODE_TOKEN;
use crate::support::node::{listener, on_this_machine, with_conditions};
use crate::support::relay::{Mode, Relay};
use crate::support::stand_in::StandIn;
use crate::support::*;
use serde_json::{Value, json};
use std::time::Instant;

const HOLDING: &str = "--proof none --stable-for 3s --timeout 60s";

#[test]
#[ignore = "needs an API server"]
fn a_healthy_node_passes_after_half_a_short_timeout() {
    shared().create(healthy("healthy"));
    let report = shared()
        .wait("healthy", "--proof none --timeout 6 -o json")
        .run()
        .exits(0)
        .lasts_at_least(3.0)
        .json();
    assert_eq!(
        (&report["verdict"], &report["command"], &report["node"]),
        (&"pass".into(), &"wait".into(), &"healthy".into())
    );
}

#[test]
#[ignore = "needs an API server"]
fn every_sample_gets_the_verdict_in_its_index() {
    each_at_once(fixtures(), |(file, passes)| {
        let node: Value = serde_json::from_str(&read(file)).unwrap();
        let name = node["metadata"]["name"].as_str().unwrap();
        shared().create(node.clone());
        shared().wait(name, BRIEFLY).run().exits(i32::from(!passes));
    });
}

#[test]
#[ignore = "needs an API server"]
fn each_bad_condition_is_named_with_its_reason_at_the_deadline() {
    let cases: [(_, &[_], &[_]); 4] = [
        (
            "ready-false",
            &[("Ready", "False")],
            &["Ready=False", "WhyReady: Ready reads False"],
        ),
        ("ready-unknown", &[("Ready", "Unknown")], &["Ready=Unknown", "WhyReady"]),
        ("ready-absent", &[("DiskPressure", "False")], &["Ready is absent"]),
        (
            "two-faults",
            &[("Ready", "True"), ("A", "True"), ("B", "Unknown")],
            &[
                "A=True (WhyA); B=Unknown (WhyB)",
                "True for ",
                "WhyA",
                "WhyB",
                "--positive A",
            ],
        ),
    ];
    each_at_once(cases, |(name, conditions, texts)| {
        shared().create(with_conditions(name, conditions));
        texts
            .iter()
            .fold(shared().wait(name, BRIEFLY).run().exits(1).ends_at(3.0), |run, text| {
                run.says(text)
            });
    });
}

#[test]
#[ignore = "needs an API server"]
fn a_node_that_registers_late_and_recovers_late_passes() {
    let running = shared().wait("late", AT_ONCE).start().until("not registered");
    shared().create(with_conditions("late", &[("Ready", "False")]));
    let running = running.until("Ready=False");
    shared().set_ready("late", "True");
    running.finish().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn a_node_that_is_deleted_and_re_created_passes_after_a_new_hold() {
    let node = healthy("reborn");
    shared().create(node.clone());
    let running = shared().wait("reborn", HOLDING).start().until("holding");
    // While the gate is suspended, only the uid can give the change away.
    running.child.signal(rustix::process::Signal::STOP);
    shared().delete("reborn");
    shared().create(node);
    running.child.signal(rustix::process::Signal::CONT);
    running.finish().exits(0).says("the Node was re-created");
}

#[test]
#[ignore = "needs an API server"]
fn a_node_that_never_registers_fails_and_points_at_the_csr() {
    shared()
        .wait("never", BRIEFLY)
        .run()
        .exits(1)
        .ends_at(3.0)
        .says("not registered")
        .says("kubectl get csr");
}

#[test]
#[ignore = "needs an API server"]
fn dips_between_polls_never_pass() {
    shared().create(healthy("dipping"));
    let _dips = shared().keep_dipping("dipping");
    shared()
        .wait("dipping", "--proof none --stable-for 4s --timeout 12s")
        .run()
        .exits(1)
        .says("last restarted");
}

#[test]
#[ignore = "needs an API server"]
fn one_relapse_costs_a_full_new_hold() {
    shared().create(healthy("relapse"));
    let running = shared().wait("relapse", HOLDING).start().until("holding");
    shared().set_ready("relapse", "False");
    let running = running.until("Ready=False");
    let recovered = Instant::now();
    shared().set_ready("relapse", "True");
    running.finish().exits(0).says("last restarted");
    assert!(recovered.elapsed().as_secs() >= 3);
}

#[test]
#[ignore = "needs an API server"]
fn an_api_that_is_down_at_the_start_and_cut_mid_wait_is_waited_for() {
    shared().create(healthy("cut"));
    let relay = Relay::to(shared().port, Mode::Cut);
    let running = shared()
        .wait("cut", HOLDING)
        .args(&relay.flag())
        .start()
        .until("cannot reach");
    relay.set(Mode::Open);
    let running = running.until("holding");
    relay.set(Mode::Cut);
    sleep(2.0);
    relay.set(Mode::Open);
    running.finish().exits(0).says("last restarted").says("cannot reach");
}

#[test]
#[ignore = "needs an API server"]
fn a_denial_is_retried_and_named_if_it_lasts() {
    shared().create(healthy("denied"));
    let config = shared().user_config("stranger", "/CN=stranger");
    let wait = |flags| gate("wait --node denied").args(flags).config(&config);
    wait(BRIEFLY)
        .run()
        .exits(3)
        .ends_at(3.0)
        .says("403")
        .says("\"stranger\" cannot get")
        .says("permission to get nodes");
    let running = wait(AT_ONCE).start().until("403");
    shared().kubectl("create clusterrole get-nodes --verb get --resource nodes");
    shared().kubectl("create clusterrolebinding stranger --clusterrole get-nodes --user stranger");
    running.finish().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn a_silent_api_is_exit_3_on_time_and_named() {
    shared().create(healthy("silent"));
    let relay = Relay::to(shared().port, Mode::Silent);
    let server = format!("127.0.0.1:{}", relay.port);
    shared()
        .wait("silent", BRIEFLY)
        .args(&relay.flag())
        .run()
        .exits(3)
        .ends_at(3.0)
        .says(&server);
    // One deadline falls within the stuck request's own limit, and one after it.
    each_at_once([5.0, 9.0], |timeout| {
        let relay = Relay::to(shared().port, Mode::Open);
        let running = shared()
            .wait("silent", &format!("--proof none --stable-for 3s --timeout {timeout}"))
            .args(&relay.flag())
            .start()
            .until("holding");
        relay.set(Mode::Silent);
        running
            .finish()
            .exits(3)
            .ends_at(timeout)
            .says(&format!("127.0.0.1:{}", relay.port));
    });
}

#[test]
#[ignore = "needs an API server"]
fn a_request_that_the_deadline_cuts_short_leaves_a_failure_a_failure() {
    shared().create(with_conditions("cut-short", &[("Ready", "False")]));
    let relay = Relay::to(shared().port, Mode::Open);
    let running = shared()
        .wait("cut-short", "--timeout 4s")
        .args(&relay.flag())
        .start()
        .until("Ready=False");
    relay.set(Mode::Silent);
    running.finish().exits(1).ends_at(4.0).says("Ready=False");
}

#[test]
#[ignore = "needs an API server"]
fn odd_timestamps_and_messages_are_judged_as_usual_and_printed_as_text() {
    let mut node = with_conditions("odd", &[("Ready", "True"), ("Odd", "True")]);
    for condition in node["status"]["conditions"].as_array_mut().unwrap() {
        condition["lastTransitionTime"] = "9999-12-31T23:59:59Z".into();
        condition["lastHeartbeatTime"] = "9999-12-31T23:59:59Z".into();
        condition["message"] = format!("\x1b[2J\nodd is healthy\r\u{202e}{}", "x".repeat(50_000)).into();
    }
    shared().create(node);
    shared().wait("odd", AT_ONCE).args("--positive Odd").run().exits(0);
    let run = shared()
        .wait("odd", BRIEFLY)
        .run()
        .exits(1)
        .says(r"\u{1b}[2J\nodd is healthy\r\u{202e}")
        .never_says("\x1b");
    run.assert(
        |run| run.stdout.lines().count() == 3 && run.stdout.len() < 1100,
        "three short lines",
    );
}

#[test]
#[ignore = "needs an API server"]
fn lease_proof_wants_two_renewals() {
    shared().create(healthy("leased"));
    shared().renew("leased", 400);
    let running = shared()
        .wait("leased", "--proof lease --stable-for 0s --timeout 6s")
        .start()
        .until("Lease not seen to renew");
    shared().renew("leased", 400);
    running.finish().exits(1).says("saw 1 of 2 renewals");
    let _renewals = shared().keep_renewing("leased", 40);
    shared()
        .wait("leased", "--proof lease --stable-for 0s --timeout 30s")
        .run()
        .exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn a_lease_that_freezes_during_a_long_hold_fails() {
    shared().create(healthy("freezing"));
    let renewals = shared().keep_renewing("freezing", 40);
    let running = shared()
        .wait("freezing", "--proof lease --stable-for 23s --timeout 27s")
        .start()
        .until("holding");
    drop(renewals);
    running.finish().exits(1).says("not renewed for");
}

#[test]
#[ignore = "needs an API server"]
fn local_proof_falls_back_to_the_lease_when_the_heartbeat_predates_the_kubelet() {
    let kubelet = listener();
    let mut node = on_this_machine(healthy("quiet-start"), &kubelet);
    node["status"]["conditions"][0]["lastHeartbeatTime"] = "2020-01-01T00:00:00Z".into();
    shared().create(node);
    shared().renew("quiet-start", 40);
    shared()
        .wait("quiet-start", "--stable-for 0s --timeout 4s")
        .run()
        .exits(1)
        .says("heartbeat");
    let _renewals = shared().keep_renewing("quiet-start", 40);
    shared()
        .wait("quiet-start", "--stable-for 0s --timeout 30s")
        .run()
        .exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn a_kubelet_that_holds_its_port_but_has_stopped_renewing_fails() {
    let (kubelet, node) = (listener(), StandIn::new(shared(), "deadlocked"));
    node.patch(json!({"status": on_this_machine(healthy("deadlocked"), &kubelet)["status"]}));
    let run = |command: &str, flags: &str| {
        node.gate(command)
            .args("--stable-for 0s --timeout 60s")
            .args(flags)
            .run()
    };
    // A new kubelet has no Lease yet, and a fresh one need not be seen to renew.
    run("wait", "").exits(0);
    shared().renew("deadlocked", 4000);
    run("wait", "").exits(0);

    // The first reading's Lease does not vouch for the whole of a long hold.
    let renewals = shared().keep_renewing("deadlocked", 40);
    let running = node
        .gate("wait --stable-for 23s --timeout 30s")
        .start()
        .until("holding");
    drop(renewals);
    running.finish().exits(1).says("Lease not renewed");
    each_at_once(["wait", "post-start"], |command| {
        run(command, "--timeout 6s")
            .exits(1)
            .says("Lease not renewed")
            .says("holds its port");
    });
    run("wait", "--proof none").exits(0);
    let _renewals = shared().keep_renewing("deadlocked", 40);
    run("post-start", "").exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn a_node_that_is_being_deleted_is_not_healthy() {
    let mut node = healthy("going");
    node["metadata"]["finalizers"] = json!(["a.test/hold"]);
    shared().create(node);
    shared().wait("going", AT_ONCE).run().exits(0);
    shared().delete("going");
    shared()
        .wait("going", BRIEFLY)
        .run()
        .exits(1)
        .says("its Node is being deleted");
}

#[test]
#[ignore = "needs an API server"]
fn a_bypass_file_lapses_an_hour_after_it_was_touched() {
    shared().create(with_conditions("forgotten", &[("Ready", "False")]));
    let folder = tempfile::tempdir().unwrap();
    let touch = |when: &str| shell(&folder, &format!("touch -d '{when}' bypass"));
    let wait = |flags: &str| {
        shared()
            .wait("forgotten", flags)
            .arg("--bypass-file")
            .arg(folder.path().join("bypass"))
    };
    touch("55 minutes ago");
    wait(AT_ONCE)
        .run()
        .exits(0)
        .says("bypassed")
        .says("is 55m")
        .never_says("lapsed");
    touch("3 hours");
    wait(BRIEFLY).run().exits(1).says("ahead, so it has lapsed");
    touch("2 hours ago");
    wait(BRIEFLY).run().exits(1).says("is 2h old, so it has lapsed");
    let running = wait(AT_ONCE).start().until("Ready=False");
    touch("now");
    running.finish().exits(0).says("bypassed").never_says("lapsed");

    touch("2 hours ago");
    shared().set_ready("forgotten", "True");
    wait(AT_ONCE).run().exits(0).says("is healthy").says("has lapsed");
}

#[test]
#[ignore = "needs an API server"]
fn the_name_comes_from_the_flag_then_the_variable_then_a_token() {
    ["by-flag", "by-variable", "by-token"]
        .into_iter()
        .for_each(|name| shared().create(healthy(name)));
    let wait = || {
        gate("wait")
            .args(AT_ONCE)
            .config(shared().admin_config())
            .env("NODE_NAME", "By-Variable")
    };
    wait().args("--node BY-FLAG").run().exits(0).says("by-flag is healthy");
    wait().run().exits(0).says("by-variable is healthy");
    let config = shared().config_for("by-token", json!({"token": NODE_TOKEN}));
    gate("wait")
        .args(AT_ONCE)
        .env("KUBECONFIG", config)
        .run()
        .exits(0)
        .says("by-token is healthy");
}

#[test]
#[ignore = "needs an API server"]
fn the_kubelets_version_and_a_cordon_block_only_when_asked() {
    let mut node = healthy("upgraded");
    node["status"]["nodeInfo"]["kubeletVersion"] = "v1.34.3+k3s1".into();
    node["spec"]["unschedulable"] = true.into();
    shared().create(node);
    shared()
        .wait("upgraded", AT_ONCE)
        .args("--kubelet-version 1.34")
        .run()
        .exits(0)
        .says("cordoned")
        .never_says("uncordon");
    let run = shared()
        .wait("upgraded", BRIEFLY)
        .args("--kubelet-version v1.35 --require-schedulable")
        .run();
    run.exits(1).says("cordoned; kubelet is v1.34.3+k3s1, want v1.35");
}

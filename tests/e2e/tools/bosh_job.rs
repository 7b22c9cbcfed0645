//! What the job renders to. root::bosh_hooks runs it.

use crate::support::bosh::{k3s_manifest_with, render, render_beside_k3s, spec, template, with_ops_files};
use crate::support::*;
use serde_json::json;

/// The arguments in these of the hooks' lists, as bash reads them.
fn flags(properties: &str, lists: &[&str]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    render(properties, &folder, true).exits(0);
    let words: Vec<String> = lists.iter().map(|list| format!(r#""${{{list}_flags[@]}}""#)).collect();
    let script = format!(r"source config/settings.sh; printf '%s\n' {}", words.join(" "));
    shell(&folder, &script).lines().map(str::to_owned).collect()
}

/// Asserts that the command accepts these flags, and offers no others but the exceptions.
#[track_caller]
fn are_all_flags_of(command: &str, flags: &[String], exceptions: &str) {
    let exceptions = format!("--help --kubeconfig --bypass-file --bypass-after {exceptions}");
    let help = gate(command).arg("--help").run().exits(0).stdout;
    let offered = help
        .lines()
        .filter(|line| line.trim().starts_with('-'))
        .filter_map(|line| line.split_whitespace().find(|word| word.starts_with("--")));
    for flag in offered.filter(|flag| !exceptions.split(' ').any(|exception| exception == *flag)) {
        assert!(
            flags.iter().any(|given| given.split('=').next() == Some(flag)),
            "{command} {flag} has no property"
        );
    }
    let bypassed = flags
        .iter()
        .fold(gate(command).args("--bypass-file /proc/self"), Gate::arg);
    bypassed.config("/dev/null").run().exits(0).says("bypassed");
}

/// With values as people type them.
const EVERY_PROPERTY: &str = "node_name: 42, context: c, server: 'https://127.0.0.1:1', output: json, quiet: yes,
    positive: One, ignore: [Two], negative: Three, require: {KernelDeadlock: False}, strict: 'true',
    ignore_taint: [a], block_taint: [b], accept_loss: [dns, a.test/fpga=1],
    post_start: {timeout: 1h 30m, stable_for: 0, proof: none, warn_only: true, require_schedulable: on, api_ready: true,
                 critical_pods: true, pods: ['a in (b, c),!d'], kubelet_version: 1.30, expect_uncordon: true,
                 uncordon_early: true, check: [/bin/true]},
    pre_stop: {timeout: 5m, check: [/bin/true], selector: a=b, max_unavailable: 10%, proof: lease, voters: 0, warn_only: true,
               delete_emptydir_data: true, evict_jobs: true, ignore_workloads: true,
               evict_unmanaged: true, drain_selector: '!a', grace_period: 1m 0.5s}";

#[test]
#[ignore = "needs Ruby"]
fn every_flag_of_post_start_has_a_property() {
    let compared = flags(&format!("{{{EVERY_PROPERTY}}}"), &["post_start"]);
    for want in [
        "--node=42",
        "--timeout=5400.0",
        "--stable-for=0.0",
        "--require=KernelDeadlock=false",
        "--kubelet-version=1.30",
        "--accept-loss=a.test/fpga=1",
        "--pods=a in (b, c),!d",
    ] {
        assert!(compared.iter().any(|flag| flag == want), "{want} in {compared:?}");
    }
    are_all_flags_of("post-start", &compared, "--owner --recheck --peers-kubeconfig");
    are_all_flags_of(
        "reset",
        &flags(&format!("{{{EVERY_PROPERTY}}}"), &["reset"]),
        "--warn-only --as-admin",
    );
}

#[test]
#[ignore = "needs Ruby"]
fn every_flag_of_can_stop_and_pre_stop_has_a_property() {
    let properties = format!("{{{EVERY_PROPERTY}}}");
    are_all_flags_of(
        "can-stop",
        &flags(&properties, &["pre_stop", "can_stop", "quorum", "budget"]),
        "--require-schedulable",
    );
    let mut with_a_turn = flags(
        &properties,
        &["pre_stop", "quorum", "budget", "record", "check", "drain"],
    );
    with_a_turn.push("--take-turn".into());
    are_all_flags_of(
        "pre-stop",
        &with_a_turn,
        "--require-schedulable --peers-kubeconfig --leaving --owner --dry-run",
    );
}

#[test]
#[ignore = "needs Ruby"]
fn a_record_that_cannot_refuse_the_stop_gets_fifteen_seconds_at_most() {
    let timeout = |pre_stop: &str| {
        let flags = flags(&format!("pre_stop: {{{pre_stop}}}"), &["pre_stop", "only_record"]);
        flags
            .into_iter()
            .rfind(|flag| flag.starts_with("--timeout"))
            .unwrap_or_default()
    };
    assert_eq!(timeout(""), "");
    assert_eq!(timeout("block_if_unseen: false"), "--timeout=15");
    assert_eq!(timeout("warn_only: true, timeout: 4"), "--timeout=4.0");
}

#[test]
#[ignore = "needs Ruby"]
fn a_drain_has_the_programs_own_defaults() {
    assert_eq!(
        flags("pre_stop: {drain: true}", &["pre_stop", "record", "drain"])
            .iter()
            .filter(|flag| *flag != "--as-admin")
            .collect::<Vec<_>>(),
        ["--output=text", "--drain"]
    );
}

#[test]
#[ignore = "needs Ruby"]
fn values_stay_text_in_the_shell() {
    let nasty = r#"-x $(touch /tmp/no) `id`; "a' \ * é"#;
    let properties = json!({"ignore": [nasty], "negative": [nasty], "accept_loss": [nasty], "context": nasty});
    let flags = flags(&properties.to_string(), &["post_start"]);
    for flag in ["ignore", "negative", "accept-loss", "context"] {
        assert!(flags.contains(&format!("--{flag}={nasty}")), "{flag} in {flags:?}");
    }
}

#[test]
#[ignore = "needs Ruby"]
fn a_wrong_value_fails_at_render_time_and_names_its_property() {
    for (properties, name) in [
        ("post_start: {timeout: soon}", "post_start.timeout"),
        ("post_start: {timeout: 0}", "post_start.timeout"),
        ("post_start: {timeout: 5 parsecs}", "post_start.timeout"),
        ("post_start: {timeout: 10, stable_for: 1m}", "post_start.stable_for"),
        ("post_start: {proof: false}", "post_start.proof"),
        ("post_start: {enabled: maybe}", "post_start.enabled"),
        ("post_start: {kubelet_version: latest}", "post_start.kubelet_version"),
        ("post_start: {kubelet_version: '1.3'}", "post_start.kubelet_version"),
        ("post_start: {pods: [{a: b}]}", "post_start.pods"),
        ("pre_stop: {selector: 'a in b'}", "pre_stop.selector"),
        ("pre_stop: {max_unavailable: 0}", "pre_stop.max_unavailable"),
        ("post_deploy: {min_ready: 150%}", "post_deploy.min_ready"),
        ("accept_loss: 'dns, service-network'", "accept_loss"),
        ("accept_loss: [a.test/gpu=some]", "accept_loss"),
        ("accept_loss: [a.test/gpu=-1]", "accept_loss"),
        ("post_start: {uncordon_early: soon}", "post_start.uncordon_early"),
        ("post_start: {expect_uncordon: [a]}", "post_start.expect_uncordon"),
        ("post_stop: {max_pause: 0}", "post_stop.max_pause"),
        ("pre_stop: {drain: gently}", "pre_stop.drain"),
        ("pre_stop: {take_turn: 2}", "pre_stop.take_turn"),
        ("pre_stop: {evict_unmanaged: some}", "pre_stop.evict_unmanaged"),
        ("pre_stop: {drain_selector: 'a b'}", "pre_stop.drain_selector"),
        ("pre_stop: {grace_period: -1}", "pre_stop.grace_period"),
        ("pre_stop: {delete_emptydir_data: ask}", "pre_stop.delete_emptydir_data"),
        (
            "{post_start: {enabled: false}, pre_stop: {drain: true}}",
            "pre_stop.drain",
        ),
        (
            "{post_start: {enabled: false}, pre_stop: {take_turn: true}}",
            "pre_stop.take_turn",
        ),
        ("node_name: a b", "node_name"),
        ("park_from: 'server; reboot'", "park_from"),
        ("post_deploy: {selector: 'a b'}", "post_deploy.selector"),
        ("ignore: [ready]", "ignore"),
        ("positive: 'A, B'", "positive"),
        ("negative: [READY]", "negative"),
        ("{positive: [GpuReady], negative: [gpuready]}", "negative"),
        ("pre_stop: {proof: local}", "pre_stop.proof"),
        ("pre_stop: {voters: -1}", "pre_stop.voters"),
        ("pre_stop: {voters: 2.5}", "pre_stop.voters"),
        ("require: {Ready: False}", "require"),
        ("require: [A=maybe]", "require"),
        ("server: 'https://user:MARKED@a.test'", "server"),
        ("kubeconfig: /etc/MARKED", "kubeconfig"),
        ("kubeconfig_path: \"clusters:\\n token: MARKED\"", "kubeconfig_path"),
        (
            "pre_stop: {kubeconfig: 'clusters: MARKED', kubeconfig_path: /a}",
            "pre_stop.kubeconfig",
        ),
    ] {
        render(properties, tempfile::tempdir().unwrap(), false)
            .exits(1)
            .logs(&format!("property '{name}'"))
            .never_says("MARKED");
    }
}

#[test]
#[ignore = "needs Ruby"]
fn the_addon_and_the_ops_file_add_the_same_job_of_this_release() {
    let addon = template("runtime-config.yml");
    assert_eq!(
        addon["releases"],
        json!([{"name": "node-gate", "version": env!("CARGO_PKG_VERSION")}])
    );
    let job = &addon["addons"][0]["jobs"][0];
    assert_eq!([&job["name"], &job["release"]], ["node-gate"; 2]);

    let manifest = k3s_manifest_with(&["add-node-gate.yml"]);
    assert_eq!(manifest["releases"][1]["name"], "node-gate");
    for group in [0, 1] {
        assert_eq!(&manifest["instance_groups"][group]["jobs"][1], job);
    }
    let flags = flags(&job["properties"].to_string(), &["post_start"]);
    assert!(flags.iter().any(|flag| flag == "--expect-uncordon"), "{flags:?}");
    assert!(!flags.iter().any(|flag| flag.starts_with("--accept-loss")), "{flags:?}");
}

#[test]
#[ignore = "needs Ruby"]
fn the_second_ops_file_turns_on_drains_and_turns_and_ends_the_wrappers_sleep() {
    let manifest = k3s_manifest_with(&["add-node-gate.yml", "drain-and-take-turns.yml"]);
    for group in [0, 1] {
        let [wrapper, gate] = [0, 1].map(|job| &manifest["instance_groups"][group]["jobs"][job]["properties"]);
        assert_eq!(wrapper, &json!({"k3s": {"bosh-post-start-delay-seconds": 0}}));
        assert_eq!([&gate["pre_stop"]["drain"], &gate["pre_stop"]["take_turn"]], [true; 2]);
        assert_eq!(gate["post_start"]["expect_uncordon"], true);
        let interpolated = gate.to_string();
        assert!(
            !interpolated.contains("(("),
            "it needs no other variable: {interpolated}"
        );
        render(&interpolated, tempfile::tempdir().unwrap(), false).exits(0);
    }
}

#[test]
#[ignore = "needs Ruby"]
fn a_selector_renders_exactly_if_the_gate_accepts_it() {
    for selector in SELECTORS.split('|') {
        let parsed = gate("can-stop --bypass-file /proc/self")
            .arg(format!("--selector={selector}"))
            .config("/dev/null")
            .run();
        let properties = json!({"pre_stop": {"selector": selector}}).to_string();
        render(&properties, tempfile::tempdir().unwrap(), false).exits(i32::from(parsed.code != Some(0)));
    }
}

#[test]
#[ignore = "needs Ruby"]
fn an_accepted_loss_renders_exactly_if_the_gate_accepts_it() {
    let quantities = "64Gi|500m|1.5G|.5|5.|+2|1e3|1E|1e-3Ki| 2|12345678901|64gi|64GiB|64 Gi|1K|-1|1e|1e999|inf|Gi||1=2";
    for loss in quantities.split('|').map(|quantity| format!("memory={quantity}")) {
        let parsed = gate("hook check-flags post-start --accept-loss").arg(&loss).run();
        let properties = json!({"accept_loss": [loss]}).to_string();
        let code = i32::from(parsed.code != Some(0));
        render(&properties, tempfile::tempdir().unwrap(), false).assert(|run| run.code == Some(code), &loss);
    }
    assert!(flags("accept_loss: [memory=64Gi]", &["post_start"]).contains(&"--accept-loss=memory=64Gi".into()));
}

#[test]
#[ignore = "needs Ruby"]
fn a_check_stays_text() {
    let command = "test \"$(ceph health)\" = 'HEALTH_OK' `x` \\ *; é";
    let properties = json!({"post_start": {"check": command}, "pre_stop": {"check": [command]}}).to_string();
    for hook in ["post_start", "check"] {
        assert!(flags(&properties, &[hook]).contains(&format!("--check={command}")));
    }
    render("post_start: {check: [true]}", tempfile::tempdir().unwrap(), false)
        .exits(1)
        .logs("post_start.check");
}

#[test]
#[ignore = "needs Ruby"]
fn no_switch_renders_with_an_empty_value() {
    let spec = spec();
    let properties = spec["properties"].as_object().unwrap().iter();
    let switches = properties.filter(|(_, details)| details["default"].is_boolean());
    let without_default = ["pre_stop.warn_only", "post_deploy.warn_only"];
    for name in switches.map(|(name, _)| name.as_str()).chain(without_default) {
        let properties = name.rsplit('.').fold(json!(""), |value, key| json!({key: value}));
        render(&properties.to_string(), tempfile::tempdir().unwrap(), false)
            .exits(1)
            .logs(&format!("property '{name}' must be true or false"));
    }
}

#[test]
#[ignore = "needs Ruby"]
fn a_timeout_in_which_no_lease_need_renew_does_not_render() {
    for (instance, properties, refused) in [
        ("server/0", "pre_stop: {timeout: 20s}", Some("pre_stop")),
        ("server/0", "pre_stop: {timeout: 30s}", None),
        ("server/0", "pre_stop: {timeout: 20s, voters: 0}", None),
        ("agent/0", "pre_stop: {timeout: 20s, take_turn: true}", None),
        (
            "agent/0",
            "pre_stop: {timeout: 20s, take_turn: true, proof: lease}",
            Some("pre_stop"),
        ),
        (
            "agent/0",
            "post_start: {timeout: 20s, proof: lease}",
            Some("post_start"),
        ),
        (
            "agent/0",
            "post_deploy: {timeout: 20s, enabled: true}",
            Some("post_deploy"),
        ),
        (
            "agent/0",
            "post_deploy: {timeout: 20s, enabled: true, proof: fresh}",
            None,
        ),
    ] {
        let run = render_beside_k3s(instance, properties, tempfile::tempdir().unwrap().path());
        match refused {
            Some(hook) => run.exits(1).logs(&format!("property '{hook}.timeout' must be 30s")),
            None => run.exits(0),
        };
    }
}

#[test]
#[ignore = "needs Ruby"]
fn the_ops_file_keeps_the_properties_of_a_job_that_is_already_there() {
    let mut manifest = k3s_manifest_with(&["add-node-gate.yml"]);
    let own = json!({"accept_loss": ["dns"], "post_start": {"timeout": "10m"}});
    (0..2).for_each(|group| manifest["instance_groups"][group]["jobs"][1]["properties"] = own.clone());
    let manifest = with_ops_files(manifest, &["add-node-gate.yml"]);
    for group in [0, 1] {
        let properties = json!({"accept_loss": ["dns"], "post_start": {"timeout": "10m", "expect_uncordon": true}});
        assert_eq!(
            manifest["instance_groups"][group]["jobs"].as_array().unwrap()[1..],
            [json!({"name": "node-gate", "release": "node-gate", "properties": properties})]
        );
    }
}

#[test]
#[ignore = "needs Ruby"]
fn the_addon_can_have_the_same_drains_and_turns_as_a_manifest() {
    let config = with_ops_files(template("runtime-config.yml"), &["addon-drain-and-take-turns.yml"]);
    let manifest = k3s_manifest_with(&["add-node-gate.yml", "drain-and-take-turns.yml"]);
    assert_eq!(
        config["addons"][0]["jobs"][0],
        manifest["instance_groups"][0]["jobs"][1]
    );
}

#[test]
#[ignore = "needs Ruby"]
fn advice_is_reworded_only_into_properties_that_exist() {
    let (folder, spec) = (tempfile::tempdir().unwrap(), spec());
    render("{}", &folder, true).exits(0);
    let script = r#"source config/settings.sh; printf %s "$status_wording$post_stop_wording$post_start_wording$post_deploy_wording""#;
    for line in shell(&folder, script).lines() {
        let property = line.split(['=', ':']).nth(1).unwrap();
        assert!(spec["properties"][property].is_object(), "{line}");
    }
}

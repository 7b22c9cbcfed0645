//! What the job renders to. root::bosh_hooks runs it.

use crate::support::bosh::render;
use crate::support::*;

/// The arguments that a hook would pass, as bash reads them.
fn flags(properties: &str, hook: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    render(properties, &folder, true).exits(0);
    let script = format!(r#"config_dir=config; source config/settings.sh; printf '%s\n' "${{{hook}_flags[@]}}""#);
    shell(&folder, &script).lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs Ruby"]
fn every_flag_of_wait_can_be_reached_with_values_as_people_type_them() {
    let properties = "{node_name: 42, context: c, server: 'https://a.test:6443', output: json, quiet: yes, positive: One, ignore: [Two],
        negative: Three, require: {KernelDeadlock: False}, strict: 'true', ignore_taint: [a], block_taint: [b],
        post_start: {timeout: 1h 30m, stable_for: 0, proof: none, warn_only: true, require_schedulable: on, api_ready: true,
                     critical_pods: true, pods: ['a in (b, c),!d'], kubelet_version: 1.30}}";
    let flags = flags(properties, "post_start");
    for want in [
        "--node=42",
        "--timeout=5400.0",
        "--stable-for=0.0",
        "--require=KernelDeadlock=false",
        "--kubelet-version=1.30",
        "--pods=a in (b, c),!d",
    ] {
        assert!(flags.iter().any(|flag| flag == want), "{want} in {flags:?}");
    }
    let help = gate("wait --help").run().stdout;
    let offered = help
        .lines()
        .filter(|line| line.trim().starts_with('-'))
        .filter_map(|line| line.split_whitespace().find(|word| word.starts_with("--")));
    for flag in offered.filter(|flag| !["--help", "--kubeconfig", "--bypass-file"].contains(flag)) {
        assert!(flags.iter().any(|given| given.split('=').next() == Some(flag)), "{flag} has no property");
    }
    flags.iter().fold(gate("wait --bypass-file /"), Gate::arg).config("/dev/null").run().exits(0).says("bypassed");
}

#[test]
#[ignore = "needs Ruby"]
fn values_stay_text_in_the_shell() {
    let nasty = r#"-x $(touch /tmp/no) `id`; "a' \ * é"#;
    let flags = flags(&serde_json::json!({"ignore": [nasty], "context": nasty}).to_string(), "pre_stop");
    assert!(flags.contains(&format!("--ignore={nasty}")) && flags.contains(&format!("--context={nasty}")), "{flags:?}");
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
        ("post_start: {pods: [{a: b}]}", "post_start.pods"),
        ("pre_stop: {selector: 'a in b'}", "pre_stop.selector"),
        ("pre_stop: {max_unavailable: 0}", "pre_stop.max_unavailable"),
        ("post_deploy: {min_ready: 150%}", "post_deploy.min_ready"),
        ("node_name: a b", "node_name"),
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
        ("pre_stop: {kubeconfig: 'clusters: MARKED', kubeconfig_path: /a}", "pre_stop.kubeconfig"),
    ] {
        render(properties, tempfile::tempdir().unwrap(), false)
            .exits(1)
            .logs(&format!("property '{name}'"))
            .never_says("MARKED");
    }
}

#[test]
#[ignore = "needs Ruby"]
fn the_examples_name_this_release_and_version() {
    let addon = "c = YAML.safe_load_file('runtime-config.yml'); puts c['releases'][0]['version'], c['addons'][0]['jobs'][0]['name']";
    assert_eq!(
        shell(repository("templates/bosh"), &format!("ruby -ryaml -e \"{addon}\"")),
        format!("{}\nnode-gate\n", env!("CARGO_PKG_VERSION"))
    );
    let operations =
        "puts YAML.safe_load_file('add-node-gate.yml').map { |operation| operation['value']['name'] }.uniq";
    assert_eq!(shell(repository("templates/bosh"), &format!("ruby -ryaml -e \"{operations}\"")), "node-gate\n");
}

#[test]
#[ignore = "needs Ruby"]
fn a_selector_renders_exactly_if_the_gate_accepts_it() {
    for selector in SELECTORS.split('|') {
        let parsed = gate("can-stop --bypass-file /").arg(format!("--selector={selector}")).config("/dev/null").run();
        let properties = serde_json::json!({"pre_stop": {"selector": selector}}).to_string();
        render(&properties, tempfile::tempdir().unwrap(), false).exits(i32::from(parsed.code != Some(0)));
    }
}

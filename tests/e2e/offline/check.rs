use crate::support::node::with_conditions;
use crate::support::*;
use serde_json::{Value, json};

const YAML: &str = "apiVersion: v1\nkind: Node\nmetadata:\n  name: NAME\nstatus:\n  conditions:\n  - type: Ready\n    status: \"True\"\n    message: café\n";

fn check(flags: &str, node: &Value) -> Run {
    gate("check").args(flags).input(node.to_string()).run()
}

fn ready_and(kind: &str, status: &str) -> Value {
    with_conditions("n", &[("Ready", "True"), (kind, status)])
}

#[test]
fn every_sample_gets_the_verdict_in_its_index() {
    for (file, passes) in fixtures() {
        gate("check").arg(file).run().exits(i32::from(!passes));
    }
    fixtures()
        .into_iter()
        .fold(gate("check"), |gate, (file, _)| gate.arg(file))
        .run()
        .exits(1)
        .says("6 of 12 Nodes would stop a rollout");
}

#[test]
fn flags_beat_the_table() {
    for (kind, status, flags, code) in [
        ("Custom", "True", "", 1),
        ("Custom", "True", "--positive cust*", 0),
        ("Custom", "False", "--positive Custom", 1),
        ("Custom", "Unknown", "--ignore other --ignore CUSTOM", 0),
        ("Custom", "False", "--require Other", 1),
        ("Custom", "False", "--require custom", 0),
        ("Custom", "True", "--require Custom=true", 0),
        ("Custom", "True", "--require Custom --positive Custom", 0),
        ("Custom", "True", "--require Custom --ignore *", 1),
        ("etcdisvoter", "True", "--require EtcdIsVoter", 0),
        ("EtcdIsVoter", "True", "--strict", 1),
        ("EtcdIsVoter", "False", "--ignore EtcdIsVoter", 0),
        ("EtcdIsVoter", "False", "--require EtcdIsVoter=False", 0),
        ("SysctlChanged", "True", "--strict", 1),
        ("SysctlChanged", "False", "--positive SysctlChanged", 1),
        ("OutOfDisk", "Unknown", "--strict", 1),
        ("falco.org/FalcoNotReady", "True", "", 1),
    ] {
        check(flags, &ready_and(kind, status)).exits(code);
    }
    check("--ignore *", &with_conditions("n", &[("Ready", "False")])).exits(1);
}

#[test]
fn start_up_taints_block_and_role_taints_do_not() {
    for (key, flags, code) in [
        ("ebs.csi.aws.com/agent-not-ready", "", 1),
        ("readiness.k8s.io/a/b", "--strict", 1),
        ("node.cilium.io/agent-not-ready", "--ignore-taint *cilium*", 0),
        ("node-role.kubernetes.io/control-plane", "", 0),
        ("example.com/warming", "--block-taint example*", 1),
        ("example.com/warming", "--block-taint * --ignore-taint example*", 0),
        ("example.com/warming", "--block-taint example.com/warming --ignore-taint *", 1),
    ] {
        let mut node = healthy("n");
        node["spec"]["taints"] = json!([{"key": key, "effect": "NoSchedule"}]);
        check(flags, &node).exits(code);
    }
}

#[test]
fn the_report_lists_every_cause_and_its_next_step() {
    let node = json!({"kind": "Node", "metadata": {"name": "n"}, "spec": {"unschedulable": true}, "status": {
        "nodeInfo": {"containerRuntimeVersion": "containerd://Unknown"},
        "conditions": [{"type": "Ready", "status": "True"}, {"type": "Swap", "status": "True"}, {"type": "DiskPressure", "status": "True", "reason": "Full"},
            {"type": "Kernel;Deadlock", "status": "True", "reason": "DockerHung", "message": "task\nblocked"}]}});
    let want = r"FAIL    DiskPressure: True, want False (Full)
FAIL    Kernel;Deadlock: True, want False (DockerHung: task\nblocked)
        next: if True is healthy here, add --positive 'Kernel;Deadlock'; if it does not matter, --ignore 'Kernel;Deadlock'
FAIL    container runtime: its version reads containerd://Unknown: the kubelet cannot reach it
        next: check that the runtime is running, and read its log
FAIL    cordon: cordoned, so it takes no new pods
        next: kubectl uncordon n
note    Swap: True, only a notice
n would stop a rollout: DiskPressure=True; Kernel;Deadlock=True; the container runtime does not answer; cordoned
";
    assert_eq!(check("--require-schedulable", &node).exits(1).stdout, want);
}

#[test]
fn json_has_the_promised_fields() {
    let node = json!({"kind": "Node", "metadata": {"name": "n"}, "status": {"conditions": [{"type": "Ready", "status": "True"}, {"type": "PIDPressure", "status": "True"}]}});
    let mut report = check("-o json", &node).exits(1).json();
    assert!(report["elapsed_seconds"].take().is_f64());
    let want = json!({"verdict": "fail", "command": "check", "node": "n", "elapsed_seconds": null, "summary": "n would stop a rollout: PIDPressure=True", "findings": [
        {"check": "condition", "node": "n", "subject": "Ready", "state": "pass", "detail": "True"},
        {"check": "condition", "node": "n", "subject": "PIDPressure", "state": "fail", "detail": "True, want False"}]});
    assert_eq!(report, want);
}

#[test]
fn every_shape_and_encoding_gives_the_same_nodes() {
    let (good, bad) = (healthy("a"), with_conditions("b", &[("Ready", "False")]));
    let kindless = |node: &Value| json!({"metadata": node["metadata"], "status": node["status"]});
    let (good_yaml, bad_yaml) = (YAML.replace("NAME", "a"), YAML.replace("NAME", "b").replace("\"True\"", "False"));
    let as_item = |yaml: &str| format!("- {}\n", yaml.trim().replace('\n', "\n  "));
    for text in [
        format!("{:#}", json!({"items": [good, bad], "kind": "List"})),
        json!({"kind": "NodeList", "items": [kindless(&good), kindless(&bad)]}).to_string(),
        format!("{good}\n{bad}\n"),
        format!("{good}\n---\n{bad}\n"),
        format!("# saved\n---\n{good_yaml}---\n---\n{bad_yaml}...\n"),
        format!("kind: List\nitems:\n{}{}", as_item(&good_yaml), as_item(&bad_yaml)),
    ] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for bytes in [
            utf16(&windows, u16::to_le_bytes),
            utf16(&windows, u16::to_be_bytes),
            utf16(&text, u16::to_le_bytes),
            windows.into(),
            text.into(),
        ] {
            gate("check -").input(bytes).run().exits(1).says("1 of 2 Nodes would stop a rollout: b: Ready=False");
        }
    }
}

#[test]
fn input_that_is_not_nodes_is_exit_2_with_the_cause() {
    let node = healthy("a").to_string();
    for (input, cause) in [
        (" \n".into(), "empty"),
        ("# nothing\n".into(), "no Nodes"),
        (r#"{"kind": "List", "items": []}"#.into(), "no Nodes"),
        ("{}".into(), "no kind"),
        (r#"{"kind": "Node"}"#.into(), "no metadata.name"),
        (format!(r#"{{"kind": "List", "items": [{node}, {{"kind": "Pod"}}]}}"#), "a Pod"),
        (r#"{"kind": "Status", "status": "Failure"}"#.into(), "a Status"),
        (format!("[{node}]"), "bare array"),
        (format!("{node}{}", &node[..40]), "cut short"),
        (format!("{node} MARKED"), "not valid JSON"),
        (format!("{YAML}{YAML}"), "repeated"),
        ("kind: Node\nstatus: MARKED\n".into(), "line 2"),
        ("token: MARKED\n\t- [".into(), "not valid YAML at line"),
        ("NAME   STATUS\na      Ready\n".into(), "-o json"),
        (format!(r#"{{"kind": "Node", "x": {}"#, "[".repeat(100_000)), "limit of 64 levels"),
        (format!("kind: Node\nx:\n{}a", "- ".repeat(100_000)), "limit of 64 levels"),
        (format!("kind: Node\nx: {}", "[".repeat(100_000)), "limit of 64 levels"),
        (
            (1..30).fold("a0: &a0 [x]\n".to_owned(), |text, n| {
                text + &format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)
            }),
            "aliases",
        ),
    ] {
        let input: String = input;
        gate("check")
            .input(input)
            .run()
            .exits(2)
            .logs(cause)
            .never_says("MARKED")
            .assert(|run| run.stdout.is_empty(), "no verdict");
    }
    gate("check").input([0x1f, 0x8b, 8]).run().exits(2).logs("not UTF-8");
    gate("check - /no/such/file").input(node).run().exits(2).logs("/no/such/file");
}

#[test]
fn a_file_past_the_size_limit_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 40).unwrap();
    gate("check").arg(file.path()).run().exits(2).logs("limit of 512 MiB");
}

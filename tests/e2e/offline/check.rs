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
        .says("13 of 24 Nodes would stop a rollout");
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
        ("a.test/GPUHealthy", "True", "", 0),
        ("a.test/GPUHealthy", "False", "", 1),
        ("CNINotReady", "False", "", 0),
        ("CNIReady", "True", "--strict", 1),
        ("CNIReady", "False", "--negative *ready", 0),
        ("CNIReady", "True", "--negative *ready --positive CNIReady", 0),
        ("CNIReady", "True", "--negative CNIReady --positive *ready", 1),
        ("EtcdIsVoter", "False", "--negative EtcdIsVoter", 0),
        ("DrainInProgress", "True", "", 0),
        ("MaintenancePlanned", "True", "", 0),
        ("MaintenancePlanned", "True", "--negative Maintenance*", 1),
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
        ("startup-taint.cluster-autoscaler.kubernetes.io/a", "", 1),
        ("drbd.linbit.com/force-io-error", "", 1),
        ("example.com/StorageNotReady", "", 1),
        ("example.com/not_initialised", "--ignore-taint example*", 0),
        ("example.com/warming", "--block-taint example*", 1),
        ("example.com/warming", "--block-taint * --ignore-taint example*", 0),
        (
            "example.com/warming",
            "--block-taint example.com/warming --ignore-taint *",
            1,
        ),
    ] {
        let mut node = healthy("n");
        node["spec"]["taints"] = json!([{"key": key, "effect": "NoSchedule"}]);
        check(flags, &node).exits(code);
    }
}

#[test]
fn what_does_not_block_but_may_matter_is_a_note() {
    let mut node = ready_and("GpuReady", "True");
    node["spec"] = json!({"unschedulable": true, "taints": [{"key": "dedicated", "effect": "NoExecute"},
        {"key": "a.test/not-ready", "effect": "PreferNoSchedule"}, {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"},
        {"key": "node-role.kubernetes.io/master", "effect": "NoSchedule"}]});
    node["status"]["capacity"] =
        json!({"a.test/gpu": 2, "a.test/nic": "1k", "a.test/none": "0", "hugepages-2Mi": "2Mi"});
    node["status"]["allocatable"] = json!({"a.test/nic": "1k", "hugepages-2Mi": "0"});
    let run = check("", &node)
        .exits(0)
        .says("healthy, going by its name")
        .never_says("uncordon");
    let notes: Vec<&str> = run
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("note    ")?.split(':').next())
        .collect();
    assert_eq!(notes, ["GpuReady", "a.test/gpu", "dedicated", "cordon"]);
}

#[test]
fn positive_is_never_offered_for_an_alarm() {
    for kind in [
        "KubeletUnhealthy",
        "KernelDeadlock",
        "DiskPressure",
        "GpuXidError",
        "GracefulNodeShutdownInProgress",
    ] {
        check("", &ready_and(kind, "True"))
            .exits(1)
            .says("repair")
            .says(&format!("--ignore {kind}"))
            .never_says("--positive");
    }
    check("", &ready_and("ConfigSynced", "True"))
        .exits(1)
        .says("--positive ConfigSynced");
    check("", &ready_and("CniReady", "False"))
        .exits(1)
        .says("going by its name")
        .says("--negative CniReady");
}

#[test]
fn the_report_lists_every_cause_and_its_next_step() {
    let node = json!({"kind": "Node", "metadata": {"name": "n"}, "spec": {"unschedulable": true}, "status": {
        "nodeInfo": {"containerRuntimeVersion": "containerd://Unknown"},
        "conditions": [{"type": "Ready", "status": "True"}, {"type": "Swap", "status": "True"}, {"type": "DiskPressure", "status": "True", "reason": "Full"},
            {"type": "Kernel;Deadlock", "status": "True", "reason": "DockerHung", "message": "task\nblocked"}]}});
    let want = r"FAIL    DiskPressure: True, want False (Full)
        next: repair what it reports; if it does not matter, add --ignore DiskPressure
FAIL    Kernel;Deadlock: True, want False (DockerHung: task\nblocked)
        next: repair what it reports; if it does not matter, add --ignore 'Kernel;Deadlock'
FAIL    container runtime: its version reads containerd://Unknown: the kubelet cannot reach it
        next: check that the runtime is running, and read its log
FAIL    cordon: cordoned, so it takes no new pods
        next: find out who cordoned it; if that is over: kubectl uncordon n
note    Swap: True, only a notice
n would stop a rollout: DiskPressure=True (Full); Kernel;Deadlock=True (DockerHung); the container runtime does not answer; cordoned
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
        {"check": "condition", "node": "n", "subject": "PIDPressure", "state": "fail", "detail": "True, want False",
            "next_step": "repair what it reports; if it does not matter, add --ignore PIDPressure"}]});
    assert_eq!(report, want);
}

#[test]
fn every_shape_and_encoding_gives_the_same_nodes() {
    let (good, bad) = (healthy("a"), with_conditions("b", &[("Ready", "False")]));
    let kindless = |node: &Value| json!({"metadata": node["metadata"], "status": node["status"]});
    let (good_yaml, bad_yaml) = (
        YAML.replace("NAME", "a"),
        YAML.replace("NAME", "b").replace("\"True\"", "False"),
    );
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
            windows.into(),
            text.into(),
        ] {
            gate("check -")
                .input(bytes)
                .run()
                .exits(1)
                .says("1 of 2 Nodes would stop a rollout: b: Ready=False");
        }
    }
}

#[test]
fn utf16_with_no_byte_order_mark_is_refused_with_its_cause() {
    for text in [healthy("a").to_string(), YAML.to_owned()] {
        for unit in [u16::to_le_bytes, u16::to_be_bytes] {
            let cause = "nor UTF-16 with a byte-order mark; save it as UTF-8";
            gate("check").input(utf16(&text, unit)).run().exits(2).logs(cause);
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
        (
            format!(r#"{{"kind": "List", "items": [{node}, {{"kind": "Pod"}}]}}"#),
            r#"kind "Pod""#,
        ),
        (r#"{"kind": "Status", "status": "Failure"}"#.into(), r#"kind "Status""#),
        ("kind: Secret\nstatus: MARKED\n".into(), r#"kind "Secret""#),
        (r#"{"kind": "Node "}"#.into(), r#"kind "Node ""#),
        (format!("```yaml\n{YAML}```\n"), "line 1 has a Markdown fence"),
        (format!("// saved\n{:#}", healthy("a")), "line 1 has a comment"),
        (YAML.replace(": ", ":\u{a0}"), "line 1 has a no-break space"),
        (YAML.replace("  ", "\t"), "line 4 has a tab"),
        (format!("[{node}]"), "bare array"),
        (format!("{node}{}", &node[..40]), "cut short"),
        (format!("{node} MARKED"), "not valid JSON"),
        (format!("{YAML}{YAML}"), "repeated"),
        ("kind: Node\nstatus: MARKED\n".into(), "line 2"),
        ("token: MARKED\n\t- [".into(), "not valid YAML at line"),
        ("NAME   STATUS\na      Ready\n".into(), "-o json"),
        (
            format!(r#"{{"kind": "Node", "x": {}"#, "[".repeat(100_000)),
            "cut short",
        ),
        (
            format!("kind: Node\nx:\n{}a", "- ".repeat(100_000)),
            "limit of 64 levels",
        ),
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
    gate("check - /no/such/file")
        .input(node)
        .run()
        .exits(2)
        .logs("/no/such/file");
}

#[test]
fn a_file_past_the_size_limit_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 40).unwrap();
    gate("check").arg(file.path()).run().exits(2).logs("limit of 512 MiB");
}

#[test]
fn yaml_past_its_size_limit_is_refused_unparsed_and_json_of_that_size_is_read() {
    const LIMIT: &str = "limit of 128 MiB or 4000000 lines of YAML; save it with -o json";
    let folder = tempfile::tempdir().unwrap();
    let padding = " ".repeat(129 << 20);
    let yaml = write(folder.path().join("nodes.yaml"), format!("{YAML}{padding}"));
    gate("check").arg(&yaml).run().exits(2).logs(LIMIT);
    let long = format!("kind: List\nitems:\n{}", "- kind: Node\n".repeat(4_000_000));
    gate("check").input(long).run().exits(2).logs(LIMIT);
    let endless = Gate::new("bash").arg("-c").arg(r#"yes -- '- kind: Node' | "$0" check"#);
    endless.arg(binary()).run().exits(2).logs(LIMIT);
    let json = write(folder.path().join("nodes.json"), format!("{}{padding}", healthy("a")));
    gate("check").arg(json).run().exits(0);
}

fn saved(file: &str) -> Run {
    gate("check").arg(repository("tests/fixtures/inputs").join(file)).run()
}

#[test]
fn files_that_are_partial_or_unusual_are_told_apart() {
    saved("first-page.json").exits(2).logs("one page of a longer list");
    saved("watch-recovered.json")
        .exits(0)
        .says("3 versions of this Node, and the last is judged");
    saved("100-aliases.yaml").exits(0).says("Nodes would pass");
    saved("describe.txt").exits(2).logs("-o json");
    saved("cut-list.yaml").exits(2).logs("may be cut short");
    saved("cut-node.yaml")
        .exits(0)
        .says("no nodeInfo, so the file may be cut short");
}

#[test]
fn a_paged_list_needs_all_its_pages_in_any_order() {
    let page = |remaining: usize| {
        let more = json!({"resourceVersion": "7", "continue": "next", "remainingItemCount": remaining});
        let metadata = if remaining == 0 {
            json!({"resourceVersion": "7"})
        } else {
            more
        };
        json!({"kind": "NodeList", "metadata": metadata, "items": [healthy(&format!("n{remaining}"))]}).to_string()
    };
    for (pages, code) in [(&[2, 1, 0][..], 0), (&[0, 2, 1], 0), (&[2, 0], 2), (&[2, 1], 2)] {
        let folder = tempfile::tempdir().unwrap();
        let files = pages
            .iter()
            .map(|remaining| write(folder.path().join(remaining.to_string()), page(*remaining)));
        files.fold(gate("check"), Gate::arg).run().exits(code);
        gate("check")
            .input(pages.iter().copied().map(page).collect::<String>())
            .run()
            .exits(code);
    }
}

#[test]
fn a_node_that_failed_in_its_last_version_or_in_another_file_fails() {
    let (good, bad) = (
        healthy("n").to_string(),
        with_conditions("n", &[("Ready", "False")]).to_string(),
    );
    gate("check").input(format!("{good}{bad}")).run().exits(1);
    let folder = tempfile::tempdir().unwrap();
    gate("check")
        .arg(write(folder.path().join("before"), bad))
        .arg("-")
        .input(good)
        .run()
        .exits(1);
}

#[test]
fn the_yaml_parsers_own_budgets_do_not_undercut_the_stated_limits() {
    let item = |index| format!("- {{<<: *node, metadata: &m{index} {{name: n{index}}}}}\n");
    let nodes: String = (0..11_000).map(item).collect();
    let input = format!("x: &node {{kind: Node}}\nkind: List\nitems:\n{nodes}");
    gate("check").input(input).run().exits(1).says("11000 of 11000 Nodes");
}

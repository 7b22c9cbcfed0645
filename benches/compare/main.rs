//! node-gate beside kubectl, against the same real API server. scripts/bench runs this inside the test sandbox.

mod crowd;
mod drain;
mod measure;
mod rollout;
#[allow(
    dead_code,
    unused_imports,
    reason = "the rig is the tests', and only part of it is used here"
)]
#[path = "../../tests/e2e/support/mod.rs"]
mod support;
mod update;
mod workloads;

use measure::{at_most, command, compare, in_turn, median, show};
use serde_json::{Value, json};
use std::time::Instant;
use support::process::Owned;
use support::*;

fn main() {
    if std::env::var_os("NODE_GATE_SANDBOX").is_none() {
        return println!("the benchmark runs through scripts/bench");
    }
    let program = binary().display().to_string();
    for part in std::env::args().skip(1).filter(|argument| argument != "--bench") {
        match &*part {
            "node" => one_node(&program),
            "fleet" => fleet(&program),
            "host" => busy_host(&program),
            "update" => update::run(&program),
            "drain" => drain::run(&program),
            "workloads" | "namespace" => workloads::run(&program, &part),
            "crowd" => crowd::run(&program),
            "hooks" => hooks(&program),
            "rollout" | "singles" | "ordinary" => rollout::run(&part),
            "soak" => soak(),
            _ => panic!("no part is called {part}"),
        }
    }
}

fn one_node(program: &str) {
    let machine = Machine::running();
    sleep(5.0);
    let kubectl = "kubectl wait --for=condition=Ready node/agents-0 --kubeconfig /etc/kubernetes/kubelet.conf";
    let [ours, theirs] = in_turn(51, [&format!("{program} wait --stable-for 0s"), kubectl]);
    compare("healthy node: wall time", "ms", ours.wall_ms, theirs.wall_ms, 18.0);
    compare("healthy node: CPU time", "ms", ours.cpu_ms, theirs.cpu_ms, 15.0);
    compare("healthy node: peak memory", "MB", ours.peak_mb, theirs.peak_mb, 12.0);
    let size = |path: &str| std::fs::metadata(path).unwrap().len() as f64 / 1e6;
    compare(
        "binary",
        "MB",
        size(program),
        size(shell("/", "command -v kubectl").trim()),
        12.0,
    );
    at_most("binary", "MB", size(program), 5.0);

    let cluster = &machine.cluster;
    cluster.create(healthy("turning"));
    let config = cluster.kubelet_config("turning").display().to_string();
    let reaction = |line: String, round: u32| {
        cluster.set_ready("turning", "False");
        let mut child = command(&format!("{line} --kubeconfig {config}")).spawn().unwrap();
        // The change falls at a different point of the poll each time.
        sleep(0.5 + f64::from(round) * 0.1);
        let began = Instant::now();
        cluster.set_ready("turning", "True");
        assert!(child.wait().unwrap().success());
        began.elapsed().as_secs_f64() * 1000.0
    };
    let (ours, theirs) = (0..21)
        .map(|round| {
            let ours = reaction(format!("{program} wait -q --proof none --stable-for 0s"), round);
            (
                ours,
                reaction("kubectl wait --for=condition=Ready node/turning".into(), round),
            )
        })
        .unzip();
    compare("from turning healthy to exit", "ms", median(ours), median(theirs), 1.0);
}

fn fleet_node(index: usize) -> Value {
    let name = format!("node-{index:04}");
    let alarms = ["MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"].map(|kind| (kind, "False"));
    let mut node = node::with_conditions(&name, &[&alarms[..], &[("Ready", "True")]].concat());
    node["metadata"]["labels"] = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "topology.kubernetes.io/zone": "a"});
    let image = |number: usize| {
        let repository = format!("registry.example.com/team/service-{number}");
        json!({"names": [format!("{repository}@sha256:{:064x}", number * 7919), format!("{repository}:v1.2.3")], "sizeBytes": 123_456_789})
    };
    node["status"]["images"] = (0..30).map(image).collect();
    node
}

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

/// As a kubelet writes it, but lasting a day, since nothing renews it.
fn fleet_lease(index: usize) -> Value {
    let name = format!("node-{index:04}");
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": name, "uid": format!("{index:036}")});
    json!({"metadata": {"name": name, "ownerReferences": [owner]},
        "spec": {"holderIdentity": name, "leaseDurationSeconds": 86_400, "renewTime": now()}})
}

fn fleet(program: &str) {
    let cluster = Cluster::start();
    let config = format!("--kubeconfig {}", cluster.admin_config().display());
    let ours = |arguments: &str| format!("{program} {arguments} {config}");
    let dump = cluster.dir.join("nodes.json");
    for (from, count) in [(0, 500), (500, 5000)] {
        for index in from..count {
            cluster.create(fleet_node(index));
            cluster.call("POST", LEASES, &fleet_lease(index));
        }
        write(&dump, cluster.kubectl("get nodes -o json"));
        let [whole, theirs, can_stop, status, check] = in_turn(
            5,
            [
                &ours("cluster --proof none --stable-for 0s"),
                &format!("kubectl get nodes -o json {config}"),
                &ours("can-stop --node node-0000"),
                &ours("status"),
                &format!("{program} check {}", dump.display()),
            ],
        );
        show(&format!("cluster, {count} Nodes"), whole);
        show(&format!("can-stop, {count} Nodes"), can_stop);
        show(&format!("status, {count} Nodes"), status);
        show(
            &format!(
                "check, {count} Nodes ({} MB)",
                dump.metadata().unwrap().len() / 1_000_000
            ),
            check,
        );
        show(&format!("kubectl get nodes, {count} Nodes"), theirs);
        if count == 5000 {
            meets_targets("cluster, 5000 Nodes", whole, theirs, 10.0);
            meets_targets("status, 5000 Nodes", status, theirs, 10.0);
            meets_targets("can-stop, 5000 Nodes and their Leases", can_stop, theirs, 8.0);
        }
    }
    // With a turn or a cordon, `cluster` would count each as an unfinished update.
    let mut record: Value = serde_json::from_str(&read(repository("tests/fixtures/records/version-1.json"))).unwrap();
    (record["turn"], record["cordonIsOurs"]) = (Value::Null, false.into());
    let record = record.to_string();
    // These Nodes have no GPUs, so a pass that had some would make each of them a relapse.
    let pass = json!({"version": 1, "time": now(), "daemonSets": [], "resources": {}, "devices": {}}).to_string();
    let recorded = json!({"metadata": {"annotations": {"node-gate/record": record, "node-gate/passed": pass}}});
    (0..5000).for_each(|index| cluster.patch(&format!("node-{index:04}"), recorded.clone()));
    let [whole, status, theirs] = in_turn(
        3,
        [
            &ours("cluster --proof none --stable-for 0s --timeout 30s"),
            &ours("status --warn-only"),
            &format!("kubectl get nodes -o json {config}"),
        ],
    );
    meets_targets("status, 5000 Nodes with a row each", status, theirs, 10.0);
    meets_targets("cluster, 5000 Nodes with records", whole, theirs, 10.0);
}

/// What BOSH's hooks and the Ansible role add to one node's `pre-stop` and `post-start`.
fn hooks(program: &str) {
    let machine = Machine::running();
    sleep(5.0);
    let time = |what: &str, update: &dyn Fn() -> f64| {
        println!("{what:<40} {:>7.2} s", median((0..3).map(|_| update()).collect()))
    };
    let both = |steps: [Gate; 2]| steps.map(|step| step.run().exits(0).seconds).iter().sum::<f64>();
    time("the program alone", &|| {
        both([gate("pre-stop"), gate("post-start --stable-for 0s")])
    });
    bosh::install(json!({"post_start": {"stable_for": 0}}));
    time("BOSH's hooks", &|| {
        both([bosh::pre_stop(bosh::Stop::Update), bosh::hook("post-start")])
    });
    let step = |name: &str| json!({"include_role": {"name": "node_gate", "tasks_from": name}});
    let variables = json!({"node_gate_binary": program, "node_gate_args": ["--stable-for=0s"]});
    for (what, tasks) in [
        ("Ansible, an empty play", json!([])),
        ("Ansible, both steps", json!([step("pre_stop"), step("post_start")])),
    ] {
        let folder = &machine.cluster.dir;
        let play = write(
            folder.join("play.yml"),
            json!([{"hosts": "all", "gather_facts": false, "tasks": tasks}]).to_string(),
        );
        let roles = repository("templates/ansible/roles");
        time(what, &|| {
            ansible::playbook(folder, &play, "host", &variables)
                .env("ANSIBLE_ROLES_PATH", &roles)
                .run()
                .exits(0)
                .seconds
        });
    }
}

fn meets_targets(what: &str, ours: measure::Cost, kubectls: measure::Cost, ratio: f64) {
    compare(
        &format!("{what}: wall time"),
        "ms",
        ours.wall_ms,
        kubectls.wall_ms,
        ratio,
    );
    at_most(&format!("{what}: peak memory"), "MB", ours.peak_mb, 15.0);
}

fn busy_host(program: &str) {
    let mut machine = Machine::running();
    // A kubelet under a name that the gate does not know makes it search every process's files.
    shell("/", r#"ln -sf "$(command -v kubelet)" /run/unheard-of"#);
    let mut idlers = Vec::new();
    for count in [200, 2000] {
        let idle = || {
            Owned(
                command("bash -c")
                    .arg("for _ in {1..47}; do exec {fd}</dev/null; done; exec sleep 600")
                    .spawn()
                    .unwrap(),
            )
        };
        idlers.resize_with(count, idle);
        for (name, kubelet) in [("named kubelet", "kubelet"), ("any other name", "/run/unheard-of")] {
            machine.kubelet = None;
            sleep(1.0);
            machine.restart_kubelet_as(kubelet);
            machine.await_kubelet();
            sleep(3.0);
            let [cost] = in_turn(9, [&format!("{program} wait --stable-for 0s")]);
            show(&format!("{count} processes, {} files, {name}", count * 50), cost);
        }
    }
}

fn soak() {
    let (cluster, audit) = Cluster::start_audited();
    cluster.create(node::with_conditions("n", &[("Ready", "False")]));
    let running = cluster.wait("n", "--timeout 10m").start().until("Ready=False");
    let (began, process) = (Instant::now(), format!("/proc/{}", running.child.0.id()));
    for minute in 1..=9 {
        cluster.order("stop-api");
        sleep(5.0);
        cluster.order("start-api");
        sleep((f64::from(minute) * 65.0 - began.elapsed().as_secs_f64()).max(0.0));
        let status = read(format!("{process}/status"));
        let resident = status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:"))
            .unwrap()
            .trim();
        println!(
            "after restart {minute}: resident {resident}, {} file descriptors",
            std::fs::read_dir(format!("{process}/fd")).unwrap().count()
        );
    }
    let run = running.finish().exits(1);
    println!("{} requests in {:.2} s", audit.requests().len(), run.seconds);
    at_most(
        "a waiting wait: requests in one second",
        "",
        measure::busiest_second(&audit.requests()),
        3.0,
    );
}

//! The collection's playbooks, and a user's own, on stand-in Nodes. These run on the oldest ansible-core too.

use crate::support::ansible::{bypassed, failure, paste_park_command, playbook, shipped_playbook};
use crate::support::node::labelled;
use crate::support::stand_in::{StandIn, grant_nodes_role};
use crate::support::*;
use serde_json::{Value, json};
use std::path::Path;

/// No host has its Node's name.
const INVENTORY: &str = "[control_plane]\nhost-control\n[workers]\nhost-w[1:3]";

/// Returns the variables too. Each host has its kubelet's credential, from which the gate learns the Node's name.
fn nodes(cluster: &Cluster) -> ([StandIn<'_>; 4], Value) {
    grant_nodes_role(cluster);
    let nodes = ["control", "w1", "w2", "w3"].map(|name| StandIn::new(cluster, name));
    nodes[0].patch(labelled(json!({}), "node-role.kubernetes.io/control-plane", ""));
    for node in &nodes {
        cluster.kubelet_config(&node.name);
    }
    std::fs::create_dir(cluster.dir.join("bin")).unwrap();
    let variables = json!({
        "node_gate_binary": binary(), "node_gate_install_path": cluster.dir.join("bin/{{ inventory_hostname }}"),
        "node_gate_kubeconfig": cluster.dir.join("{{ inventory_hostname[5:] }}.kubeconfig"), "node_gate_timeout": 6,
        "node_gate_can_stop_args": ["--proof=none"], "node_gate_args": ["--proof", "none", "--stable-for", 0],
        "node_gate_cluster_args": ["--proof=none", "--stable-for=0"]});
    (nodes, variables)
}

/// The inventory, in which this host's SSH client fails as one does that finds no machine.
fn with_unreachable(host: &str, folder: &Path) -> String {
    let ssh = write_script(folder.join("ssh"), "echo 'No route to host' >&2; exit 255");
    let variables = format!("ansible_connection=ssh ansible_ssh_executable={}", ssh.display());
    format!("{INVENTORY}\n[unreachable]\n{host} {variables}")
}

/// Runs the play with an update that leaves a mark and then does `more`. Returns the Nodes that it reached too.
fn roll(folder: &Path, inventory: &str, variables: &Value, flags: &str, more: &[Value]) -> (Run, String) {
    let marks = write(folder.join("updated"), "");
    let mark = format!(
        "printf '%s ' {{{{ inventory_hostname[5:] }}}} >>\"{}\"",
        marks.display()
    );
    let tasks = [&[json!({"shell": mark})], more].concat();
    let mut variables = variables.clone();
    write(folder.join("update.yml"), json!(tasks).to_string());
    variables["update_tasks"] = json!("update.yml");
    let play = shipped_playbook("rolling_update", folder, inventory, &variables);
    (play.args(flags).run(), read(marks).trim().to_owned())
}

/// Runs a play that uses the role without the collection, on one host.
fn own_play(folder: &Path, play: &Value, variables: &Value) -> Run {
    playbook(
        folder,
        &write(folder.join("play.yml"), play.to_string()),
        "host",
        variables,
    )
    .env("ANSIBLE_ROLES_PATH", repository("templates/ansible/roles"))
    .run()
}

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn it_stops_at_the_bad_host_and_goes_on_after_the_park_command_that_the_refusal_gives() {
    let cluster = Cluster::empty();
    let (nodes, variables) = nodes(&cluster);
    let marks = || nodes.each_ref().map(StandIn::marks);
    // The command has to quote this.
    let folder = &cluster.dir.join("my cluster");
    std::fs::create_dir(folder).unwrap();

    let not_ready = json!({"status": {"conditions": [condition("Ready", "False")]}});
    let kubectl = format!(
        "kubectl --kubeconfig {0}/admin.kubeconfig --cache-dir {0}/kubectl-cache",
        cluster.dir.display()
    );
    let break_w1 = json!({"command": format!("{kubectl} patch node w1 --subresource status --type merge -p '{not_ready}'"),
        "when": "inventory_hostname == 'host-w1'"});
    let (run, updated) = roll(folder, INVENTORY, &variables, "", &[break_w1]);
    let (_, message) = failure(&run.exits(2));
    assert!(
        message.starts_with("w1 is not healthy after") && message.contains("Ready=False"),
        "{message}"
    );
    assert_eq!(updated, "control w1");
    assert_eq!(marks(), ["", "record halt cordon", "", ""]);

    let status = json!([{"hosts": "control_plane", "gather_facts": false,
        "tasks": [{"include_role": {"name": "node_gate.rollout.node_gate", "tasks_from": "status"}}]}]);
    let status = write(folder.join("status.yml"), status.to_string());
    let (_, message) = failure(&playbook(folder, &status, INVENTORY, &json!({})).run().exits(2));
    assert!(
        message.contains("\nw1: halted: ") && message.contains("park_node=w1"),
        "{message}"
    );

    // It reads healthy now, but still has the only turn.
    nodes[1].set_ready("True");
    let (run, updated) = roll(folder, INVENTORY, &variables, "", &[]);
    let (task, message) = failure(&run.exits(2));
    assert!(task.ends_with("pre-stop") && updated.is_empty(), "{task}: {updated}");

    paste_park_command(folder, &message).run().exits(0);
    let (run, updated) = roll(folder, INVENTORY, &variables, "", &[]);
    run.exits(0).says("Run node-gate cluster");
    assert_eq!(updated, "control w1 w2 w3");
    assert_eq!(marks(), [""; 4]);
}

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn a_dead_machine_is_parked_from_the_control_plane() {
    let cluster = Cluster::empty();
    let (nodes, mut variables) = nodes(&cluster);
    let folder = &cluster.dir;
    cluster.set_ready_long_ago("w3", "Unknown");
    let inventory = with_unreachable("host-w3", folder);
    let only_w1 = |variables: &Value| roll(folder, &inventory, variables, "--limit host-w1", &[]);

    let (_, refusal) = failure(&only_w1(&variables).0.exits(2));
    variables["park_kubeconfig"] = json!(folder.join("missing"));
    let park = shipped_playbook("park", folder, &inventory, &variables);
    park.args("-e park_node=w3")
        .run()
        .exits(2)
        .says("add -e park_kubeconfig=PATH");
    assert_eq!(nodes[3].marks(), "");

    variables["park_kubeconfig"] = json!(cluster.role_config("update"));
    let park = shipped_playbook("park", folder, &inventory, &variables);
    let (_, message) = failure(&park.args("-e park_node=w9").run().exits(2));
    assert!(message.contains("no Node has this name"), "{message}");
    paste_park_command(folder, &refusal).run().exits(0);

    // The last check counts the parked node, also under --limit.
    let (run, updated) = only_w1(&variables);
    let (task, message) = failure(&run.exits(2));
    assert!(task.ends_with("cluster") && message.contains("w3"), "{task}: {message}");
    assert_eq!(updated, "w1");
    variables["node_gate_cluster_args"] = json!(["--proof=none", "--stable-for=0", "--min-ready", 3]);
    let (run, updated) = only_w1(&variables);
    run.exits(0);
    assert_eq!(updated, "w1");
    assert_eq!(nodes.each_ref().map(StandIn::is_cordoned), [false, false, false, true]);
}

#[test]
#[ignore = "needs ansible-playbook and an API server"]
fn check_mode_previews_every_host_and_changes_nothing_even_before_the_binary_is_installed() {
    let cluster = Cluster::empty();
    let (nodes, variables) = nodes(&cluster);
    let on_disk = json!({"spec": stand_in::with_data_in_an_empty_dir()});
    nodes[1].add_pod("cache", "StatefulSet/cache", on_disk);
    nodes[2].add_pod("db", "StatefulSet/db", json!({}));
    let everything = || cluster.kubectl("get nodes,pods,events --all-namespaces --output json");
    let before = everything();

    let (run, updated) = roll(&cluster.dir, INVENTORY, &variables, "--check --limit !host-w3", &[]);
    let run = run.exits(2).says("statefulset/w2/db").says("[host-w1]: FAILED");
    let (task, message) = failure(&run);
    assert_eq!(task, "Stop at a preview that was refused");
    assert!(message.contains("emptyDir"), "{message}");
    assert_eq!(run.stdout.matches("FAILED!").count(), 1);
    assert_eq!((updated.as_str(), everything()), ("", before));
    assert_eq!(std::fs::read_dir(cluster.dir.join("bin")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs ansible-playbook"]
fn your_own_play_stops_when_one_host_of_a_batch_fails() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    // No host has a cluster, and all but w1 have a bypass.
    for host in ["w2", "w3", "w4"] {
        write(folder.join(host), "");
    }
    let variables = json!({"node_gate_binary": binary(), "node_gate_install_path": folder.join("node-gate"),
        "node_gate_kubeconfig": "/dev/null", "node_gate_timeout": 1,
        "node_gate_args": ["--bypass-file", folder.join("{{ inventory_hostname }}")]});
    let play = json!([{"hosts": "all", "serial": 2, "any_errors_fatal": true, "gather_facts": false, "tasks": [
        {"debug": {"msg": "updating {{ inventory_hostname }}"}},
        {"include_role": {"name": "node_gate", "tasks_from": "post_start"}}]}]);
    let play = write(folder.join("play.yml"), play.to_string());
    playbook(folder, &play, "w[1:4]", &variables)
        .env("ANSIBLE_ROLES_PATH", repository("templates/ansible/roles"))
        .run()
        .exits(2)
        .says("updating w2")
        .says("[w1]: FAILED")
        .never_says("updating w3");
}

#[test]
#[ignore = "needs ansible-playbook"]
fn a_named_kubeconfig_that_one_host_lacks_fails_the_play_before_any_host_is_changed() {
    let folder = tempfile::tempdir().unwrap();
    for host in ["host-control", "host-w1", "host-w2"] {
        write(folder.path().join(host), "");
    }
    let all_but_w3 = json!({"node_gate_cluster_kubeconfig": folder.path().join("{{ inventory_hostname }}")});
    let (run, updated) = roll(folder.path(), INVENTORY, &all_but_w3, "", &[]);
    run.exits(2)
        .says("[host-w3]: FAILED")
        .says("node_gate_cluster_kubeconfig names")
        .never_says("Run node-gate");
    assert_eq!(updated, "");
}

#[test]
#[ignore = "needs ansible-playbook"]
fn a_host_that_cannot_be_reached_stops_the_play() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let mut variables = bypassed(folder);
    let (run, updated) = roll(folder, &with_unreachable("host-w3", folder), &variables, "", &[]);
    run.assert(|run| run.code != Some(0), "a failure")
        .says("[host-w3]: UNREACHABLE")
        .never_says("Run node-gate");
    assert_eq!(updated, "");

    // These hosts go away once the first checks have passed.
    variables["way"] = json!("{{ 'ssh' if ansible_play_name is match('Update') else 'local' }}");
    for (host, flags) in [("host-control", ""), ("host-w1", "--limit workers")] {
        let inventory = with_unreachable(host, folder).replace("connection=ssh", "connection={{way}}");
        let (run, updated) = roll(folder, &inventory, &variables, flags, &[]);
        run.assert(|run| run.code != Some(0), "a failure")
            .says("Run node-gate pre-stop")
            .says(&format!("[{host}]: UNREACHABLE"))
            .never_says("Run node-gate cluster");
        assert_eq!(updated, "");
    }
}

#[test]
#[ignore = "needs ansible-playbook"]
fn an_update_whose_handler_breaks_the_node_or_fails_stops_at_that_node() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let role = folder.join("k3s");
    write(
        role.join("tasks/main.yml"),
        json!([{"command": "true", "notify": "restart"}]).to_string(),
    );
    let breaks = format!("rm {}", folder.join("bypass").display());
    for (way, command, verdicts) in [("include_role", &*breaks, 2), ("import_role", "false", 1)] {
        let restart = json!([{"name": "restart", "command": command, "when": "inventory_hostname == 'host-w2'"}]);
        write(role.join("handlers/main.yml"), restart.to_string());
        let update = [json!({way: {"name": role}})];
        let (run, updated) = roll(folder, INVENTORY, &bypassed(folder), "--limit workers", &update);
        let run = run.exits(2).says("[host-w2]: FAILED");
        let judged = run.stdout.matches("Run node-gate post-start").count();
        assert_eq!((updated.as_str(), judged), ("w1 w2", verdicts), "{way}");
    }
}

#[test]
#[ignore = "needs ansible-playbook"]
fn in_your_own_play_handlers_run_before_each_step_that_judges_but_not_before_pre_stop() {
    let folder = tempfile::tempdir().unwrap();
    let notify = json!({"debug": {}, "changed_when": true, "notify": "restart"});
    let tasks: Vec<_> = ["pre_stop", "post_start", "main", "cluster", "deregister"]
        .into_iter()
        .flat_map(|step| {
            [
                notify.clone(),
                json!({"include_role": {"name": "node_gate", "tasks_from": step}}),
            ]
        })
        .collect();
    let play = json!([{"hosts": "all", "gather_facts": false, "tasks": tasks, "handlers": [{"name": "restart", "debug": {}}]}]);
    let run = own_play(folder.path(), &play, &bypassed(folder.path())).exits(0);
    let titles = run.stdout.lines().filter_map(|line| {
        let (_, title) = line
            .split_once("Run node-gate ")
            .or(line.split_once("RUNNING HANDLER ["))?;
        title.split(']').next()
    });
    assert_eq!(
        titles.collect::<Vec<_>>().join(" "),
        "pre-stop restart post-start restart wait restart cluster restart deregister"
    );
}

#[test]
#[ignore = "needs ansible-playbook"]
fn in_your_own_play_pre_stop_checks_those_arguments_of_post_start_that_are_known() {
    let folder = tempfile::tempdir().unwrap();
    let play = json!([{"hosts": "all", "gather_facts": false,
        "tasks": [{"include_role": {"name": "node_gate", "tasks_from": "pre_stop"}}]}]);
    let mut variables = bypassed(folder.path());
    variables["node_gate_args"] = json!(["--kubelet-version", "{{ set_by_the_update }}"]);
    // post_start may be given a longer timeout than this step has.
    variables["node_gate_post_start_args"] = json!(["--stable-for", "10m"]);
    own_play(folder.path(), &play, &variables).exits(0);

    variables["node_gate_post_start_args"] = json!(["--stable-fro", "10m"]);
    let (_, message) = failure(&own_play(folder.path(), &play, &variables).exits(2));
    assert!(
        message.contains("post-start") && message.contains("--stable-fro"),
        "{message}"
    );
}

#[test]
#[ignore = "needs ansible-playbook"]
fn a_mistake_in_the_set_up_fails_the_play_before_any_host_is_changed() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let mut variables = bypassed(folder);
    let bin = folder.join("bin");
    std::fs::create_dir(&bin).unwrap();
    variables["node_gate_binary"] = json!(binary());
    variables["node_gate_install_path"] = json!(bin.join("{{ inventory_hostname }}"));
    let fails = |inventory: &str, mistake: Value, named: &str| {
        let mut variables = variables.clone();
        variables
            .as_object_mut()
            .unwrap()
            .extend(mistake.as_object().unwrap().clone());
        // Not even a task with this tag may run while the file is parsed.
        let update = [
            json!({"file": {"path": bin.join("updated"), "state": "touch"}, "tags": "always"}),
            json!({"meta": "end_play"}),
        ];
        let flags = mistake["update_tasks"]
            .as_str()
            .map(|file| format!("-e update_tasks={file}"));
        let (run, updated) = roll(folder, inventory, &variables, &flags.unwrap_or_default(), &update);
        run.assert(|run| run.code != Some(0), "a failure")
            .assert(|run| run.stdout.contains(named) || run.stderr.contains(named), named)
            .never_says("changed: [")
            .never_says("Run node-gate");
        assert_eq!((updated.as_str(), bin.read_dir().unwrap().count()), ("", 0));
    };
    let two_hosts = "[control_plane]\nhost-control\n[workers]\nhost-w1";
    write(folder.join("broken.yml"), "- debug: {msg: [}\n");
    write(folder.join("misspelt.yml"), "- comand: reboot\n");
    let on_w1 = "{{ ['--stable-fro=1s'] if inventory_hostname == 'host-w1' else [] }}";
    for (mistake, named) in [
        (json!({"node_gate_args": on_w1}), "--stable-fro"),
        (json!({"node_gate_args": ["--stable-for", "10m"]}), "--stable-for"),
        (
            json!({"node_gate_can_stop_args": ["--max-unavailabel=2"]}),
            "--max-unavailabel",
        ),
        (json!({"node_gate_cluster_args": "--min-ready 2"}), "must be a list"),
        (json!({"update_tasks": "missing.yml"}), "missing.yml"),
        (json!({"update_tasks": "broken.yml"}), "broken.yml"),
        (json!({"update_tasks": "misspelt.yml"}), "comand"),
    ] {
        fails(two_hosts, mistake, named);
    }
    for inventory in ["[nodes]\nhost-w1", ""] {
        fails(inventory, json!({}), "control_plane or workers");
    }
}

#[test]
#[ignore = "needs ansible-playbook"]
fn the_last_check_runs_once_whatever_the_groups_and_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    let mut variables = bypassed(folder.path());
    variables["node_gate_cluster_args"] = json!([]);
    for (inventory, flags, hosts) in [
        ("[workers]\nhost-w[1:2]", "", "w1 w2"),
        ("[control_plane]\nhost-c[1:2]\n[workers]", "--limit host-c2", "c2"),
    ] {
        let (run, updated) = roll(folder.path(), inventory, &variables, flags, &[]);
        let run = run.exits(2);
        let (task, _) = failure(&run);
        assert!(task.ends_with("cluster"), "{task}");
        assert_eq!((updated.as_str(), run.stdout.matches("FAILED!").count()), (hosts, 1));
    }
}

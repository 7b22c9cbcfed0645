//! What `pre-stop` and `post-start` do only on the node itself. The sandbox is the machine, and the test its kubelet.

use crate::support::stand_in::{RECORD, StandIn};
use crate::support::*;
use serde_json::{Value, json};
use std::net::UdpSocket;
use std::path::Path;

/// The sandbox's own.
const ADDRESS: &str = "192.0.2.10";

fn boot_id() -> String {
    read("/proc/sys/kernel/random/boot_id").trim().into()
}

fn set_machine(node: &StandIn, boot_id: &str, address: &str) {
    let addresses = json!([{"type": "InternalIP", "address": address}]);
    node.patch(json!({"status": {"nodeInfo": {"bootID": boot_id}, "addresses": addresses}}));
}

#[test]
#[ignore = "needs root"]
fn a_node_that_only_has_this_machines_host_name_is_not_written_to() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        let node = StandIn::new(&cluster, "sandbox");
        // The admin's credential names no node.
        let guessing = |arguments: &str| gate(arguments).config(cluster.admin_config());
        set_machine(&node, "another", "192.0.2.99");
        node.add_pod("web", "ReplicaSet/web", Value::Null);
        node.add_canary("canary-1");
        guessing("pre-stop --node sandbox").run().exits(0);
        let untouched = (node.resource_version(), node.pods(), node.events());
        let writers = [
            "pre-stop",
            "pre-stop --drain",
            "pre-stop --take-turn",
            "post-start --proof none --stable-for 0s",
            "reset",
        ];
        each_at_once(writers, |command| {
            guessing(command).args("--timeout 5s").run().exits(1).says("--node");
        });
        each_at_once(&writers[..4], |command| {
            guessing(command).args("--timeout 5s --warn-only").run().exits(0);
        });
        assert_eq!((node.resource_version(), node.pods(), node.events()), untouched);
        guessing("wait").args(AT_ONCE).run().exits(0);

        let _kubelet = node.keep_ending_pods();
        for (boot_id, address) in [(&*boot_id(), "192.0.2.99"), ("before-the-reboot", ADDRESS)] {
            set_machine(&node, boot_id, address);
            guessing("pre-stop --drain --timeout 30s").run().exits(0);
            assert_eq!(node.marks(), "record cordon");
            guessing("reset").run().exits(0);
            assert_eq!(node.marks(), "");
        }
    });
}

/// Deletes the Node, and makes another of that name, with this many GPUs.
fn register_anew(node: &StandIn, gpus: &str) {
    node.cluster.delete(&node.name);
    node.cluster.create(healthy(&node.name));
    set_machine(node, &boot_id(), ADDRESS);
    node.set_allocatable(json!({"a.test/gpu": gpus}));
}

fn has_copy(folder: impl AsRef<Path>) -> bool {
    std::fs::read_dir(folder).is_ok_and(|mut files| files.next().is_some())
}

#[test]
#[ignore = "needs root"]
fn a_node_that_is_registered_anew_is_compared_with_the_copy_on_its_disk() {
    in_sandbox(|| {
        // This is the sandbox's own /var.
        const DEFAULT: &str = "/var/lib/node-gate";
        shell("/", &format!("rm -rf {DEFAULT}"));
        let cluster = Cluster::empty();
        let node = StandIn::new(&cluster, "n");
        register_anew(&node, "8");
        node.pre_stop("").run().exits(0);
        assert!(has_copy(DEFAULT));

        register_anew(&node, "0");
        for _ in 0..2 {
            node.post_start("--timeout 5s").run().exits(1).blames("a.test/gpu");
            assert!(node.marks().contains("halt") && has_copy(DEFAULT));
            // A second try must not take the broken state for normal.
            node.pre_stop("").run().exits(0);
        }
        register_anew(&node, "0");
        node.pre_stop("").run().exits(0);
        node.post_start("--timeout 5s").run().exits(1).blames("a.test/gpu");

        // Another machine has no copy, so the record that it parks the new Node with has no baseline.
        register_anew(&node, "0");
        node.park().env("STATE_DIRECTORY", "/run/elsewhere").run().exits(0);
        node.post_start("--timeout 5s").run().exits(1).blames("a.test/gpu");

        register_anew(&node, "8");
        node.post_start("").run().exits(0).says("has what it had");
        assert!(node.marks().is_empty() && !has_copy(DEFAULT));

        // A copy counts only for a new Node: on the same one, somebody has taken the record away on purpose.
        node.pre_stop("").run().exits(0);
        node.patch(json!({"metadata": {"annotations": {RECORD: null}}}));
        node.set_allocatable(json!({"a.test/gpu": "0"}));
        node.post_start("").run().exits(0);
    });
}

#[test]
#[ignore = "needs root"]
fn the_copy_is_in_the_state_directory_until_the_update_ends() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        let node = StandIn::new(&cluster, "n");
        let endings = [node.post_start(""), node.gate("reset"), node.pre_stop("--leaving")];
        for (index, ending) in endings.into_iter().enumerate() {
            let folder = format!("/run/state-{index}");
            std::fs::create_dir(&folder).unwrap();
            let run = |command: Gate| command.env("STATE_DIRECTORY", &folder).run();
            register_anew(&node, "8");
            run(node.pre_stop("")).exits(0);
            assert!(has_copy(&folder));
            run(ending).exits(0);
            assert!(!has_copy(&folder), "ending {index}");
            register_anew(&node, "0");
            run(node.post_start("")).exits(0);
        }

        // From another machine, nothing is kept.
        set_machine(&node, "another", "192.0.2.99");
        node.pre_stop("")
            .env("STATE_DIRECTORY", "/run/elsewhere")
            .run()
            .exits(0);
        assert!(!has_copy("/run/elsewhere"));
    });
}

#[test]
#[ignore = "needs root"]
fn a_copy_that_cannot_be_read_matters_only_to_a_node_that_is_registered_anew() {
    in_sandbox(|| {
        const COPY: &str = "/run/state/n.record";
        let cluster = Cluster::empty();
        let (node, other) = (StandIn::new(&cluster, "n"), StandIn::new(&cluster, "other"));
        let run = |command: Gate| command.env("STATE_DIRECTORY", "/run/state").run();
        let on_a_read_only_disk = |making: &str| {
            shell(
                "/run",
                "umount state || true; mkdir -p state; mount -t tmpfs tmpfs state",
            );
            shell(
                "/run/state",
                &format!("for file in n.record other.record; do {making} $file; done; mount -o remount,ro ."),
            );
        };
        register_anew(&node, "8");
        for making in [
            "touch",
            "printf 'junk\\nmore' >",
            "mkfifo",
            "mkdir",
            "truncate --size 100G",
            "ln -s n.record",
        ] {
            on_a_read_only_disk(making);
            // The link leads to itself, so not even its date can be read, and a Node this young may be a new one.
            if !making.starts_with("ln") {
                run(node.post_start("")).exits(0).says(COPY);
                run(node.gate("reset")).exits(0).says(COPY);
            }
            run(other.park()).exits(0);
            run(other.gate("reset")).exits(0);
            assert_eq!((node.marks(), other.marks()), Default::default(), "{making}");
        }

        on_a_read_only_disk("touch --date '1 minute ago'");
        register_anew(&node, "0");
        run(node.post_start("--timeout 3s")).exits(1).blames(COPY);
        run(node.gate("reset")).exits(1).blames(COPY);
        shell("/", "mount -o remount,rw /run/state");
        run(node.gate("reset")).exits(0);
        run(node.post_start("")).exits(0);
    });
}

#[test]
#[ignore = "needs root"]
fn silent_dns_is_excused_only_by_endpoints_that_show_it_to_be_down() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        let node = StandIn::new(&cluster, "n");
        set_machine(&node, &boot_id(), ADDRESS);
        let metadata = json!({"name": "kube-dns", "labels": {"k8s-app": "kube-dns"}});
        let spec = json!({"clusterIP": "10.96.0.10", "ports": [{"port": 53, "protocol": "UDP"}]});
        let service = json!({"metadata": metadata, "spec": spec});
        cluster.call("POST", "/api/v1/namespaces/kube-system/services", &service);
        shell("/", "ip address add 10.96.0.10/32 dev lo");
        let dns = UdpSocket::bind("10.96.0.10:53").unwrap();
        dns.set_nonblocking(true).unwrap();
        let answering = cluster::Repeating::every(0.01, move || {
            let mut message = [0; 512];
            if let Ok((length, asker)) = dns.recv_from(&mut message) {
                message[2] |= 0x80;
                dns.send_to(&message[..length], asker).unwrap();
            }
        });
        node.pre_stop("").run().exits(0);
        assert_eq!(
            node.post_start("-o json").run().exits(0).finding("dns")["state"],
            "pass"
        );

        node.pre_stop("").run().exits(0);
        drop(answering);
        node.post_start("--timeout 8s").run().exits(1).blames("DNS");
        cluster.call(
            "POST",
            "/api/v1/namespaces/kube-system/endpoints",
            &json!({"metadata": metadata}),
        );
        assert_eq!(
            node.post_start("-o json").run().exits(0).finding("dns")["state"],
            "note"
        );
    });
}

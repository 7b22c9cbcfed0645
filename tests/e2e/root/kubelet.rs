//! The gate is given no kubeconfig and no name here: it finds the kubelet's own.

use crate::support::kubelet::NODE;
use crate::support::*;
use rustix::process::Signal;
use serde_json::json;

#[test]
#[ignore = "needs root and a kubelet"]
fn with_no_flags_it_waits_for_a_starting_kubelet_and_holds() {
    in_sandbox(|| {
        let mut machine = Machine::prepared();
        let running = gate("wait").start().until("not registered");
        machine.restart_kubelet();
        running
            .finish()
            .exits(0)
            .lasts_at_least(15.0)
            .says("agents-0 is healthy and stayed so for 15s");
    });
}

#[test]
#[ignore = "needs root and a kubelet"]
fn a_kubelet_that_has_run_for_a_while_passes_on_the_first_reading() {
    in_sandbox(|| {
        let _machine = Machine::running();
        gate("wait --proof lease --stable-for 0s --timeout 60s")
            .run()
            .exits(0)
            .lasts_at_least(9.0);
        gate("wait --stable-for 0s")
            .run()
            .exits(0)
            .assert(|run| run.stderr.is_empty(), "no waiting");
    });
}

#[test]
#[ignore = "needs root and a kubelet"]
fn a_quick_restart_with_no_transition_passes() {
    in_sandbox(|| {
        let mut machine = Machine::running();
        sleep(2.0);
        machine.restart_kubelet();
        gate("wait --stable-for 3s --timeout 60s").run().exits(0);
    });
}

#[test]
#[ignore = "needs root and a kubelet"]
fn a_killed_or_suspended_kubelet_fails_though_ready_reads_true() {
    in_sandbox(|| {
        let mut machine = Machine::running();
        machine.kubelet.as_ref().unwrap().signal(Signal::STOP);
        sleep(0.5);
        gate("wait --stable-for 0s --timeout 3s")
            .run()
            .exits(1)
            .says("suspended");
        machine.kubelet = None;
        gate("wait --stable-for 0s --timeout 3s")
            .run()
            .exits(1)
            .says("no kubelet runs here");
        gate("wait --stable-for 0s --timeout 12s --proof lease")
            .run()
            .exits(1)
            .says("Lease");
        assert_eq!(machine.cluster.ready(NODE)["status"], "True");
    });
}

#[test]
#[ignore = "needs root and a kubelet"]
fn a_restart_without_cni_fails() {
    in_sandbox(|| {
        let mut machine = Machine::running();
        sleep(2.0);
        machine.kubelet = None;
        machine.remove_cni();
        machine.restart_kubelet();
        each_at_once(["local", "lease"], |proof| {
            gate("wait --stable-for 0s --timeout 15s --proof")
                .arg(proof)
                .run()
                .exits(1)
                .says("Ready=False")
                .says("start the CNI");
        });
    });
}

#[test]
#[ignore = "needs root and a kubelet"]
fn a_restart_without_the_runtime_fails() {
    in_sandbox(|| {
        let mut machine = Machine::running();
        (machine.kubelet, machine.containerd) = (None, None);
        machine.restart_kubelet();
        gate("wait --stable-for 0s --timeout 8s")
            .run()
            .exits(1)
            .says("no kubelet runs here");
    });
}

#[test]
#[ignore = "needs root and a kubelet"]
fn a_crash_loop_fails() {
    in_sandbox(|| {
        let mut machine = Machine::running();
        let mut running = gate("wait --timeout 30s").start();
        while running.is_running() {
            sleep(5.0);
            machine.restart_kubelet();
        }
        running.finish().exits(1).says("last restarted");
    });
}

#[test]
#[ignore = "needs root and a kubelet"]
fn a_runtime_killed_just_before_the_gate_starts_fails_within_the_default_hold() {
    in_sandbox(|| {
        let mut machine = Machine::running();
        machine.containerd = None;
        gate("wait --timeout 30s")
            .run()
            .exits(1)
            .logs("the container runtime does not answer");
    });
}

#[test]
#[ignore = "needs root and a kubelet"]
fn another_machines_boot_id_fails() {
    in_sandbox(|| {
        let machine = Machine::running();
        // The kubelet would put its own back, so it is the gate that is moved to another machine.
        write("/run/boot_id", "0f0e0d0c-0000-4000-8000-000000000000\n");
        let elsewhere = Gate::new("unshare")
            .args("--mount sh -c")
            .arg(r#"mount --bind /run/boot_id /proc/sys/kernel/random/boot_id && exec "$@""#);
        elsewhere
            .arg("sh")
            .arg(binary())
            .args("wait --stable-for 0s --timeout 3s")
            .run()
            .exits(1)
            .says("bootID")
            .says("--proof lease");
        machine.kubelet.as_ref().unwrap().signal(Signal::STOP);
        sleep(0.5);
        machine
            .cluster
            .patch(NODE, json!({"status": {"nodeInfo": {"bootID": "another"}}}));
        gate("wait --stable-for 0s --timeout 3s")
            .run()
            .exits(1)
            .says("the Node has another");
    });
}

#[test]
#[ignore = "needs root and a kubelet"]
fn without_root_the_lease_stands_in_for_the_process() {
    in_sandbox(|| {
        let mut machine = Machine::running();
        std::fs::copy(binary(), "/run/node-gate").unwrap();
        let unprivileged = || {
            Gate::bare("/usr/bin/setpriv")
                .args("--reuid 65534 --regid 65534 --clear-groups /run/node-gate wait --stable-for 0s")
        };
        shell("/", "chmod 600 /etc/kubernetes/kubelet.conf");
        unprivileged()
            .args("--timeout 2s")
            .run()
            .exits(3)
            .says("permission denied")
            .says("run as root");
        shell(&machine.cluster.dir, "chmod -R a+rX . /etc/kubernetes");
        unprivileged().args("--timeout 60s").run().exits(0).logs("Lease");
        machine.kubelet = None;
        unprivileged()
            .args("--timeout 2s")
            .run()
            .exits(1)
            .says("no kubelet runs here");
    });
}

#[test]
#[ignore = "needs root"]
fn the_kubeconfig_and_the_name_are_found_in_the_documented_order() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        ["sandbox", "k3s", "kubeadm"]
            .into_iter()
            .for_each(|name| cluster.create(healthy(name)));
        let wait = || gate("wait").args(AT_ONCE);
        wait()
            .args("--timeout 2s")
            .run()
            .exits(3)
            .says("no kubeconfig found")
            .says("kubectl get csr");

        write(
            "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt",
            read(cluster.dir.join("ca.crt")),
        );
        write(
            "/var/run/secrets/kubernetes.io/serviceaccount/token",
            cluster::ADMIN_TOKEN,
        );
        let in_pod = wait()
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .env("KUBERNETES_SERVICE_PORT", cluster.port.to_string());
        in_pod.run().exits(0).says("sandbox is healthy");

        write("/run/home/.kube/config", read(cluster.admin_config()));
        wait()
            .env("HOME", "/run/home")
            .run()
            .exits(0)
            .says("sandbox is healthy");

        let late = wait().start().until("no kubeconfig found");
        write("/etc/kubernetes/kubelet.conf", read(cluster.kubelet_config("kubeadm")));
        late.finish().exits(0).says("kubeadm is healthy");

        // OpenShift's file of that name holds the kubelet's other settings.
        write(
            "/etc/kubernetes/kubelet.conf",
            "kind: KubeletConfiguration\napiVersion: kubelet.config.k8s.io/v1beta1\n",
        );
        for (name, path) in [
            ("openshift", "/var/lib/kubelet/kubeconfig"),
            ("k0s", "/var/lib/k0s/kubelet.conf"),
            ("k0s-direct", "/run/k0s/kubelet-direct.conf"),
            ("k0s-balanced", "/run/k0s/nllb/kubeconfig.yaml"),
        ] {
            cluster.create(healthy(name));
            write(path, read(cluster.kubelet_config(name)));
            wait().run().exits(0).says(&format!("{name} is healthy"));
        }

        write(
            "/var/lib/rancher/k3s/agent/kubelet.kubeconfig",
            read(cluster.kubelet_config("k3s")),
        );
        wait().env("HOME", "/run/home").run().exits(0).says("k3s is healthy");
        wait()
            .config(cluster.admin_config())
            .run()
            .exits(0)
            .says("k3s is healthy");
        wait()
            .env("KUBECONFIG", cluster.kubelet_config("kubeadm"))
            .run()
            .exits(0)
            .says("kubeadm is healthy");

        // The commands that read other nodes take the kubelet's own last.
        let commands = ["can-stop", "cluster --proof fresh --stable-for 0s"];
        for command in commands {
            gate(command).env("HOME", "/run/home").run().exits(0);
            gate(command)
                .args("--timeout 3s")
                .run()
                .exits(3)
                .says("node-gate manifests | kubectl apply -f -");
        }
        cluster.kubectl(&format!(
            "apply -f {}",
            repository("templates/rbac/nodes.yaml").display()
        ));
        for command in commands {
            gate(command).run().exits(0);
        }
    });
}

#[test]
#[ignore = "needs root"]
fn deregister_doubts_a_name_that_it_guessed() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        let deregister = |config| gate("deregister --timeout 2s").config(config).run();
        deregister(cluster.admin_config())
            .exits(0)
            .says("guessed from the host name");
        cluster.create(node::on_this_machine(healthy("true-name"), &node::listener()));
        deregister(cluster.role_config("deregister"))
            .exits(1)
            .says("--node true-name");
        deregister(cluster.role_config("wait")).exits(3).says("list nodes");

        // The Node of this host name is another machine's, whose kubelet is gone too.
        cluster.create(healthy("sandbox"));
        cluster.renew("sandbox", 1);
        let patiently = |timeout: &str| {
            gate("deregister --timeout")
                .arg(timeout)
                .config(cluster.admin_config())
                .run()
        };
        patiently("5s").exits(1).says("another machine's");
        assert!(cluster.node("sandbox").is_some());
        let boot_id = read("/proc/sys/kernel/random/boot_id");
        cluster.patch("sandbox", json!({"status": {"nodeInfo": {"bootID": boot_id.trim()}}}));
        patiently("60s").exits(0).says("its Node was deleted");

        gate("deregister --node another")
            .config(cluster.admin_config())
            .run()
            .exits(0)
            .says("it has no Node");
    });
}

/// In kOps, a replacement machine took the old one's name and came up still cordoned.
#[test]
#[ignore = "needs root and a kubelet"]
fn a_name_that_was_deregistered_comes_back_schedulable() {
    in_sandbox(|| {
        let mut machine = Machine::running();
        let config = machine.cluster.role_config("deregister");
        let deregister = |timeout: &str| gate("deregister --timeout").arg(timeout).config(&config).run();
        let wait = |timeout: &str| {
            gate("wait --require-schedulable --stable-for 0s --timeout")
                .arg(timeout)
                .run()
        };
        machine.cluster.cordon(NODE, true);
        machine.restart_kubelet();
        machine.await_kubelet();
        wait("4s").exits(1).says("kubectl uncordon agents-0");
        deregister("4s").exits(1).says("still runs here");
        machine.kubelet = None;
        deregister("60s")
            .exits(0)
            .logs("its Lease has not lapsed")
            .says("agents-0 is deregistered: its Node was deleted");
        machine.restart_kubelet();
        wait("60s").exits(0);
    });
}

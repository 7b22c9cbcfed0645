//! What the playbooks find out on a machine of their own: the kubelet's unit, and the administrator's kubeconfig.

use super::manager::{Systemd, write_unit};
use crate::support::ansible::{bypassed, failure, shipped_playbook};
use crate::support::stand_in::StandIn;
use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs root, systemd and ansible-playbook"]
fn the_default_update_restarts_the_unit_that_runs_the_kubelet_or_fails_before_the_drain() {
    in_sandbox(|| {
        let units = ["k3s", "rke2-agent"];
        for unit in units {
            write_unit(
                &format!("{unit}.service"),
                "[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=default.target\n",
            );
        }
        let systemd = Systemd::with_no_kubelet();
        let folder = tempfile::tempdir().unwrap();
        let roll = || {
            shipped_playbook(
                "rolling_update",
                folder.path(),
                "[workers]\nw1",
                &bypassed(folder.path()),
            )
            .env("PATH", format!("/usr/local/bin:{}", std::env::var("PATH").unwrap()))
            .env("XDG_RUNTIME_DIR", "/run/user/0")
            .run()
        };
        let (_, message) = failure(&roll().exits(2).never_says("Run node-gate"));
        assert!(message.contains("update_tasks"), "{message}");

        for unit in units {
            systemd.run(&format!("start {unit}")).exits(0);
            let process = || systemd.run(&format!("show {unit} --property MainPID")).stdout;
            let before = process();
            roll().exits(0);
            assert_ne!(process(), before);
            systemd.run(&format!("is-active {unit}")).exits(0);
            systemd.run(&format!("stop {unit}")).exits(0);
        }
    });
}

#[test]
#[ignore = "needs root, ansible-playbook and an API server"]
fn a_dead_machine_is_parked_with_the_kubeconfig_that_kubeadm_left_on_the_control_plane() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        let [_control, dead] = ["control", "dead"].map(|name| StandIn::new(&cluster, name));
        cluster.set_ready_long_ago("dead", "Unknown");
        std::fs::copy(cluster.admin_config(), "/etc/kubernetes/admin.conf").unwrap();
        let variables =
            json!({"node_gate_install_path": binary(), "node_gate_kubeconfig": cluster.kubelet_config("control")});
        let park = || {
            shipped_playbook("park", &cluster.dir, "[control_plane]\ncontrol\n[workers]", &variables)
                .args("-e park_node=dead")
        };
        park().arg("--check").run().exits(0);
        assert_eq!(dead.marks(), "");
        park().run().exits(0).says("changed=1");
        assert!(dead.is_cordoned());
    });
}

//! A verdict is put off to post-deploy, so that a whole cluster can start.

use super::BYPASS;
use super::director::{Director, Manifest, Outcome};
use super::vm::Vm;
use crate::support::bosh::{K3S_KUBELET_CONFIG, Stop, hook, pre_stop};
use crate::support::kubelet::NODE;
use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs root and Ruby"]
fn three_stopped_servers_start_but_an_update_that_kills_k3s_still_fails() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        let good = Manifest::plain(3, 1).with_property("post_start.timeout", json!(6));
        let mut director = Director::new(&cluster, &good);
        // As after a `bosh stop` that was refused at the second server.
        director.stop("server/0").passes();
        director.stop_all_with_no_drain();
        director.start_all().passes();
        let log = director.post_start_log("server/0");
        let (_, since) = log.split_once("put off to post-deploy").expect(&log);
        assert!(since.contains("blue-server-0 is healthy"), "{log}");
        assert_eq!(director.marked_nodes(), [""; 0]);

        let bad = good.with_version("server", 2, json!({"server/0": "dies"}));
        director
            .deploy(&bad)
            .fails_at("server/0 post-start")
            .never_says("put off");
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn it_is_put_off_only_once_and_only_for_an_unchanged_vm_whose_api_is_silent() {
    in_sandbox(|| {
        let vm = Vm::start();
        let change = |what: &str| shell("/var/vcap", what);
        change("mkdir -p bosh/etc data/packages/k3s/{1,2} jobs/k3s-agent packages");
        let original =
            "echo 1 | tee bosh/etc/stemcell_version jobs/k3s-agent/ctl; ln -sfT ../data/packages/k3s/1 packages/k3s";
        change(original);
        vm.deploy(json!({"post_start": {"timeout": 3}}));
        let start = || {
            hook("pre-start").run().exits(0);
            hook("post-start").run()
        };
        start().exits(0);

        vm.lose_api();
        start().exits(0).says("put off").lasts_at_least(3.0);
        hook("post-deploy").run().exits(3);
        // `bosh cck --auto` runs no post-start.
        hook("pre-start").run().exits(0);
        hook("post-deploy").run().exits(3);

        for update in [
            "echo 2 >bosh/etc/stemcell_version",
            "echo 2 >jobs/k3s-agent/ctl",
            "ln -sfT ../data/packages/k3s/2 packages/k3s",
        ] {
            change(update);
            // A bypass is no pass.
            write(BYPASS, "");
            start().exits(0).says("bypassed");
            std::fs::remove_file(BYPASS).unwrap();
            start().exits(3);
            change(original);
        }

        write(
            K3S_KUBELET_CONFIG,
            read(vm.cluster.config_for("expired", json!({"token": "expired"}))),
        );
        start().exits(3).says("401");

        // Agents that take no turn would all be restarted, one after the other, before any verdict.
        write(K3S_KUBELET_CONFIG, read(vm.cluster.kubelet_config(NODE)));
        pre_stop(Stop::Recreate).run().exits(0);
        vm.lose_api();
        start().exits(3);
    });
}

use super::both_logs_end_with;
use super::director::{Director, Manifest, Outcome};
use crate::support::node::with_conditions;
use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs root and Ruby"]
fn with_no_property_a_relapse_fails_the_deploy_and_a_node_that_it_never_touched_does_not() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        cluster.create(with_conditions("untouched", &[("Ready", "False")]));
        let check = json!(["case \"$NODE_NAME\" in 'blue-'*) ;; *) exit 1 ;; esac"]);
        let mut director = Director::new(
            &cluster,
            &Manifest::plain(1, 1).with_property("post_start.check", check),
        );
        director.restart("agent/0").passes();
        cluster.set_ready("blue-agent-0", "False");
        both_logs_end_with(
            director.run_on("server/0", "post-deploy").exits(1),
            "blue-agent-0: relapsed (Ready=False",
        );
        director.run_on("agent/0", "prepare-cluster").exits(2);
        director
            .run_on("server/0", "prepare-cluster")
            .exits(0)
            .says("node-gate-canary created");
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn every_server_judges_the_cluster_but_for_nodes_that_bosh_has_stopped() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        let own = json!({"enabled": true, "timeout": 4, "stable_for": 0, "proof": "none", "selector": "!elsewhere"});
        let manifest = Manifest::plain(3, 2).with_property("post_deploy", own);
        let broken = with_conditions("broken", &[("Ready", "False")]);
        cluster.create(node::labelled(broken, "elsewhere", "true"));
        let mut director = Director::new(&cluster, &manifest.with_instances("agent", 0));
        // The bootstrap agent is asked to judge, and may not list Nodes.
        let denied = director.deploy(&manifest).fails_at("agent/0 post-deploy");
        denied.exits(3).says("bin/prepare-cluster");
        super::passes_in_silence(director.run_on("agent/1", "post-deploy"));
        cluster.let_nodes_read_each_other();
        both_logs_end_with(
            director.run_on("agent/0", "post-deploy").exits(0),
            "the cluster is healthy",
        );

        // A node that is updating is judged for as long as its kubelet reports.
        director.cancel_in_pre_stop("agent/0");
        cluster.set_ready("blue-agent-0", "False");
        let judged = director.run_on("server/1", "post-deploy").exits(1);
        both_logs_end_with(judged, "blue-agent-0: Ready=False");

        director.stop("agent/0").passes();
        director.stop("server/0").passes();
        // As after a resurrection.
        super::passes_in_silence(director.run_on("server/0", "post-deploy"));
        let judged = director.run_on("server/1", "post-deploy").exits(0);
        judged
            .says("blue-agent-0: Node: it was stopped")
            .says("blue-server-0: Node: it was stopped");

        // Both bootstrap instances are stopped.
        cluster.patch("broken", json!({"metadata": {"labels": {"elsewhere": null}}}));
        both_logs_end_with(
            director.restart("agent/1").fails_at("post-deploy"),
            "broken: Ready=False",
        );
    });
}

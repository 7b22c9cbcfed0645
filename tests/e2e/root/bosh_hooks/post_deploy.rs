use super::{K3S_ADMIN_CONFIG, both_logs_end_with};
use crate::support::bosh::{JOB, hook, install, render};
use crate::support::node::with_conditions;
use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs root and Ruby"]
fn it_judges_the_cluster_on_the_bootstrap_instance_alone() {
    in_sandbox(|| {
        let cluster = Cluster::start();
        cluster.create(with_conditions("a", &[("Ready", "False")]));
        write(K3S_ADMIN_CONFIG, read(cluster.role_config("cluster")));
        let properties = json!({"post_deploy": {"enabled": true, "timeout": 4, "stable_for": 0, "proof": "none"}});
        install(properties.clone());
        both_logs_end_with(hook("post-deploy").run().exits(1), "a: Ready=False");
        render(&properties.to_string(), JOB, false).exits(0);
        hook("post-deploy").run().exits(0).never_says("cluster");
        install(properties);
        cluster.set_ready("a", "True");
        both_logs_end_with(hook("post-deploy").run().exits(0), "the cluster is healthy");
    });
}

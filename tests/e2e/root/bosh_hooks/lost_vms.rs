//! VMs that BOSH makes anew with no pre-stop.

use super::director::{Director, Manifest, Outcome};
use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs root and Ruby"]
fn a_vm_from_the_resurrector_or_from_cck_is_judged_and_then_blocks_nobody() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        cluster.let_nodes_read_each_other();
        let good = Manifest::with_turns(3, 1);
        let mut director = Director::new(&cluster, &good);
        for (group, lost) in [("server", "server/1"), ("agent", "agent/0")] {
            let with_fault = |fault: &str| good.with_version(group, 2, json!({lost: fault}));
            director.lose(lost);
            director
                .resurrect(lost, &with_fault("dies"))
                .fails_at(&format!("{lost} post-start"));
            director.resurrect(lost, &good).passes();

            // Its own turn shows that the VM before it blocks nobody.
            director.lose_in_mid_update(lost);
            let log = director.cloud_check(lost, &with_fault("loses its GPU"));
            log.fails_at(&format!("{lost} post-deploy")).says("example.com/gpu");
            director.cloud_check(lost, &good).passes();
            assert_eq!(director.marked_nodes(), [""; 0]);
        }
        director.restart("server/0").passes();
    });
}

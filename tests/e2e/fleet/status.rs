//! Where a rollout stands.

use crate::support::stand_in::{GPU, RECORD, StandIn, grant_nodes_role};
use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs an API server"]
fn each_state_has_a_row_and_only_what_needs_a_person_is_exit_1() {
    let cluster = Cluster::empty();
    grant_nodes_role(&cluster);
    let [node, other, _idle] = ["n-0", "n-1", "n-2"].map(|name| StandIn::new(&cluster, name));
    node.patch(json!({"metadata": {"labels": {"pool": "n"}}}));
    let config = cluster.role_config("cluster");
    let status = |flags: &str| gate("status").args(flags).config(&config).run();
    let first_row = |run: Run| {
        let mut cells: Vec<&str> = run.stdout.lines().nth(1).unwrap().split_whitespace().take(5).collect();
        cells.remove(2);
        cells.join(" ")
    };
    assert_eq!(
        status("").exits(0).stdout,
        "the cluster has no update under way on its 3 nodes\n"
    );

    node.pre_stop("").run().exits(0);
    assert_eq!(
        first_row(status("").exits(0).says("NAME   STATE      AGE")),
        "n-0 updating no none"
    );
    sleep(1.0);
    status("--stuck-after 0.5s")
        .exits(1)
        .says("stuck")
        .says("run node-gate post-start on n-0");

    let mut record = node.record();
    record["turn"] = json!("2999-01-01T00:00:00Z");
    other.annotate(RECORD, &record.to_string());
    status("").exits(1).says("stuck").blames("n-1");
    other.gate("reset").run().exits(0);

    node.set_ready("Unknown");
    status("")
        .exits(0)
        .says("it is not Ready")
        .says("node-gate park --node n-0\n");
    node.set_ready("True");

    node.halt_for_a_lost_gpu();
    let run = status("")
        .exits(1)
        .says(GPU)
        .says("on n-0: node-gate park\n")
        .blames("n-0: halted");
    assert_eq!(
        first_row(run.never_says("n-2").never_says("waiting")),
        "n-0 halted yes node-gate"
    );
    let report = status("-o json").exits(1).json();
    let row = &report["nodes"][0];
    assert_eq!(
        (&report["verdict"], &row["state"], &row["turn"]),
        (&json!("fail"), &json!("halted"), &json!(true))
    );
    assert!(humantime::parse_rfc3339(row["since"].as_str().unwrap()).is_ok());

    node.park().run().exits(0);
    assert_eq!(
        first_row(status("--stuck-after 0s").exits(0).says(GPU)),
        "n-0 parked no node-gate"
    );
    other.set_cordon(true);
    other.pre_stop("--leaving").run().exits(0);
    node.gate("reset").run().exits(0);
    assert_eq!(
        first_row(status("").exits(0).says("kubectl delete node n-1")),
        "n-1 leaving no other"
    );

    node.annotate(RECORD, "{");
    assert_eq!(
        first_row(status("").exits(1).says("node-gate reset")),
        "n-0 unreadable unknown none"
    );
    node.gate("reset").run().exits(0);
    node.annotate("node-gate/halted", "by hand\n\u{1b}[2J");
    status("").exits(1).says(r"by hand\n\u{1b}[2J");

    let nobody = cluster.user_config("nobody", "/CN=nobody");
    gate("status --timeout 3s")
        .config(nobody)
        .run()
        .exits(3)
        .says("node-gate manifests --role cluster");
}

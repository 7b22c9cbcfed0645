//! Deploys that delete instances, and leave their Nodes behind.

use super::director::{Director, Manifest, Outcome};
use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs root and Ruby"]
fn an_agent_that_has_left_blocks_no_later_deploy_and_groups_never_wait_for_each_other() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        cluster.let_nodes_read_each_other();
        let four = Manifest::with_turns(1, 4);
        let mut director = Director::new(&cluster, &four);
        let three = four.with_instances("agent", 3);
        director.deploy(&three).passes();
        assert_eq!(director.marked_nodes(), ["blue-agent-3"]);

        // Before the shipped ops-files, the manifest has `serial: false` and `max_in_flight: 2`.
        let next = three
            .with_version("server", 2, json!({}))
            .with_version("agent", 2, json!({}));
        director.deploy(&next).passes();
        let one_by_one = ["server/0", "agent/0", "agent/1", "agent/2"]
            .map(|instance| [format!("{instance} stopped"), format!("{instance} updated")]);
        assert_eq!(director.events(), one_by_one.concat());

        // A smaller machine takes the name.
        let smaller = json!({"agent/3": "loses its GPU"});
        (0..3).for_each(|index| director.set_ignored(&format!("agent/{index}"), true));
        director
            .deploy(&next.with_instances("agent", 4).with_version("agent", 2, smaller))
            .passes();
        assert_eq!(director.marked_nodes(), [""; 0]);
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn of_two_servers_in_three_that_are_deleted_at_once_only_one_goes() {
    in_sandbox(|| {
        let three = Manifest::plain(3, 0);
        let cluster = Cluster::empty();
        let mut director = Director::new(&cluster, &three);
        for server in ["server/1", "server/2"] {
            director.run_on(server, "next-stop --timeout 15s").exits(0);
        }
        let one = three.with_instances("server", 1).with_max_in_flight("server", 2);
        director.deploy(&one).fails_at("pre-stop").says("quorum needs 2");
        assert_eq!(director.events().len(), 1, "{:?}", director.events());
        assert_eq!(director.marked_nodes().len(), 1);
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn servers_that_have_left_count_against_quorum_and_the_refusal_says_to_delete_their_nodes() {
    in_sandbox(|| {
        let (cluster, five) = (Cluster::empty(), Manifest::plain(5, 0));
        let mut director = Director::new(&cluster, &five);
        director.deploy(&five.with_instances("server", 4)).passes();
        director.restart("server/0").passes();

        let three = five.with_instances("server", 3);
        director.deploy(&three).passes();
        let deletion = "delete node blue-server-3 blue-server-4";
        let refusal = director.refusal_of("server/0", |director| director.restart("server/0"));
        refusal.says(&format!("kubectl {deletion}")).never_says("back first");
        cluster.kubectl(deletion);
        director.deploy(&three).passes();
        assert_eq!(director.marked_nodes(), [""; 0]);
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn three_servers_are_scaled_down_to_one_by_following_each_refusal() {
    in_sandbox(|| {
        let (cluster, three) = (Cluster::empty(), Manifest::plain(3, 0));
        let mut director = Director::new(&cluster, &three);
        let one = three.with_instances("server", 1);
        let refusal = director.refusal_of("server/2", |director| director.deploy(&one));
        refusal.says("kubectl delete node blue-server-1");
        cluster.delete("blue-server-1");

        let line = "bosh -d k3s ssh server/2 -c 'sudo /var/vcap/jobs/node-gate/bin/next-stop --voters 2'";
        let refusal = director.refusal_of("server/2", |director| director.deploy(&one));
        refusal
            .says(line)
            .says("Delete this server's Node while both still run");
        director.paste(line).remove(0).exits(0);
        director.deploy(&one).passes();
        cluster.delete("blue-server-2");
        director.restart("server/0").passes();
    });
}

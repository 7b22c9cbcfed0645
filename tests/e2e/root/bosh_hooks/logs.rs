//! post-start's log, which is the one that an operator opens.

use super::director::{Director, Manifest, Outcome};
use crate::support::*;
use serde_json::json;

/// Asserts that every line is dated, and returns what follows the last pass.
#[track_caller]
fn since_last_pass(director: &mut Director) -> String {
    let log = director.post_start_log("agent/0");
    let is_dated = |line: &str| humantime::parse_rfc3339(line.split(' ').next().unwrap()).is_ok();
    assert!(log.lines().all(is_dated), "{log}");
    let (_, rest) = log.rsplit_once("is healthy").expect(&log);
    rest.split_once('\n').unwrap().1.to_owned()
}

#[test]
#[ignore = "needs root and Ruby"]
fn it_is_dated_and_never_ends_with_a_pass_from_before_the_stop() {
    in_sandbox(|| {
        let (cluster, good) = (Cluster::empty(), Manifest::plain(0, 1));
        let mut director = Director::new(&cluster, &good);
        assert_eq!(since_last_pass(&mut director), "");
        assert_eq!(director.post_start_log("agent/0").matches("is healthy").count(), 1);

        director.cancel_in_pre_stop("agent/0");
        let line = "bosh -d k3s ssh agent/0 -c 'sudo /var/vcap/jobs/node-gate/bin/post-start'";
        let said = since_last_pass(&mut director);
        assert!(said.contains("post-start has not run") && said.contains(line), "{said}");
        director.paste(line).remove(0).exits(0);
        assert_eq!(since_last_pass(&mut director), "");
        assert_eq!(director.marked_nodes(), [""; 0]);

        let bad = good.with_version("agent", 2, json!({"agent/0": "never starts"}));
        director.deploy(&bad).fails_at("agent/0 start");
        let said = since_last_pass(&mut director);
        assert!(
            said.contains("The jobs are starting, and post-start has not run"),
            "{said}"
        );
    });
}

//! Replies and files without end. The gate runs with 1 GiB of address space, and has to give its verdict.

use crate::support::mock::{Mock, list, reply};
use crate::support::*;
use serde_json::json;
use std::sync::atomic::{AtomicUsize, Ordering};

fn capped(arguments: &str) -> Gate {
    Gate::bare("/usr/bin/prlimit")
        .arg(format!("--as={}", 1 << 30))
        .arg(binary())
        .args(arguments)
}

/// Runs until the progress names the limit.
fn refuses(mock: &Mock, command: &str, limit: &str) {
    let running = capped(command)
        .config("/dev/null")
        .arg("--server")
        .arg(&mock.url)
        .start()
        .until(limit);
    running.child.signal(rustix::process::Signal::TERM);
    running.finish().exits(143).says("could not be judged").says(limit);
}

/// 30 MB of one entry.
fn many(entry: &str) -> String {
    format!("{}{entry}", format!("{entry},").repeat(30_000_000 / (entry.len() + 1)))
}

fn node_list(items: &str) -> String {
    format!(r#"{{"apiVersion":"v1","kind":"NodeList","items":[{items}]}}"#)
}

fn node_with(conditions: &str) -> String {
    format!(r#"{{"kind":"Node","metadata":{{"name":"n"}},"status":{{"conditions":[{conditions}]}}}}"#)
}

#[test]
fn millions_of_items_or_conditions_are_refused() {
    const LIMIT: &str = "limit of 256 MiB";
    let (empty, named) = (node_list(&many("{}")), node_list(&many(r#"{"metadata":{"name":"n"}}"#)));
    let conditions = node_with(&many("{}"));
    let spread = node_list(&many(&node_with(&["{}"; 500].join(","))));
    refuses(&Mock::always(200, &empty), "cluster --proof none", "not the NodeList");
    refuses(&Mock::always(200, &named), "can-stop --node n", LIMIT);
    refuses(&Mock::always(200, &spread), "cluster --proof none", LIMIT);
    refuses(&Mock::always(200, &conditions), "wait --node n", LIMIT);
    for input in [empty, named, conditions, spread, "{}".repeat(15_000_000)] {
        capped("check").input(input).run().exits(2).logs(LIMIT);
    }
}

#[test]
fn a_kubeconfig_of_too_many_values_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let context = "- name: c\n  context:\n    cluster: k\n    user: u\n";
    let config = write(
        folder.path().join("config"),
        format!("contexts:\n{}", context.repeat(240_000)),
    );
    let running = capped("wait --node n")
        .config(config)
        .start()
        .until("limit of 300000 values");
    running.child.signal(rustix::process::Signal::TERM);
    running.finish().exits(143);
}

#[test]
fn endless_pages_of_large_nodes_are_refused() {
    let mut node = healthy("n");
    node["status"]["images"] = json!([{"names": ["x".repeat(100_000)]}]);
    let (page, pages) = (list("Node", vec![node; 250].into(), "NEXT"), AtomicUsize::new(0));
    let mock = Mock::start(move |_, out| {
        reply(
            out,
            200,
            &page.replacen("NEXT", &pages.fetch_add(1, Ordering::SeqCst).to_string(), 1),
        )
    });
    refuses(&mock, "cluster --proof none", "limit of 256 MiB");
}

#[test]
fn a_server_that_pages_for_ever_is_named_and_not_flooded() {
    each_at_once([(0, 0), (0, 1), (1, 1)], |(items, step)| {
        let pages = AtomicUsize::new(0);
        let mock = Mock::start(move |_, out| {
            reply(
                out,
                200,
                &list(
                    "Node",
                    vec![healthy("n"); items].into(),
                    &pages.fetch_add(step, Ordering::SeqCst).to_string(),
                ),
            )
        });
        mock.gate("cluster --proof none --timeout 8s")
            .run()
            .exits(3)
            .says("paging");
        assert!(mock.requests().len() <= 100, "{} requests", mock.requests().len());
    });
}

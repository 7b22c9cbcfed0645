//! Replies that a real API server does not give.

use crate::support::mock::{Mock, hang, list, reply};
use crate::support::node::with_conditions;
use crate::support::*;
use serde_json::json;
use std::sync::atomic::{AtomicUsize, Ordering};

#[test]
fn a_reply_that_is_not_what_was_asked_for_is_neither_presence_nor_absence() {
    let missing = |details| {
        json!({"kind": "Status", "reason": "NotFound", "message": "not found", "details": details}).to_string()
    };
    let replies = [
        (200, "<html>MARKED</html>".to_owned()),
        (200, "{}".into()),
        (200, String::new()),
        (200, "[".repeat(100_000)),
        (200, healthy("another").to_string()),
        (200, json!({"kind": "Pod", "metadata": {"name": "n"}}).to_string()),
        (200, list("Pod", json!([healthy("n")]), "")),
        (200, json!({"kind": "NodeList", "items": [{}]}).to_string()),
        (302, healthy("n").to_string()),
        (404, "404 page not found MARKED".into()),
        (404, missing(json!({}))),
        (404, missing(json!({"name": "n", "kind": "clusters"}))),
        (502, "<html>MARKED</html>".into()),
    ];
    // Each command makes no other request that could fail, so it is this reply that is refused.
    for (command, wanted, right_reply) in [
        (
            "wait --node n --proof none --stable-for 0s",
            "Node n",
            healthy("n").to_string(),
        ),
        ("can-stop --node n", "NodeList", list("Node", json!([healthy("n")]), "")),
        (
            "cluster --proof none --stable-for 0s",
            "NodeList",
            list("Node", json!([healthy("n")]), ""),
        ),
        (
            "deregister --node n",
            "Node n",
            missing(json!({"name": "n", "kind": "nodes"})),
        ),
    ] {
        let run = |status: u16, body: String, timeout: &str| {
            let mock = Mock::start(move |head, out| {
                if head.contains("/leases") {
                    return reply(out, 200, &list("Lease", json!([]), ""));
                }
                reply(out, status, &body)
            });
            mock.gate(command).args(timeout).run()
        };
        let right_status = if command.starts_with("deregister") { 404 } else { 200 };
        run(right_status, right_reply, "--timeout 30s").exits(0);
        each_at_once(replies.clone(), |(status, body)| {
            let cause = match status {
                200 => format!("answered 200 OK with something that is not the {wanted}"),
                _ => format!("answered {status}"),
            };
            run(status, body, "--timeout 3s")
                .exits(3)
                .says(&cause)
                .never_says("not registered")
                .never_says("MARKED");
        });
    }
}

#[test]
fn a_page_that_is_not_readyz_does_not_make_the_api_ready() {
    let mock = Mock::start(|head, out| {
        reply(
            out,
            200,
            &if head.contains("/readyz") {
                "<html>ok</html>".into()
            } else {
                healthy("n").to_string()
            },
        )
    });
    mock.gate("wait --node n --api-ready")
        .args(BRIEFLY)
        .run()
        .exits(3)
        .says("not the answer of /readyz");
}

#[test]
fn a_reply_past_the_size_limit_is_refused() {
    let mock = Mock::start(|_, out| {
        out.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        loop {
            out.write_all(&[b' '; 65536])?;
        }
    });
    mock.gate("wait --node n")
        .args(BRIEFLY)
        .run()
        .exits(3)
        .says("limit of 32 MiB");
}

#[test]
fn headers_are_read_up_to_their_limit() {
    each_at_once(
        [(60, 0, "is healthy"), (200, 3, "head is too large")],
        |(kib, code, text)| {
            let (filler, node) = ("x".repeat(kib << 10), healthy("n").to_string());
            let mock = Mock::start(move |_, out| {
                write!(
                    out,
                    "HTTP/1.1 200 OK\r\nfiller: {filler}\r\ncontent-length: {}\r\n\r\n{node}",
                    node.len()
                )
            });
            mock.gate("wait --node n").args(BRIEFLY).run().exits(code).says(text);
        },
    );
}

#[test]
fn retry_after_is_honoured_but_never_past_the_deadline() {
    let throttling = |status: u16, seconds: u64| {
        let count = AtomicUsize::new(0);
        Mock::start(move |_, out| match count.fetch_add(1, Ordering::SeqCst) {
            0 => write!(
                out,
                "HTTP/1.1 {status} X\r\nretry-after: {seconds}\r\ncontent-length: 0\r\n\r\n"
            ),
            _ => reply(out, 200, &healthy("n").to_string()),
        })
    };
    each_at_once([429, 500, 503], |status| {
        let mock = throttling(status, 3);
        mock.gate("wait --node n")
            .args(AT_ONCE)
            .run()
            .exits(0)
            .logs(&format!("answered {status}"));
        let requests = mock.requests();
        assert!(requests.len() == 2 && (requests[1].0 - requests[0].0).as_secs() >= 3);
    });
    throttling(429, 4_000_000_000)
        .gate("wait --node n")
        .args(BRIEFLY)
        .run()
        .exits(3)
        .ends_at(3.0)
        .says("answered 429");
}

#[test]
fn a_watch_that_is_refused_broken_silent_or_lying_changes_no_verdict() {
    let event = |ready, version: usize| {
        let mut node = with_conditions("n", &[("Ready", ready)]);
        node["metadata"]["resourceVersion"] = version.to_string().into();
        format!("{}\n", json!({"type": "MODIFIED", "object": node}))
    };
    let cases = ["refused", "broken", "silent", "lying"]
        .into_iter()
        .flat_map(|watch| [(watch, "True", "False", 0), (watch, "False", "True", 1)]);
    each_at_once(cases, |(watch, truth, lie, code)| {
        let node = with_conditions("n", &[("Ready", truth)]).to_string();
        let mock = Mock::start(move |head, out| match watch {
            _ if !head.contains("watch=true") => reply(out, 200, &node),
            "refused" => reply(out, 403, ""),
            "broken" => reply(out, 200, "{\"type\n"),
            "silent" => hang(),
            _ => {
                out.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
                (1..).try_for_each(|version| out.write_all(event(lie, version).as_bytes()).map(|()| sleep(0.02)))
            }
        });
        mock.gate("wait --node n --proof none --stable-for 2s --timeout 5s")
            .run()
            .exits(code)
            .never_says("restarted");
        let requests = mock.requests();
        assert!(requests.iter().any(|(_, head)| head.contains("watch=true")));
        assert!(requests.len() <= 16, "{watch}: {} requests in 5s", requests.len());
    });
}

#[test]
fn a_name_that_a_server_without_self_subject_review_only_denies_is_still_found() {
    let mock = Mock::start(|head, out| match head {
        _ if head.contains("selfsubjectreviews") => reply(out, 404, "404 page not found"),
        _ if head.contains("daemonsets") => reply(
            out,
            403,
            &json!({"kind": "Status", "message": "User \"system:node:n\" cannot get"}).to_string(),
        ),
        _ => reply(out, 200, &healthy("n").to_string()),
    });
    mock.gate("wait").args(AT_ONCE).run().exits(0).says("n is healthy");
}

#[test]
fn a_stray_reply_does_not_settle_the_name() {
    let count = AtomicUsize::new(0);
    let review = json!({"status": {"userInfo": {"username": "system:node:n"}}}).to_string();
    let mock = Mock::start(move |request, out| match count.fetch_add(1, Ordering::SeqCst) {
        0..3 => reply(out, 404, "404 page not found"),
        _ if request.contains("selfsubjectreviews") => reply(out, 201, &review),
        _ => reply(out, 200, &healthy("n").to_string()),
    });
    mock.gate("wait").args(AT_ONCE).run().exits(0).says("n is healthy");
}

#[test]
fn a_servers_path_is_kept_even_with_an_at_sign() {
    let mock = Mock::always(200, healthy("n").to_string());
    mock.gate("wait --node n")
        .args(AT_ONCE)
        .arg("--server")
        .arg(format!("{}/a@127.0.0.1:1/", mock.url))
        .run()
        .exits(0);
    assert!(mock.requests()[0].1.starts_with("GET /a@127.0.0.1:1/api/v1/nodes/n"));
}

#[test]
fn a_node_that_fails_during_a_slow_list_of_pods_does_not_pass() {
    let lists = AtomicUsize::new(0);
    let mock = Mock::start(move |request, out| {
        if request.contains("/pods") {
            lists.fetch_add(1, Ordering::SeqCst);
            return reply(out, 200, &list("Pod", json!([]), ""));
        }
        let ready = if lists.load(Ordering::SeqCst) == 0 {
            "True"
        } else {
            "False"
        };
        reply(out, 200, &with_conditions("n", &[("Ready", ready)]).to_string())
    });
    let run = mock.gate("wait --node n --critical-pods").args(BRIEFLY).run();
    run.exits(1).says("Ready=False");
}

#[test]
fn a_login_in_the_url_is_not_sent_in_the_clear() {
    let mock = Mock::always(200, healthy("n").to_string());
    let server = mock.url.replace("://", "://user:MARKED@");
    mock.gate("wait --node n")
        .args(AT_ONCE)
        .arg("--server")
        .arg(server)
        .run()
        .exits(0);
    assert!(!mock.requests()[0].1.to_lowercase().contains("authorization"));
}

#[test]
fn a_costly_list_of_pods_is_asked_for_less_often_however_much_the_node_changes() {
    let mock = Mock::start(|request, out| match request {
        _ if request.contains("/pods") => {
            sleep(0.7);
            reply(out, 200, &list("Pod", json!([]), ""))
        }
        _ if request.contains("watch=true") => {
            out.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            let event = |version: u32| json!({"type": "MODIFIED", "object": {"metadata": {"name": "n", "resourceVersion": version.to_string()}}});
            (1..).try_for_each(|version| writeln!(out, "{}", event(version)).map(|()| sleep(0.1)))
        }
        _ => reply(out, 200, &with_conditions("n", &[("Ready", "False")]).to_string()),
    });
    mock.gate("wait --node n --critical-pods --timeout 6s").run().exits(1);
    let requests = mock.requests();
    let count = |text: &str| requests.iter().filter(|(_, request)| request.contains(text)).count();
    assert!((1..=2).contains(&count("/pods")), "{} lists", count("/pods"));
}

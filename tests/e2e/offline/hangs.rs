//! Whatever hangs or breaks around it, the gate ends on time and with its verdict.

use crate::support::mock::{Mock, hang, list, reply};
use crate::support::node::{listener, with_conditions};
use crate::support::*;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

const WAIT: &str = "wait --node n --proof none --stable-for 0s --timeout 2s";

fn with_plugin(folder: &Path, script: &str) -> PathBuf {
    let plugin = write(folder.join("plugin"), script);
    let cluster = json!({"server": "https://127.0.0.1:1", "insecure-skip-tls-verify": true});
    let user = json!({"exec": {"command": "/bin/sh", "args": [plugin, "MARKED"]}});
    write(folder.join("config"), kubeconfig(cluster, user))
}

fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// The gate against a mock, inside a shell command in which it is `"$@"`.
fn redirected(mock: &Mock, folder: &Path, script: &str) -> Run {
    let shell = Gate::new("bash").args("-c").arg(script).arg("bash").arg(binary());
    shell
        .args(WAIT)
        .config("/dev/null")
        .arg("--server")
        .arg(&mock.url)
        .dir(folder)
        .run()
}

#[test]
fn a_connect_or_a_handshake_that_hangs_ends_on_time() {
    let (unanswered, full) = (listener(), listener());
    // With its backlog full, the kernel drops further connection attempts.
    rustix::net::listen(&full, 0).unwrap();
    let _queued = std::net::TcpStream::connect(full.local_addr().unwrap()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let config = with_plugin(folder.path(), r#"echo '{"status": {"token": "MARKED"}}'"#);
    each_at_once([unanswered, full], |listener| {
        let server = format!("https://{}", listener.local_addr().unwrap());
        gate(WAIT)
            .config(&config)
            .arg("--server")
            .arg(&server)
            .run()
            .exits(3)
            .ends_at(2.0)
            .says(&server)
            .never_says("MARKED");
    });
}

#[test]
fn a_trickling_body_ends_on_time() {
    let mock = Mock::start(|_, out| {
        out.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 99999\r\n\r\n")?;
        loop {
            out.write_all(b" ")?;
            sleep(0.1);
        }
    });
    mock.gate(WAIT).run().exits(3).ends_at(2.0).says(&mock.url);
}

#[test]
fn one_stuck_request_leaves_time_for_the_next() {
    let is_first = AtomicBool::new(true);
    let mock = Mock::start(move |_, out| {
        if is_first.swap(false, Ordering::SeqCst) {
            hang()
        } else {
            reply(out, 200, &healthy("n").to_string())
        }
    });
    mock.gate(WAIT)
        .args("--timeout 30s")
        .run()
        .exits(0)
        .logs("no answer from");
}

#[test]
fn a_plugin_that_hangs_is_ended_with_its_children() {
    let folder = tempfile::tempdir().unwrap();
    let config = with_plugin(
        folder.path(),
        "trap '' TERM; echo MARKED; echo MARKED >&2; /bin/sleep 20 & echo $$ $! >pids; wait",
    );
    let started = |timeout: &str| {
        let _ = std::fs::remove_file(folder.path().join("pids"));
        let running = gate(WAIT).args(timeout).config(&config).dir(&folder).start();
        eventually("the plugin starts", || {
            std::fs::read_to_string(folder.path().join("pids")).is_ok_and(|pids| pids.ends_with('\n'))
        });
        running
    };
    let assert_ended = || {
        sleep(0.3);
        assert!(!read(folder.path().join("pids")).split_whitespace().any(is_alive));
    };
    started("")
        .finish()
        .exits(3)
        .ends_at(2.0)
        .says("exec plugin /bin/sh")
        .never_says("MARKED");
    assert_ended();
    let running = started("--timeout 60s");
    running.child.signal(rustix::process::Signal::TERM);
    running.finish().exits(143);
    assert_ended();
}

#[test]
fn a_kubeconfig_on_a_stuck_pipe_ends_on_time() {
    let folder = tempfile::tempdir().unwrap();
    shell(&folder, "mkfifo pipe");
    each_at_once([2.0, 7.5], |timeout| {
        gate(&format!("wait --timeout {timeout}"))
            .config("pipe")
            .dir(&folder)
            .run()
            .exits(3)
            .ends_at(timeout)
            .says("kubeconfig pipe");
    });
    gate(WAIT)
        .config("/dev/zero")
        .run()
        .exits(3)
        .ends_at(2.0)
        .says("limit of 16 MiB");
}

#[test]
fn output_that_is_closed_full_or_never_read_does_not_change_the_verdict() {
    let node = |ready| Mock::always(200, with_conditions("n", &[("Ready", ready)]).to_string());
    let scripts = [
        r#""$@" >/dev/full 2>/dev/full"#,
        r#""$@" >&- 2>&-"#,
        r#"{ sleep 0.1; "$@" 2>&1; } | true; exit "${PIPESTATUS[0]}""#,
        r#"ulimit -f 0; "$@" >log 2>&1"#,
        r#"mkfifo pipe; exec 3<>pipe; dd if=/dev/zero of=pipe oflag=nonblock bs=1 2>/dev/null; "$@" >&3 2>&3"#,
    ];
    each_at_once(
        scripts
            .iter()
            .flat_map(|script| [(script, "True", 0), (script, "False", 1)]),
        |(script, ready, code)| {
            redirected(&node(ready), tempfile::tempdir().unwrap().path(), script)
                .exits(code)
                .assert(|run| run.seconds < 10.0, "no hang");
        },
    );
}

#[test]
fn progress_that_nobody_reads_does_not_hold_up_the_report() {
    let mock = Mock::always(200, with_conditions("n", &[("Ready", "False")]).to_string());
    let script =
        r#"mkfifo pipe; exec 3<>pipe; dd if=/dev/zero of=pipe oflag=nonblock bs=4096 2>/dev/null; exec "$@" 2>&3"#;
    redirected(&mock, tempfile::tempdir().unwrap().path(), script)
        .exits(1)
        .ends_at(2.0)
        .says("Ready=False");
}

#[test]
fn time_that_the_gate_spent_suspended_is_not_a_hold() {
    each_at_once(
        ["wait --node n", "wait --node n --critical-pods", "cluster"],
        |command| {
            let node = healthy("n");
            let mock = Mock::start(move |request, out| match request {
                _ if request.contains("/pods") => reply(out, 200, &list("Pod", json!([]), "")),
                _ if request.contains("/nodes/n") => reply(out, 200, &node.to_string()),
                _ => reply(out, 200, &list("Node", json!([node]), "")),
            });
            let running = mock
                .gate(command)
                .args("--proof none --stable-for 5s --timeout 9s")
                .start()
                .until("holding");
            running.child.signal(rustix::process::Signal::STOP);
            sleep(5.0);
            running.child.signal(rustix::process::Signal::CONT);
            running.finish().exits(1).says("overdue");
        },
    );
}

#[test]
fn a_renewal_from_while_the_gate_was_suspended_in_a_reading_is_no_proof() {
    let leases = AtomicUsize::new(0);
    let mock = Mock::start(move |head, out| {
        if head.contains("/leases/") {
            // One renewal is seen. The other, the kubelet's last, falls in the suspension.
            let renewal = leases.fetch_add(1, Ordering::SeqCst).min(2).to_string();
            let lease = json!({"kind": "Lease", "metadata": {"name": "n"}, "spec": {"renewTime": renewal}});
            return reply(out, 200, &lease.to_string());
        }
        if leases.load(Ordering::SeqCst) == 2 {
            sleep(2.0);
        }
        reply(out, 200, &healthy("n").to_string())
    });
    let running = mock.gate(WAIT).args("--proof lease --timeout 18s").start();
    let node_readings = || {
        mock.requests()
            .iter()
            .filter(|(_, head)| head.contains("/nodes/n"))
            .count()
    };
    eventually("the second reading of the Node", || node_readings() == 2);
    running.child.signal(rustix::process::Signal::STOP);
    sleep(12.0);
    running.child.signal(rustix::process::Signal::CONT);
    running.finish().exits(1).says("Lease not seen to renew");
}

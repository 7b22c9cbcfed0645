//! API servers that restart, lose etcd, keep an audit log, or serve with unusual certificates.

use crate::support::cluster::ADMIN_TOKEN;
use crate::support::node::{listener, on_this_machine};
use crate::support::process::Owned;
use crate::support::relay::{Mode, Relay};
use crate::support::*;
use serde_json::{Value, json};
use std::process::Command;
use std::time::Instant;

#[test]
#[ignore = "needs an API server"]
fn across_a_restart_with_proxy_variables_set_the_gate_opens_only_after_readyz_has_held() {
    let cluster = Cluster::start();
    cluster.create(healthy("control"));
    let (balancer, proxy) = (
        Relay::to(cluster.port, Mode::Silent),
        Relay::to(cluster.port, Mode::Silent),
    );
    let config = write(
        cluster.dir.join("balanced"),
        read(cluster.kubelet_config("control")).replace(&format!(":{}", cluster.port), &format!(":{}", balancer.port)),
    );
    let wait = gate("wait --proof none --api-ready --stable-for 4s --timeout 120s --server")
        .arg(format!("https://127.0.0.1:{}", cluster.port));
    let running = wait
        .config(config)
        .env("HTTPS_PROXY", format!("127.0.0.1:{}", proxy.port))
        .env("NO_PROXY", "a.test, ,")
        .start()
        .until("holding");
    cluster.order("stop-api");
    let mut running = running.until("no proxy, as loopback is exempt");
    cluster.order("start-api");
    let mut last_unready = Instant::now();
    eventually("/readyz is ok", || {
        let asked = Instant::now();
        assert!(running.is_running());
        cluster
            .try_call("GET", "/readyz", &Value::Null)
            .inspect_err(|_| last_unready = asked)
            .is_ok()
    });
    running.finish().exits(0).says("last restarted");
    assert!(last_unready.elapsed().as_secs() >= 4);
    assert_eq!(balancer.connections() + proxy.connections(), 0);

    cluster.order("freeze-etcd");
    cluster
        .wait("control", "--proof none --api-ready --stable-for 8s --timeout 20s")
        .run()
        .exits(1)
        .says("not ready (etcd");
}

#[test]
#[ignore = "needs an API server"]
fn the_server_sees_a_named_client_that_only_reads_and_asks_at_most_three_times_a_second() {
    let (cluster, audit) = Cluster::start_audited();
    let kubelet = listener();
    cluster.create(on_this_machine(healthy("busy"), &kubelet));
    let _renewals = cluster.keep_renewing("busy", 10);
    let api = cluster.api.clone();
    let _churn = cluster::Repeating::every(0.02, move || {
        api.patch("busy", json!({"metadata": {"annotations": {"at": now()}}}))
    });
    let seconds = cluster.wait("busy", "").run().exits(0).seconds;

    let requests = audit.requests();
    assert!(
        requests
            .iter()
            .all(|request| request["userAgent"] == concat!("node-gate/", env!("CARGO_PKG_VERSION")))
    );
    assert!(
        requests
            .iter()
            .all(|request| request["verb"] == "get" || request["verb"] == "watch")
    );
    // This short Lease is read every few seconds. With that, the poll alone makes up to 24 in the 15 s hold, so more
    // than that shows the watch waking the loop.
    assert!(requests.len() > 24, "{} requests", requests.len());
    // The first reading is not paced, and takes up to three.
    let most = 3 + 3 * seconds.ceil() as usize;
    assert!(requests.len() <= most, "{} requests in {seconds} s", requests.len());
}

#[test]
#[ignore = "needs an API server"]
fn a_ca_may_serve_and_a_server_key_that_the_tls_library_lacks_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let kinds = [
        ("ca", "rsa:2048"),
        ("rsa", "rsa:1024"),
        ("p521", "ec -pkeyopt ec_paramgen_curve:secp521r1"),
    ];
    let mut flags = Vec::new();
    for (name, key) in kinds {
        shell(
            &folder,
            &format!(
                "openssl req -x509 -newkey {key} -nodes -keyout {name}.key -out {name}.crt -subj /CN={name} -addext subjectAltName=DNS:{name}.test"
            ),
        );
        flags.push(format!(
            "--tls-sni-cert-key={0}/{name}.crt,{0}/{name}.key",
            folder.path().display()
        ));
    }
    let cluster = Cluster::start_with(&flags.iter().map(String::as_str).collect::<Vec<_>>());
    cluster.create(healthy("n"));
    each_at_once(
        [
            ("ca", 0, "is healthy"),
            ("rsa", 3, "RSA key below 2048 bits"),
            ("p521", 3, "P-521"),
        ],
        |(name, code, text)| {
            let server =
                json!({"certificate-authority": format!("{name}.crt"), "tls-server-name": format!("{name}.test")});
            let config = write(
                folder.path().join(name),
                cluster.config_text(server, json!({"token": ADMIN_TOKEN})),
            );
            Gate::new("kubectl")
                .args("get --raw /api/v1/nodes/n")
                .config(&config)
                .run()
                .exits(0);
            gate("wait --node n")
                .args(BRIEFLY)
                .config(config)
                .run()
                .exits(code)
                .says(text);
        },
    );
}

#[test]
#[ignore = "needs openssl"]
fn a_server_may_have_any_one_of_the_key_exchanges() {
    each_at_once(["X25519", "P-256", "P-384"], |group| {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        shell(
            &folder,
            "mkdir -p api/v1/nodes; openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out crt -subj /CN=api \
             -addext subjectAltName=IP:127.0.0.1",
        );
        let node = healthy("n").to_string();
        write(
            path("api/v1/nodes/n"),
            format!("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{node}", node.len()),
        );
        let serve = format!("s_server -HTTP -accept 127.0.0.1:0 -cert crt -key key -groups {group}");
        let _server = Owned::daemon(
            Command::new("openssl").args(serve.split(' ')).current_dir(&folder),
            &path("log"),
        );
        let address = || {
            read(path("log"))
                .lines()
                .find_map(|line| Some(line.strip_prefix("ACCEPT ")?.to_owned()))
        };
        eventually("the server listens", || address().is_some());
        let cluster = json!({"server": format!("https://{}", address().unwrap()), "certificate-authority": "crt"});
        let config = write(path("config"), kubeconfig(cluster, json!({})));
        gate("wait --node n").args(BRIEFLY).config(config).run().exits(0);
    });
}

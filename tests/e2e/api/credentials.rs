//! Credentials that are broken, and that heal. Every secret here holds the word MARKED.

use crate::support::cluster::ADMIN_TOKEN;
use crate::support::mock::{Mock, reply};
use crate::support::relay::{Mode, Relay};
use crate::support::*;
use serde_json::{Value, json};
use std::path::Path;

fn text(mut cluster: Value, user: Value) -> String {
    if cluster.get("certificate-authority-data").is_none() {
        cluster
            .as_object_mut()
            .unwrap()
            .entry("certificate-authority")
            .or_insert(json!(shared().dir.join("ca.crt")));
    }
    shared().config_text(cluster, user)
}

fn plugin(script: &str) -> Value {
    json!({"exec": {"command": "/bin/sh", "args": ["-c", script], "env": [{"name": "SECRET", "value": "MARKED"}, {"name": "PATH", "value": "/usr/bin:/bin"}]}})
}

/// Writes dated.crt and dated.key, for an administrator, valid between these dates.
fn issue_dated(folder: &Path, from: &str, until: &str) {
    write(
        folder.join("ca.cnf"),
        "[ca]\ndefault_ca=c\n[c]\ndatabase=index\nnew_certs_dir=.\nrand_serial=yes\ndefault_md=sha256\npolicy=p\nunique_subject=no\n[p]\nO=supplied\nCN=supplied\n",
    );
    let ca = shared().dir.join("ca");
    let ca = ca.display();
    shell(folder, &format!("touch index; openssl req -new -newkey ed25519 -nodes -keyout dated.key -subj /O=system:masters/CN=dated -out request
        openssl ca -batch -notext -config ca.cnf -cert {ca}.crt -keyfile {ca}.key -startdate {from} -enddate {until} -in request -out dated.crt"));
}

#[test]
#[ignore = "needs an API server"]
fn every_broken_form_names_its_cause_and_shows_no_secret() {
    let dir = &shared().dir;
    let (none, token, certificate) = (json!({}), json!({"token": "MARKED"}), dir.join("admin.crt"));
    let marked_key = write(
        dir.join("marked.key"),
        "-----BEGIN PRIVATE KEY-----\nMARKED!!\n-----END PRIVATE KEY-----\n",
    );
    let pair = |key: Value| {
        text(
            none.clone(),
            json!({"client-certificate": certificate, "client-key": key}),
        )
    };
    let echo = Mock::tls(dir, |head, out| {
        let header = head.lines().find(|line| line.starts_with("authorization")).unwrap();
        reply(out, 500, &json!({"kind": "Status", "message": header}).to_string())
    });
    let cases = [
        (
            "users:\n- user:\n    token: MARKED\n   oops: [MARKED".to_owned(),
            "not valid YAML at line 4",
        ),
        ("MARKED".into(), "not a YAML mapping"),
        ("token:\u{a0}MARKED".into(), "line 1 has a no-break space"),
        ("users:\n\t- MARKED".into(), "line 2 has a tab"),
        (String::new(), "empty or unfinished"),
        (text(none.clone(), json!("MARKED")), "users[0].user"),
        (text(none.clone(), json!({"token": ["MARKED"]})), "users[0].user.token"),
        (text(none.clone(), json!({"token": "MARKED\nMARKED"})), "line break"),
        (
            text(none.clone(), json!({"tokenFile": "MARKED"})),
            "tokenFile: it does not exist",
        ),
        (text(none.clone(), token.clone()), "answered 401"),
        (
            text(
                none.clone(),
                json!({"auth-provider": {"name": "gcp", "config": {"access-token": "MARKED"}}}),
            ),
            "auth-provider gcp",
        ),
        (
            text(
                none.clone(),
                json!({"client-certificate": certificate, "client-key-data": "MARKED!"}),
            ),
            "not valid base64",
        ),
        (pair(json!(marked_key)), "no complete PEM private key"),
        (
            pair(json!(read(&marked_key).replace('\n', " "))),
            "client-key: it does not exist",
        ),
        (
            text(
                none.clone(),
                json!({"client-certificate": read(&marked_key).replace('\n', " ")}),
            ),
            "looks like content",
        ),
        (pair(json!(dir.join("ca.key"))), "does not belong"),
        (pair(Value::Null), "no client-key"),
        (
            text(none.clone(), plugin("echo $SECRET; echo $SECRET >&2; exit 7 # MARKED")),
            "exit status: 7",
        ),
        (
            text(none.clone(), plugin(r#"echo '{"status": "MARKED"}'"#)),
            "no ExecCredential",
        ),
        (
            text(none.clone(), plugin("yes MARKED")),
            "printed more than the limit of 16 MiB",
        ),
        (
            text(none.clone(), plugin("trap '' PIPE; yes MARKED; sleep 60")),
            "printed more than the limit of 16 MiB",
        ),
        (
            text(none.clone(), json!({"exec": {"command": "/no/plugin --token MARKED"}})),
            "cannot start exec plugin /no/plugin",
        ),
        (
            text(
                json!({"server": "https://user:MARKED@127.0.0.1:1/?token=MARKED"}),
                token.clone(),
            ),
            "https://127.0.0.1:1 (no proxy): Connection refused",
        ),
        (
            text(json!({"server": "https://user:MARKED"}), token.clone()),
            "not a URL",
        ),
        (
            text(json!({"server": format!("127.0.0.1:{}", shared().port)}), token.clone()),
            "answered 401",
        ),
        (text(json!({"server": echo.url}), token.clone()), "Bearer (secret)"),
        (
            text(json!({"proxy-url": "http://user:MARKED@127.0.0.1:1"}), token.clone()),
            "through proxy http://127.0.0.1:1 from proxy-url",
        ),
        (
            text(json!({"proxy-url": "socks5://user:MARKED@127.0.0.1:1"}), token.clone()),
            "through proxy socks5://127.0.0.1:1",
        ),
        (
            text(json!({"proxy-url": "ftp://user:MARKED@127.0.0.1:1"}), token.clone()),
            "must begin with",
        ),
        (
            text(json!({"certificate-authority": certificate}), token.clone()),
            "not signed by a trusted",
        ),
        (
            text(json!({"certificate-authority-data": "TUFSS0VE"}), token.clone()),
            "no complete PEM certificate",
        ),
        (
            text(json!({"tls-server-name": "wrong.test"}), token.clone()),
            "not valid for name",
        ),
        (
            text(
                json!({"certificate-authority": dir.join("server.crt"), "tls-server-name": "wrong.test"}),
                token.clone(),
            ),
            "not valid for name",
        ),
        (
            text(json!({"insecure-skip-tls-verify": true}), token.clone()),
            "sets both",
        ),
    ];
    each_at_once(cases.into_iter().enumerate(), |(index, (content, cause))| {
        let config = write(dir.join(format!("broken-{index}")), content);
        gate("wait --node n --timeout 4s")
            .config(config)
            .run()
            .exits(3)
            .says(cause)
            .never_says("MARKED");
    });
    let content = text(none, token);
    gate("wait --timeout 1s")
        .config(&content)
        .run()
        .exits(3)
        .says("looks like content")
        .never_says("MARKED");
    gate("wait --timeout 1s")
        .env("KUBECONFIG", &content)
        .run()
        .exits(3)
        .says("looks like content")
        .never_says("MARKED");
}

#[test]
#[ignore = "needs an API server"]
fn a_server_whose_ca_has_a_key_that_the_tls_library_lacks_is_refused_with_that_cause() {
    let cases = [
        ("rsa:1024", "RSA key below 2048 bits"),
        ("ec -pkeyopt ec_paramgen_curve:P-521", "P-521"),
    ];
    each_at_once(cases, |(key, cause)| {
        let folder = tempfile::tempdir().unwrap();
        let script = format!(
            "openssl req -x509 -newkey {key} -nodes -keyout ca.key -subj /CN=ca -out ca.crt
            openssl req -newkey ed25519 -nodes -keyout server.key -subj /CN=api |
                openssl x509 -req -CA ca.crt -CAkey ca.key -extfile <(echo subjectAltName=IP:127.0.0.1) -out server.crt"
        );
        shell(&folder, &script);
        let mock = Mock::tls(folder.path(), |_, out| reply(out, 200, &healthy("n").to_string()));
        let cluster = json!({"server": mock.url, "certificate-authority": "ca.crt"});
        let config = write(folder.path().join("config"), kubeconfig(cluster, json!({})));
        gate("wait --node n")
            .args(BRIEFLY)
            .config(config)
            .run()
            .exits(3)
            .says(cause);
    });
}

#[test]
#[ignore = "needs an API server"]
fn a_kubeconfig_and_certificate_that_come_late_and_in_pieces_are_picked_up() {
    shared().create(healthy("pieces"));
    let folder = tempfile::tempdir().unwrap();
    let (config, pem) = (folder.path().join("config"), folder.path().join("both.pem"));
    let content = text(
        json!({}),
        json!({"client-certificate": "both.pem", "client-key": "both.pem"}),
    );
    shared().kubelet_config("pieces");
    let both = read(shared().dir.join("pieces.crt")) + &read(shared().dir.join("pieces.key"));
    let mut running = gate("wait")
        .args(AT_ONCE)
        .config(&config)
        .start()
        .until("config: it does not exist");
    for (file, content, next) in [
        (&config, &content[..50], "not valid YAML"),
        (&config, &content, "both.pem: it does not exist"),
        (&pem, &both[..200], "no complete PEM"),
    ] {
        write(file, content);
        running = running.until(next);
    }
    write(pem, both);
    running.finish().exits(0).says("pieces is healthy");
}

#[test]
#[ignore = "needs an API server"]
fn an_out_of_date_certificate_is_named_with_its_date_and_its_replacement_is_picked_up() {
    shared().create(healthy("dated"));
    let folder = tempfile::tempdir().unwrap();
    let config = write(
        folder.path().join("config"),
        text(
            json!({}),
            json!({"client-certificate": "dated.crt", "client-key": "dated.key"}),
        ),
    );
    issue_dated(folder.path(), "20900101000000Z", "20910101000000Z");
    gate("wait --node dated")
        .args(BRIEFLY)
        .config(&config)
        .run()
        .exits(3)
        .says("not yet valid, until 2090-01-01");
    issue_dated(folder.path(), "20200101000000Z", "20210203000000Z");
    let running = gate("wait --node dated")
        .args(AT_ONCE)
        .config(&config)
        .start()
        .until("expired on 2021-02-03");
    issue_dated(folder.path(), "20200101000000Z", "99991231235959Z");
    running.finish().exits(0);
}

#[test]
#[ignore = "needs an API server"]
fn a_plugin_is_asked_again_after_a_hang_or_a_401_and_not_otherwise() {
    shared().create(healthy("plugged"));
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        r#"echo >>runs; case $(wc -l <runs) in 1) sleep 60 ;; 2) t=MARKED-stale ;; *) t={ADMIN_TOKEN} ;; esac
        sleep 60 & echo "{{\"status\": {{\"token\": \"$t\"}}}}""#
    );
    let config = write(folder.path().join("config"), text(json!({}), plugin(&script)));
    let run = gate("wait --node plugged --proof none --stable-for 3s --timeout 40s")
        .config(config)
        .dir(&folder)
        .run();
    run.exits(0)
        .logs("did not end within 5s")
        .logs("answered 401")
        .never_says("MARKED");
    assert_eq!(read(folder.path().join("runs")).lines().count(), 3);
}

#[test]
#[ignore = "needs an API server"]
fn a_working_connection_is_reused_and_outlasts_a_damaged_kubeconfig() {
    let relay = Relay::to(shared().port, Mode::Open);
    let config = write(shared().dir.join("reused"), read(shared().kubelet_config("reused")));
    let running = gate("wait --proof none --stable-for 4s --timeout 40s")
        .args(&relay.flag())
        .config(&config)
        .start()
        .until("not registered");
    sleep(2.0);
    shared().create(healthy("reused"));
    let running = running.until("holding");
    write(config, "{");
    running.finish().exits(0).never_says("restarted");
    assert_eq!(relay.connections(), 2, "one for the poll and one for the watch");
}

#[test]
#[ignore = "needs an API server"]
fn no_credential_is_sent_in_the_clear() {
    let mock = Mock::always(200, healthy("n").to_string());
    let config = write(
        shared().dir.join("clear"),
        text(json!({"server": mock.url}), json!({"token": "MARKED"})),
    );
    gate("wait --node n").args(AT_ONCE).config(config).run().exits(0);
    assert!(!mock.requests()[0].1.contains("MARKED"));
}

//! Every form goes to the real kubectl and to the gate, against the real API server.

use crate::support::cluster::ADMIN_TOKEN;
use crate::support::*;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// A folder with the CA, an administrator's certificate and key, and a Node to ask for.
struct Bench {
    dir: PathBuf,
    node: &'static str,
    expects_refusal: bool,
}

impl Bench {
    fn new(node: &'static str) -> Self {
        shared().create(healthy(node));
        shell(
            &shared().dir,
            &format!("mkdir {node}; cp ca.* admin.crt admin.key {node}"),
        );
        Self {
            dir: shared().dir.join(node),
            node,
            expects_refusal: false,
        }
    }

    fn file(&self, content: impl AsRef<[u8]>) -> PathBuf {
        write(self.dir.join("config"), content)
    }

    fn text(&self, cluster: Value, user: Value) -> String {
        shared().config_text(cluster, user)
    }

    fn base64(&self, file: &str, width: u32) -> String {
        shell(&self.dir, &format!("base64 -w {width} {file}"))
    }

    /// `key` is a command that writes a private key.
    fn issue(&self, key: &str, options: &str) -> Value {
        let request = "openssl req -new -key k.pem -subj /O=system:masters/CN=k";
        shell(
            &self.dir,
            &format!(
                "{key} >k.pem; {request} | openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial 7 -days 1 {options} -out c.pem"
            ),
        );
        json!({"client-certificate": "c.pem", "client-key": "k.pem"})
    }

    /// kubectl must accept it. Returns what the gate made of it.
    #[track_caller]
    fn both(&self, form: &str, flags: &str, list: impl AsRef<Path>) -> Run {
        let prepared = |command: Gate| {
            command
                .args(flags)
                .env("KUBECONFIG", list.as_ref())
                .env("HOME", &self.dir)
                .env("SSL_CERT_FILE", "/dev/null")
                .env("SSL_CERT_DIR", "/none")
        };
        prepared(
            Gate::new("kubectl")
                .args("get --raw")
                .arg(format!("/api/v1/nodes/{}", self.node)),
        )
        .run()
        .assert(|run| run.code == Some(0), &format!("kubectl to accept {form}"));
        let patience = if self.expects_refusal {
            "--timeout 3s"
        } else {
            "--timeout 2m"
        };
        prepared(gate("wait --node").arg(self.node).args(AT_ONCE).args(patience))
            .run()
            .never_says("MARKED")
    }

    #[track_caller]
    fn accepted(&self, form: &str, content: impl AsRef<[u8]>) {
        self.both(form, "", self.file(content))
            .assert(|run| run.code == Some(0), &format!("the gate to accept {form}"));
    }
}

fn ca() -> Value {
    json!({"certificate-authority": "ca.crt"})
}

const V3: &str = "-extfile <(echo extendedKeyUsage=clientAuth)";

#[test]
#[ignore = "needs an API server"]
fn tokens_and_server_settings() {
    let bench = Bench::new("forms-tokens");
    let (token, port) = (json!({"token": ADMIN_TOKEN}), shared().port);
    write(bench.dir.join("token"), format!("{ADMIN_TOKEN}\r\n"));
    shell(
        &bench.dir,
        "{ echo a comment; cat ../server.crt ca.crt; } | sed 's/$/\\r/' >bundle.pem",
    );
    for (form, cluster, user) in [
        (
            "a token file that ends in a newline",
            ca(),
            json!({"tokenFile": "token"}),
        ),
        (
            "a stale token beside a tokenFile",
            ca(),
            json!({"token": "MARKED-stale", "tokenFile": "./token"}),
        ),
        (
            "an empty token",
            ca(),
            json!({"token": "", "client-certificate": "admin.crt", "client-key": "admin.key", "exec": null}),
        ),
        (
            "empty cluster fields",
            json!({"certificate-authority": "ca.crt", "certificate-authority-data": "", "tls-server-name": "", "proxy-url": ""}),
            token.clone(),
        ),
        (
            "wrapped base64",
            json!({"certificate-authority-data": bench.base64("ca.crt", 64)}),
            token.clone(),
        ),
        (
            "a CRLF bundle with a comment",
            json!({"certificate-authority": "bundle.pem"}),
            token.clone(),
        ),
        (
            "a pinned leaf",
            json!({"certificate-authority": "../server.crt"}),
            token.clone(),
        ),
        (
            "no verification and no CA store",
            json!({"insecure-skip-tls-verify": true}),
            token.clone(),
        ),
        (
            "a tls-server-name",
            json!({"certificate-authority": "ca.crt", "tls-server-name": "api.a.test"}),
            token.clone(),
        ),
        (
            "a host name and a trailing slash",
            json!({"certificate-authority": "ca.crt", "server": format!("https://LOCALHOST:{port}/")}),
            token.clone(),
        ),
        (
            "impersonation",
            ca(),
            json!({"token": ADMIN_TOKEN, "as": "someone", "as-groups": ["system:masters"], "as-user-extra": {"a.test/b": ["c"]}}),
        ),
        (
            "extensions and unknown keys",
            json!({"certificate-authority": "ca.crt", "new": 1, "extensions": [{"name": "a", "extension": {"b": 1}}]}),
            token.clone(),
        ),
    ] {
        bench.accepted(form, bench.text(cluster, user));
    }
}

#[test]
#[ignore = "needs an API server"]
fn client_certificates_and_keys() {
    let bench = Bench::new("forms-keys");
    for (form, key, options) in [
        ("k3s's SEC1 key", "openssl ecparam -name prime256v1 -genkey -noout", V3),
        (
            "a P-384 key after its parameters",
            "openssl ecparam -name secp384r1 -genkey",
            V3,
        ),
        ("a PKCS#8 RSA key", "openssl genpkey -algorithm RSA", V3),
        ("a PKCS#1 RSA key", "openssl genrsa -traditional 3072", V3),
        ("an Ed25519 key", "openssl genpkey -algorithm ed25519", V3),
        ("a mislabelled key", "openssl genpkey -algorithm RSA", V3),
        ("an X.509 v1 certificate", "openssl genrsa 2048", ""),
    ] {
        let user = bench.issue(key, options);
        if form.contains("mislabelled") {
            shell(&bench.dir, "sed -i 's/PRIVATE KEY/RSA PRIVATE KEY/' k.pem");
        }
        bench.accepted(form, bench.text(ca(), user));
    }
    shell(&bench.dir, "cat admin.crt admin.key >both.pem");
    bench.accepted(
        "kubeadm's combined PEM",
        bench.text(
            ca(),
            json!({"client-certificate": "both.pem", "client-key": "both.pem"}),
        ),
    );
    let inline = json!({"client-certificate-data": bench.base64("admin.crt", 0), "client-key-data": bench.base64("admin.key", 76)});
    bench.accepted("inline data", bench.text(ca(), inline));
}

#[test]
#[ignore = "needs an API server"]
fn keys_that_the_tls_library_lacks_are_named() {
    let bench = Bench {
        expects_refusal: true,
        ..Bench::new("forms-lacking")
    };
    for (kind, key) in [
        ("RSA-1024", "openssl genrsa 1024"),
        ("P-521", "openssl ecparam -name secp521r1 -genkey -noout"),
    ] {
        let config = bench.file(bench.text(ca(), bench.issue(key, V3)));
        bench
            .both(kind, "", config)
            .exits(3)
            .says(&format!("the client-key is {kind}"));
    }
}

#[test]
#[ignore = "needs an API server"]
fn exec_plugins() {
    let bench = Bench::new("forms-plugins");
    let credential = |version: &str, status: Value| json!({"kind": "ExecCredential", "apiVersion": format!("client.authentication.k8s.io/{version}"), "status": status});
    let pair = json!({"clientCertificateData": read(bench.dir.join("admin.crt")), "clientKeyData": read(bench.dir.join("admin.key"))});
    write(
        bench.dir.join("v1"),
        credential(
            "v1",
            json!({"token": ADMIN_TOKEN, "expirationTimestamp": "9999-12-31T23:59:59Z"}),
        )
        .to_string(),
    );
    write(bench.dir.join("v1beta1"), credential("v1beta1", pair).to_string());
    let script =
        r#"echo MARKED >&2; case "$KUBERNETES_EXEC_INFO" in *https://127.0.0.1*) cat "$FOLDER/$1$EMPTY" ;; esac"#;
    write_script(bench.dir.join("bin/plugin"), script);
    for version in ["v1", "v1beta1"] {
        let exec = json!({"apiVersion": format!("client.authentication.k8s.io/{version}"), "command": "./bin/plugin", "args": [version], "interactiveMode": "IfAvailable",
            "provideClusterInfo": true, "env": [{"name": "FOLDER", "value": bench.dir}, {"name": "EMPTY", "value": ""}]});
        bench.accepted(version, bench.text(ca(), json!({"exec": exec})));
    }
    let unused = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "/bin/false", "env": null, "args": null});
    bench.accepted(
        "a token beside a plugin",
        bench.text(ca(), json!({"token": ADMIN_TOKEN, "exec": unused})),
    );
}

#[test]
#[ignore = "needs an API server"]
fn the_ways_in_which_people_save_yaml() {
    let bench = Bench::new("forms-yaml");
    let yaml = read(shared().admin_config());
    let json = bench.text(ca(), json!({"token": ADMIN_TOKEN}));
    let windows = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    let context = |index| {
        format!("- name: c{index}\n  context: {{cluster: local, user: local, namespace: x, a: b, c: d, e: f}}\n")
    };
    let contexts: String = (0..15_000).map(context).collect();
    let block = format!(
        "certificate-authority-data: |\n      {}\n    old:",
        bench.base64("ca.crt", 64).trim().replace('\n', "\n      ")
    );
    for (form, content) in [
        ("CRLF and a BOM", windows.clone().into_bytes()),
        ("UTF-16 LE", utf16(&windows, u16::to_le_bytes)),
        ("UTF-16 BE", utf16(&windows, u16::to_be_bytes)),
        ("CR alone", yaml.replace('\n', "\r").into()),
        ("no last newline", yaml.trim().into()),
        (
            "comments, markers and trailing space",
            format!("%YAML 1.1\n# é\n---\n{}...\n", yaml.replace('\n', " \t# note\n\n")).into(),
        ),
        (
            "indented throughout",
            format!("  {}", yaml.replace('\n', "\n  ")).into(),
        ),
        (
            "a second document",
            format!("{yaml}---\ncurrent-context: other\n").into(),
        ),
        (
            "a second document that is broken",
            format!("{yaml}---\n{{a: [\n").into(),
        ),
        (
            "duplicate keys",
            format!(
                "current-context: other\n{}",
                yaml.replace("    server:", "    server: https://127.0.0.1:1\n    server:")
            )
            .into(),
        ),
        (
            "anchors and a merge",
            format!(
                "base: &name local\nmore: &more {{user: *name}}\n{}",
                yaml.replace("user: local}", "<<: *more}")
            )
            .into(),
        ),
        (
            "many aliases",
            format!("x: &a b\nz: [{}]\n{yaml}", "*a,".repeat(200)).into(),
        ),
        (
            "15,000 contexts",
            yaml.replace("contexts:\n", &format!("contexts:\n{contexts}")).into(),
        ),
        ("a block scalar", yaml.replace("certificate-authority:", &block).into()),
        (
            "a YAML 1.1 boolean",
            yaml.replace("certificate-authority:", "insecure-skip-tls-verify: yes\n    old:")
                .into(),
        ),
        (
            "nulls",
            format!(
                "{}preferences:\nextensions: ~\n",
                yaml.replace("    client-key:", "    token:\n    as-groups: null\n    client-key:")
            )
            .into(),
        ),
        ("no kind", yaml.replace("apiVersion: v1\nkind: Config\n", "").into()),
        (
            "tags",
            yaml.replace("current-context: local", "current-context: !!str local")
                .into(),
        ),
        ("a name like a date", yaml.replace(" local", " 2024-01-02").into()),
        (
            "JSON with tabs",
            format!("{:#}", serde_json::from_str::<Value>(&json).unwrap())
                .replace("  ", "\t")
                .into(),
        ),
    ] {
        bench.accepted(form, content);
    }
    let wait = |content: &[u8]| {
        gate("wait --node forms-yaml")
            .args(BRIEFLY)
            .config(bench.file(content))
            .run()
    };
    wait(format!("---\n# a template's header\n---\n{yaml}").as_bytes()).exits(0);
    wait(&utf16(&yaml, u16::to_le_bytes)).exits(3).says("save it as UTF-8");
}

#[test]
#[ignore = "needs an API server"]
fn lists_contexts_servers_and_pipes() {
    let bench = Bench::new("forms-flags");
    let token = json!({"token": ADMIN_TOKEN});
    let first = write(bench.dir.join("elsewhere/first"), "kind: Config\ncurrent-context: c\n");
    let second = bench.file(
        bench
            .text(ca(), token.clone())
            .replace(r#""current-context":"c""#, r#""current-context":"other""#),
    );
    let list = format!("/no/such/file::{}:/dev/null:{}", first.display(), second.display());
    bench.both("a list with a missing entry", "", list).exits(0);
    bench.both("--context", "--context c", second).exits(0);

    let replaced =
        json!({"certificate-authority": "ca.crt", "server": "https://127.0.0.1:1", "tls-server-name": "wrong.test"});
    bench
        .both(
            "--server",
            &format!("--server https://127.0.0.1:{}", shared().port),
            bench.file(bench.text(replaced, token)),
        )
        .exits(0);

    // The 404 makes the gate read its kubeconfig again, which a pipe allows only once.
    let script = format!(r#"exec "$0" wait --node absent {BRIEFLY} --kubeconfig <(cat "$1")"#);
    Gate::new("bash")
        .arg("-c")
        .arg(script)
        .arg(binary())
        .arg(shared().admin_config())
        .run()
        .exits(1)
        .says("not registered");
}

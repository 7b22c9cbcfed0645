use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs root and scripts/build"]
fn the_binary_runs_in_an_empty_chroot() {
    in_sandbox(|| {
        let (cluster, root) = (Cluster::empty(), tempfile::tempdir().unwrap());
        cluster.create(healthy("n"));
        std::fs::copy(repository("dist/node-gate"), root.path().join("node-gate")).unwrap();
        let authority = json!({"certificate-authority-data": shell(&cluster.dir, "base64 ca.crt")});
        write(
            root.path().join("config"),
            cluster.config_text(authority, json!({"token": cluster::ADMIN_TOKEN})),
        );
        let wait = || {
            Gate::new("chroot")
                .arg(root.path())
                .args("/node-gate wait --node n")
                .config("/config")
        };
        wait().args(AT_ONCE).run().exits(0);
        wait().args("--timeout 2s").run().exits(3).says("/proc");
    });
}

#[test]
#[ignore = "needs root, scripts/dist and a kubelet"]
fn the_deb_installs_gates_a_real_kubelet_and_is_removed() {
    in_sandbox(|| {
        let machine = Machine::running();
        shell(
            "/run",
            "mkdir upper work; mount -t overlay overlay -o lowerdir=/usr,upperdir=upper,workdir=work /usr",
        );
        // Where /lib is not a link into /usr, the unit would land on the real machine.
        assert!(std::fs::canonicalize("/lib").unwrap().starts_with("/usr"));
        Gate::new("dpkg")
            .args("--no-triggers --path-include=* --install")
            .arg(package("deb"))
            .run()
            .exits(0);
        let installed = |arguments: &str| Gate::bare("/usr/bin/node-gate").args(arguments).dir("/").run().exits(0);
        let record =
            || machine.cluster.node(kubelet::NODE).unwrap()["metadata"]["annotations"]["node-gate/record"].clone();
        installed("wait --stable-for 0s").says("agents-0 is healthy");
        installed("pre-stop");
        assert!(record().is_string());
        installed("post-start --stable-for 0s").says("agents-0 is healthy");
        assert!(record().is_null());

        shell(
            "/usr/share/man/man1",
            "ls node-gate.1.gz node-gate-{wait,pre-stop,post-start,reset}.1.gz",
        );
        for completions in [
            "bash-completion/completions/node-gate",
            "zsh/vendor-completions/_node-gate",
            "fish/vendor_completions.d/node-gate.fish",
        ] {
            assert!(
                read(format!("/usr/share/{completions}")).contains("post-start"),
                "{completions}"
            );
        }
        shell(
            "/usr/share/node-gate",
            "ls canary.yaml rbac/{nodes,update}.yaml systemd/node-gate.service.d/{k3s,kubelet}.conf",
        );
        let units = "/lib/systemd/system/node-gate{.service,-record.service,-re{boot,check}.{service,timer}}";
        shell("/", &format!("systemd-analyze verify --recursive-errors=no {units}"));
        assert_eq!(
            shell(
                "/",
                &format!("grep -rl /usr/local {units} /usr/share/node-gate || test $? = 1")
            ),
            ""
        );
        shell(
            "/",
            "dpkg --no-triggers --remove node-gate; test ! -e /usr/bin/node-gate",
        );
    });
}

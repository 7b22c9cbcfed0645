use super::{BYPASS, PROGRAM, both_logs_end_with};
use crate::support::bosh::{Stop, hook, install, pre_stop};
use crate::support::*;
use serde_json::{Value, json};

#[test]
#[ignore = "needs root and Ruby"]
fn it_keeps_an_inline_kubeconfig_secret_and_can_be_softened_or_bypassed() {
    in_sandbox(|| {
        let cluster = Cluster::empty();
        let kubeconfig = read(cluster.config_for("inline", json!({"token": cluster::NODE_TOKEN})));
        let with = |post_start: Value| install(json!({"kubeconfig": kubeconfig, "post_start": post_start}));
        with(json!({"timeout": 3}));
        both_logs_end_with(
            hook("post-start").run().exits(1).never_says("MARKED"),
            "by-token is not healthy",
        );
        with(json!({"timeout": 3, "warn_only": true}));
        both_logs_end_with(hook("post-start").run().exits(0), "not registered");
        with(json!({"enabled": false}));
        hook("post-start").run().exits(0).never_says("MARKED");
        install(json!({"kubeconfig_path": "/no such/file", "post_start": {"timeout": 1}}));
        both_logs_end_with(hook("post-start").run().exits(3), "/no such/file");

        with(json!({}));
        let running = hook("post-start").start().until("not registered");
        assert!(!shell("/", "cat /proc/[0-9]*/cmdline 2>/dev/null || true").contains("MARKED"));
        write(BYPASS, "");
        both_logs_end_with(running.finish().exits(0), "bypassed");
    });
}

#[test]
#[ignore = "needs root and Ruby"]
fn a_bypass_lapses_after_an_hour_even_if_the_program_is_broken() {
    in_sandbox(|| {
        install(json!({"post_start": {"timeout": 2}}));
        let touched = |when: &str| {
            shell(
                "/",
                &format!("mkdir -p \"$(dirname {BYPASS})\"; touch --date '{when}' {BYPASS}"),
            );
            hook("post-start").run()
        };
        both_logs_end_with(touched("58 minutes ago").exits(0), "bypassed").says("58m");
        touched("2 hours ago").exits(3).says("lapsed");

        // Bash runs an empty file, as a crash can leave one, as a script that succeeds.
        write(PROGRAM, "");
        both_logs_end_with(touched("58 minutes ago").exits(0), "bypassed");
        for when in ["61 minutes ago", "72 hours ago"] {
            both_logs_end_with(touched(when).exits(3).says("lapsed"), "no verdict");
        }
        touched("2 days").exits(3).says("lapsed");
        pre_stop(Stop::Update).run().exits(3).says("lapsed");
        std::fs::remove_file(BYPASS).unwrap();
        both_logs_end_with(hook("post-start").run().exits(3).never_says("lapsed"), "no verdict");
    });
}

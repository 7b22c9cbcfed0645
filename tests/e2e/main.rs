//! End-to-end tests of the built program. The first part of a test's name says what it needs.
//!
//! All but `offline` are ignored by a plain `cargo test`. scripts/test runs them, and there a missing part fails.

mod support;

/// Nothing but the program.
mod offline {
    mod check;
    mod floods;
    mod hangs;
    mod replies;
    mod usage;
}

/// etcd, kube-apiserver, kubectl and openssl. These share one cluster.
mod api {
    mod credentials;
    mod kubeconfigs;
    mod pods;
    mod wait;
}

/// The same, and the scheduler and controller manager. Each has a cluster to itself.
mod fleet {
    mod can_stop;
    mod cluster;
    mod deregister;
    mod evidence;
    mod manifests;
    mod servers;
    mod status;
}

/// `pre-stop`, `post-start` and `reset` on stand-in Nodes, with an API server. No address of theirs is this machine's,
/// so the probes never run.
mod update {
    mod baseline;
    mod check_commands;
    mod compare;
    mod cordon;
    mod devices;
    mod drain;
    mod drain_consent;
    mod drain_refusals;
    mod drain_workloads;
    mod dry_run;
    mod halt;
    mod interrupted;
    mod last_write;
    mod leaving;
    mod overtaken;
    mod owner;
    mod park;
    mod past;
    mod record;
    mod relapse;
    mod scale_down_guards;
    mod scenarios;
    mod turns;
}

/// Ruby, ansible-playbook and an API server.
mod tools {
    mod ansible;
    mod bosh_job;
}

/// What scripts/dist and `scripts/bosh-release --stage-only` leave in dist, and an API server.
mod shipped {
    mod bosh;
    mod install;
    mod manual;
    mod scripts;
}

/// Root, and a kubelet, containerd and systemd.
mod root {
    mod bosh_hooks;
    mod kubelet;
    mod network;
    mod own_machine;
    mod packages;
    mod systemd;
}

/// Root, and nodes that run real pods: containerd, runc, the CNI plugins, kube-proxy, CoreDNS and busybox.
mod pods {
    mod ansible;
    mod canary;
    mod compare;
    mod drain;
    mod host;
    mod network;
    mod rollout;
    mod surge;
    mod walkthrough;
    mod workloads;
}

/// The same, and QEMU, mmdebstrap and the .deb that scripts/dist makes.
mod vm;

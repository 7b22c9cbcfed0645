//! End-to-end tests of the built program. The first part of a test's name says what it needs.
//!
//! All but `offline` are ignored by a plain `cargo test`. scripts/test runs them, and there a missing part fails.

mod support;

/// Nothing but the program.
mod offline {
    mod check;
    mod usage;
}

/// etcd, kube-apiserver, kubectl and openssl.
mod api {
    mod wait;
}

/// Those, a kubelet, containerd and root.
mod root {
    mod kubelet;
}

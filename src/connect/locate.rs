//! Finds the kubeconfig. The search is run again after every failure, since the file can appear late.

use super::{Source, kubeconfig};
use crate::fault::Fault;
use crate::text;
use kube::config::Kubeconfig;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// Where kubelets keep their own kubeconfig.
const KUBELET_PATHS: [&str; 10] = [
    "/var/vcap/store/k3s-datadir/agent/kubelet.kubeconfig",
    "/var/vcap/jobs/kubelet/config/kubeconfig",
    "/var/lib/rancher/k3s/agent/kubelet.kubeconfig",
    "/var/lib/rancher/rke2/agent/kubelet.kubeconfig",
    "/etc/kubernetes/kubelet.conf",
    "/run/k0s/nllb/kubeconfig.yaml",
    "/run/k0s/kubelet-direct.conf",
    "/var/lib/k0s/kubelet.conf",
    "/var/snap/microk8s/current/credentials/kubelet.config",
    "/var/lib/kubelet/kubeconfig",
];

/// Where control-plane nodes keep the administrator's kubeconfig.
const ADMIN_PATHS: [&str; 6] = [
    "/var/vcap/store/k3s-datadir/k3s.yaml",
    "/etc/kubernetes/admin.conf",
    "/etc/rancher/k3s/k3s.yaml",
    "/etc/rancher/rke2/rke2.yaml",
    "/var/lib/k0s/pki/admin.conf",
    "/var/snap/microk8s/current/credentials/client.config",
];

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Default)]
pub struct Located {
    pub config: Kubeconfig,
    /// For messages: "kubeconfig /etc/kubernetes/kubelet.conf".
    pub label: String,
}

pub fn locate(source: &Source) -> Result<Located, Fault> {
    if let Some(path) = &source.kubeconfig {
        return at(path);
    }
    if let Some(list) = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        return merged(Path::new(&list));
    }
    let admins = ADMIN_PATHS.iter().filter(|_| source.as_admin).map(PathBuf::from);
    let kubelets = KUBELET_PATHS
        .iter()
        .filter(|_| source.may_use_kubelets)
        .map(PathBuf::from);
    // Not `home_dir`: with HOME unset it asks NSS, which can hang or crash a static program.
    let home = std::env::var_os("HOME")
        .filter(|home| !home.is_empty())
        .map(|home| Path::new(&home).join(".kube/config"));
    let mut denied = None;
    for path in admins.chain(kubelets).chain(home) {
        match rustix::fs::access(&path, rustix::fs::Access::READ_OK) {
            Ok(()) => match at(&path) {
                // OpenShift keeps the kubelet's other settings under the name that kubeadm gives its kubeconfig.
                Ok(located) if located.config.kind.as_deref() == Some("KubeletConfiguration") => {}
                located => return located,
            },
            Err(rustix::io::Errno::ACCESS) => denied = denied.or(Some(path)),
            Err(_) => {}
        }
    }
    let is_plain = source.server.as_ref().is_some_and(|url| url.starts_with("http://"));
    match (in_cluster(), denied) {
        (Some(located), _) => located,
        // As with `kubectl proxy`, which needs neither a CA nor a credential.
        _ if is_plain => Ok(Located {
            config: Kubeconfig::default(),
            label: "--server".into(),
        }),
        (None, Some(path)) => at(&path),
        (None, None) if source.may_use_kubelets => Err(Fault::new(
            "no kubeconfig found in KUBECONFIG, the kubelet's usual places or ~/.kube/config",
        )
        .next_step(
            "give --kubeconfig; if the kubelet has yet to write its own, look for a pending CSR (kubectl get csr)",
        )),
        // For these commands the kubelet's own comes last: it is enough only in a cluster that `manifests` has prepared.
        (None, None) => locate(&Source {
            may_use_kubelets: true,
            ..source.clone()
        }),
    }
}

/// The kubelet's own kubeconfigs on this machine.
pub fn kubelets() -> impl Iterator<Item = Located> {
    KUBELET_PATHS.iter().filter_map(|path| at(Path::new(path)).ok())
}

fn at(path: &Path) -> Result<Located, Fault> {
    Ok(Located {
        config: kubeconfig::read(path)?,
        label: format!("kubeconfig {}", text::path(path)),
    })
}

/// As in kubectl, a missing file is skipped and the first to set a value wins.
fn merged(list: &Path) -> Result<Located, Fault> {
    let label = format!("KUBECONFIG {}", text::path(list));
    let is_missing = |path: &Path| {
        path.metadata()
            .is_err_and(|error| error.kind() != ErrorKind::PermissionDenied)
    };
    let present: Vec<PathBuf> = std::env::split_paths(list).filter(|path| !is_missing(path)).collect();
    if present.is_empty() {
        return Err(Fault::new(format!("{label} names no file that exists")));
    }
    let mut config = Kubeconfig::default();
    for path in present {
        let mut next = kubeconfig::read(&path)?;
        // kube refuses to merge files that differ in their kind.
        next.kind = None;
        let unmergeable = |_| Fault::new(format!("the files in {label} cannot be merged"));
        config = config.merge(next).map_err(unmergeable)?;
    }
    Ok(Located { config, label })
}

fn in_cluster() -> Option<Result<Located, Fault>> {
    let host = std::env::var("KUBERNETES_SERVICE_HOST")
        .ok()
        .filter(|host| !host.is_empty())?;
    let port = std::env::var("KUBERNETES_SERVICE_PORT").ok()?;
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    let config = serde_json::json!({
        "current-context": "pod",
        "contexts": [{"name": "pod", "context": {"cluster": "pod", "user": "pod"}}],
        "clusters": [{"name": "pod", "cluster": {"server": format!("https://{host}:{port}"), "certificate-authority": "ca.crt"}}],
        "users": [{"name": "pod", "user": {"tokenFile": "token"}}],
    });
    let config = kubeconfig::parse(&config.to_string(), Path::new(SERVICE_ACCOUNT)).map_err(Fault::new);
    Some(config.map(|config| Located {
        config,
        label: "the pod's service account".into(),
    }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_place() {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference.md")).unwrap();
        for path in super::KUBELET_PATHS.into_iter().chain(super::ADMIN_PATHS) {
            assert!(manual.contains(path), "docs/reference.md lacks {path}");
        }
    }
}

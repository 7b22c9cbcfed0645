//! The flags that say where the cluster is.

use super::Url;
use clap::Args;
use std::path::PathBuf;

#[derive(Args, Clone, Default)]
pub struct Source {
    /// The kubeconfig [default: KUBECONFIG; the kubelet's own, where that is enough; ~/.kube/config; in-cluster]
    #[arg(long, value_name = "PATH")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub context: Option<String>,
    /// The API server to ask, in place of the kubeconfig's
    #[arg(long, value_name = "URL", value_parser = parse_server, hide_short_help = true)]
    pub server: Option<String>,
    /// Where the kubelet's credential is not enough, use the administrator's kubeconfig if this machine has one
    #[arg(long, hide_short_help = true)]
    pub as_admin: bool,
    #[arg(skip)]
    pub may_use_kubelets: bool,
}

fn parse_server(text: &str) -> Result<String, &'static str> {
    Url::server(text).map(|_| text.to_owned())
}

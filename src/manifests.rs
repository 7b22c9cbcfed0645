//! `manifests`: prints what prepares a cluster. The files in `templates` are the one source.

use crate::api::{Cluster, Role};
use crate::connect::{REQUEST_LIMIT, Source, end_plugin};
use crate::fault::Fault;
use crate::text;
use clap::Args;
use std::io::Write;

const CANARY: &str = include_str!("../templates/canary.yaml");
const TURNS: &str = include_str!("../templates/rbac/turns.yaml");
const DRAINS: &str = include_str!("../templates/rbac/nodes.yaml");
const SURGES: &str = include_str!("../templates/surge.yaml");

const ROLES: [(&str, &str); 5] = [
    ("wait", include_str!("../templates/rbac/wait.yaml")),
    ("can-stop", include_str!("../templates/rbac/can-stop.yaml")),
    ("cluster", include_str!("../templates/rbac/cluster.yaml")),
    ("update", include_str!("../templates/rbac/update.yaml")),
    ("deregister", include_str!("../templates/rbac/deregister.yaml")),
];

const EXIT_UNSEEN: u8 = 3;

#[derive(Args)]
pub struct Options {
    /// Add what a drain needs. Nodes can then read every pod, with its environment values
    #[arg(long)]
    drain: bool,
    /// The canary's image, which can be any busybox
    #[arg(long, value_name = "IMAGE", value_parser = parse_image)]
    image: Option<String>,
    /// Print only a service account with this role, for a machine that has no kubelet's credential
    #[arg(long, value_name = "NAME", value_parser = ROLES.map(|(name, _)| name), conflicts_with_all = ["drain", "image"])]
    role: Option<String>,
    #[command(flatten)]
    source: Source,
}

fn parse_image(text: &str) -> Result<String, &'static str> {
    let (image, is_allowed) = (text.trim(), |c: char| {
        c.is_ascii_alphanumeric() || "._-/:@[]".contains(c)
    });
    if image.is_empty() || image.contains("://") || !image.chars().all(is_allowed) {
        return Err("expected an image's name, such as registry.example/busybox:1.37");
    }
    Ok(image.to_owned())
}

fn canary(image: Option<&String>) -> String {
    let with_image = |line: &str| match (line.split_once("image: "), image) {
        (Some((indent, _)), Some(image)) if indent.trim().is_empty() => format!("{indent}image: \"{image}\"\n"),
        _ => line.to_owned(),
    };
    CANARY.split_inclusive('\n').map(with_image).collect()
}

/// kubectl goes on after a kind that the server lacks, and would then grant the right without its policy.
fn has_admission_policies(source: &Source) -> Result<bool, Fault> {
    let cluster = Cluster::new(source.clone(), Role::PEERS, Default::default());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Fault::new(format!("cannot start: {error}")))?;
    let answer =
        runtime.block_on(async { tokio::time::timeout(REQUEST_LIMIT * 3, cluster.has_admission_policies()).await });
    end_plugin();
    answer.unwrap_or_else(|_| Err(Fault::new("there was no answer in time")))
}

pub fn run(options: &Options) -> Result<u8, String> {
    let role = ROLES.iter().find(|(name, _)| Some(*name) == options.role.as_deref());
    let mut out = role.map_or_else(
        || canary(options.image.as_ref()) + TURNS,
        |(_, role)| (*role).to_owned(),
    );
    let mut exit_code = 0;
    if options.drain {
        out += DRAINS;
        let answer = has_admission_policies(&options.source);
        let why = match &answer {
            Ok(true) => None,
            Ok(false) => Some("this server has no ValidatingAdmissionPolicy, which came with Kubernetes 1.30".into()),
            Err(fault) => Some(format!(
                "the server could not be asked whether it has admission policies: {}",
                fault.cause
            )),
        };
        exit_code = if answer.is_ok() { 0 } else { EXIT_UNSEEN };
        match why {
            None => out += SURGES,
            Some(why) => {
                let note =
                    format!("the policy and role that move a single replica with no gap are left out, since {why}");
                let _ = writeln!(std::io::stderr(), "note: {}", text::clean(&note));
            }
        }
    }
    let written = std::io::stdout().write_all(out.as_bytes());
    written
        .map(|()| exit_code)
        .map_err(|error| format!("cannot write the manifests: {error}"))
}

//! Runs a kubeconfig's exec plugin.
//!
//! kube's own runner blocks the thread, cannot be stopped, and puts the plugin's output in its errors.

use super::files;
use super::settings::Credential;
use crate::api::object::bounded::or_default;
use crate::fault::Fault;
use crate::text;
use kube::config::{Cluster, ExecAuthCluster, ExecConfig};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::json;
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::SystemTime;
use tokio::io::AsyncReadExt;

/// The running plugin's process group, or 0. It is global so that the watchdog can end it too.
static GROUP: AtomicI32 = AtomicI32::new(0);

/// Ends the running plugin and all that it started.
pub fn end_plugin() {
    if let Some(group) = Pid::from_raw(GROUP.swap(0, Ordering::SeqCst)) {
        let _ = kill_process_group(group, Signal::KILL);
    }
}

struct EndOnDrop;

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        end_plugin();
    }
}

#[derive(Clone, PartialEq)]
pub struct Plugin {
    command: String,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
    install_hint: Option<String>,
}

#[derive(Deserialize)]
struct Output {
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    #[serde(deserialize_with = "or_default")]
    token: String,
    #[serde(deserialize_with = "or_default")]
    client_certificate_data: String,
    #[serde(deserialize_with = "or_default")]
    client_key_data: String,
    expiration_timestamp: Option<String>,
}

impl Plugin {
    pub fn new(exec: &ExecConfig, cluster: &Cluster) -> Result<Self, Fault> {
        let mut info =
            json!({"kind": "ExecCredential", "apiVersion": exec.api_version, "spec": {"interactive": false}});
        if exec.provide_cluster_info {
            let cluster = ExecAuthCluster::try_from(cluster)
                .ok()
                .and_then(|cluster| serde_json::to_value(cluster).ok());
            info["spec"]["cluster"] =
                cluster.ok_or_else(|| Fault::new("cannot read the certificate-authority for the exec plugin"))?;
        }
        let variables = exec.env.iter().flatten().filter_map(|entry| {
            Some((
                entry.get("name")?.clone(),
                entry.get("value").cloned().unwrap_or_default(),
            ))
        });
        Ok(Self {
            command: exec
                .command
                .clone()
                .ok_or_else(|| Fault::new("the kubeconfig's exec plugin has no command"))?,
            arguments: exec.args.clone().unwrap_or_default(),
            environment: variables
                .chain([("KUBERNETES_EXEC_INFO".into(), info.to_string())])
                .collect(),
            install_hint: exec.install_hint.clone(),
        })
    }

    /// Only the first word: the rest would be arguments in the wrong place, and those can be secret.
    pub fn label(&self) -> String {
        format!(
            "exec plugin {}",
            text::path(Path::new(self.command.split_whitespace().next().unwrap_or_default()))
        )
    }

    /// The credential, and when it expires.
    pub async fn run(&self) -> Result<(Credential, Option<SystemTime>), Fault> {
        let output = self.output().await?;
        let unusable = || self.fault("printed no ExecCredential with a token or a certificate");
        let Output { status } = serde_json::from_slice(&output).map_err(|_| unusable())?;
        let credential = Credential {
            identity: (!status.client_certificate_data.is_empty())
                .then_some((status.client_certificate_data, status.client_key_data)),
            authorization: (!status.token.is_empty()).then(|| ("Bearer", status.token.trim().to_owned())),
        };
        let expires = status
            .expiration_timestamp
            .and_then(|time| time.parse::<k8s_openapi::jiff::Timestamp>().ok());
        if credential == Credential::default() {
            Err(unusable())
        } else {
            Ok((credential, expires.map(SystemTime::from)))
        }
    }

    async fn output(&self) -> Result<Vec<u8>, Fault> {
        // It gets none of our streams: its words may be secret, and it must not hold the caller's pipes open.
        let mut child = tokio::process::Command::new(&self.command)
            .args(&self.arguments)
            .envs(self.environment.iter().cloned())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| Fault {
                next_step: self.install_hint.as_deref().map(text::quote),
                ..Fault::new(format!("cannot start {}: {error}", self.label()))
            })?;
        GROUP.store(
            child.id().and_then(|id| id.try_into().ok()).unwrap_or(0),
            Ordering::SeqCst,
        );
        let _end = EndOnDrop;
        let mut output = Vec::new();
        let stdout = child.stdout.take();
        let read = async {
            // Dropping the pipe at the limit stops a plugin that never ends its output.
            if let Some(stdout) = stdout {
                let _ = stdout.take(files::SIZE_LIMIT).read_to_end(&mut output).await;
            }
        };
        let exit = async {
            let status = child.wait().await;
            // Whatever it left behind would keep the pipe open.
            end_plugin();
            status
        };
        match tokio::join!(read, exit).1 {
            Ok(status) if status.success() => Ok(output),
            Ok(status) => Err(self.fault(&format!("failed with {status}"))),
            Err(error) => Err(self.fault(&format!("was lost: {error}"))),
        }
    }

    pub fn fault(&self, what: &str) -> Fault {
        Fault::new(format!("{} {what}", self.label()))
            .next_step("run the plugin by hand to read its output, which is hidden here because it can hold secrets")
    }
}

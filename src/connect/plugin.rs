//! Runs a kubeconfig's exec plugin.
//!
//! kube's own runner blocks the thread, cannot be stopped, and puts the plugin's output in its errors.

use super::credential::Credential;
use super::files;
use crate::fault::Fault;
use crate::text;
use k8s_openapi::jiff::Timestamp;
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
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
        let no_command = || Fault::new("the kubeconfig's exec plugin has no command");
        let mut environment = Vec::new();
        for variable in exec.env.iter().flatten() {
            let field = |key| variable.get(key).cloned().unwrap_or_default();
            environment.push((field("name"), field("value")));
        }
        environment.push(("KUBERNETES_EXEC_INFO".into(), info.to_string()));
        Ok(Self {
            command: exec.command.clone().ok_or_else(no_command)?,
            arguments: exec.args.clone().unwrap_or_default(),
            environment,
            install_hint: exec.install_hint.clone(),
        })
    }

    /// Only the first word: the rest would be arguments in the wrong place, and those can be secret.
    pub fn label(&self) -> String {
        let program = self.command.split_whitespace().next().unwrap_or_default();
        format!("exec plugin {}", text::path(Path::new(program)))
    }

    /// The credential, and when it expires.
    pub async fn run(&self) -> Result<(Credential, Option<SystemTime>), Fault> {
        let output = self.output().await?;
        let unusable = || self.fault("printed no ExecCredential with a token or a certificate");
        let Output { status } = serde_json::from_slice(&output).map_err(|_| unusable())?;
        let certificate = status.client_certificate_data.filter(|pem| !pem.is_empty());
        let token = status.token.filter(|token| !token.is_empty());
        if certificate.is_none() && token.is_none() {
            return Err(unusable());
        }
        let credential = Credential {
            identity: certificate.map(|certificate| (certificate, status.client_key_data.unwrap_or_default())),
            authorization: token.map(|token| ("Bearer", token.trim().to_owned())),
        };
        let expires = status.expiration_timestamp.and_then(|time| time.parse().ok());
        Ok((credential, expires.map(|time: Timestamp| time.into())))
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
        GROUP.store(child.id().unwrap_or(0).cast_signed(), Ordering::SeqCst);
        let _end = EndOnDrop;
        let mut stdout = child.stdout.take().map(|pipe| pipe.take(files::SIZE_LIMIT + 1));
        let read = async {
            let mut output = Vec::new();
            if let Some(stdout) = &mut stdout {
                let _ = stdout.read_to_end(&mut output).await;
            }
            if output.len() as u64 > files::SIZE_LIMIT {
                return Err(format!(
                    "printed more than the limit of {} MiB",
                    files::SIZE_LIMIT >> 20
                ));
            }
            Ok(output)
        };
        let exit = async {
            let status = child.wait().await.map_err(|error| format!("was lost: {error}"))?;
            // Whatever it left behind would keep the pipe open.
            end_plugin();
            status.success().then_some(()).ok_or(format!("failed with {status}"))
        };
        let (output, ()) = tokio::try_join!(read, exit).map_err(|what| self.fault(&what))?;
        Ok(output)
    }

    pub fn fault(&self, what: &str) -> Fault {
        Fault::new(format!("{} {what}", self.label()))
            .next_step("run the plugin by hand to read its output, which is hidden here because it can hold secrets")
    }
}

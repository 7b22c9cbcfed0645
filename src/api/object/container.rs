//! A container's status, without the messages that can hold secrets.

use super::{bounded, timestamp};
use serde::{Deserialize, Deserializer};
use std::time::Duration;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    #[serde(deserialize_with = "bounded::text")]
    pub(super) name: String,
    #[serde(rename = "containerID", deserialize_with = "bounded::text")]
    pub(super) id: String,
    pub restart_count: i64,
    pub(super) state: ContainerState,
    pub(super) last_state: ContainerState,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct ContainerState {
    #[serde(deserialize_with = "waiting")]
    pub(super) waiting: Option<Cause>,
    pub(super) running: Option<Running>,
    #[serde(deserialize_with = "terminated")]
    pub(super) terminated: Option<Cause>,
}

/// The kubelet's messages for these name only objects. Others can quote a hook's output, a command or its environment.
const REASONS_WITH_SAFE_MESSAGES: [&str; 6] = [
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
];

fn waiting<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Cause>, D::Error> {
    let mut cause = Option::<Cause>::deserialize(input)?;
    if let Some(cause) = cause
        .as_mut()
        .filter(|cause| !REASONS_WITH_SAFE_MESSAGES.contains(&&*cause.reason))
    {
        cause.message.clear();
    }
    Ok(cause)
}

/// A termination message is the container's own output, which can hold secrets. It is never read, so it cannot be shown.
fn terminated<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Cause>, D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Terminated {
        #[serde(deserialize_with = "bounded::text")]
        reason: String,
        exit_code: i64,
        #[serde(deserialize_with = "bounded::text")]
        started_at: String,
        #[serde(deserialize_with = "bounded::text")]
        finished_at: String,
    }
    Ok(Option::<Terminated>::deserialize(input)?.map(|ended| Cause {
        reason: ended.reason,
        message: format!("exit code {}", ended.exit_code),
        lasted: timestamp(&ended.finished_at).and_then(|end| super::age(&ended.started_at, end)),
    }))
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Running {
    #[serde(deserialize_with = "bounded::text")]
    pub(super) started_at: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cause {
    #[serde(deserialize_with = "bounded::text")]
    pub reason: String,
    #[serde(deserialize_with = "bounded::text")]
    pub message: String,
    /// How long the run that ended so had lasted.
    #[serde(skip)]
    pub(super) lasted: Option<Duration>,
}

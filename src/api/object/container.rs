//! A container's status. Its messages can hold secrets, so only those that are known not to are ever shown.

use super::{age, api_structs, timestamp};
use std::time::Duration;

/// The kubelet's messages for these name only objects. Others can quote a hook's output, a command or its environment.
const REASONS_WITH_SAFE_MESSAGES: [&str; 6] = [
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
];

api_structs!(
    pub struct Container {
        pub(super) name: String,
        #[serde(rename = "containerID")]
        pub(super) id: String,
        pub restart_count: i64,
        pub(super) state: ContainerState,
        pub(super) last_state: ContainerState,
    }

    pub(super) struct ContainerState {
        pub(super) waiting: Option<Box<Cause>>,
        pub(super) running: Option<Running>,
        pub(super) terminated: Option<Box<Cause>>,
    }

    pub(super) struct Running {
        pub(super) started_at: String,
    }

    /// Why a container waits, or how its run has ended.
    pub struct Cause {
        pub reason: String,
        message: String,
        exit_code: Option<i64>,
        started_at: String,
        finished_at: String,
    }
);

impl Cause {
    /// A termination message is the container's own output, so the exit code stands in its place.
    pub fn safe_message(&self) -> String {
        match self.exit_code {
            Some(code) => format!("exit code {code}"),
            None if REASONS_WITH_SAFE_MESSAGES.contains(&&*self.reason) => self.message.clone(),
            None => String::new(),
        }
    }

    /// How long the run that ended so had lasted.
    pub(super) fn lasted(&self) -> Option<Duration> {
        age(&self.started_at, timestamp(&self.finished_at)?)
    }
}

//! What the engine has to know of a command before it runs it.

use super::options::{Live, ThisNode};
use super::{CLEAN_UP, PATIENT_CLEAN_UP};
use crate::connect::Source;
use std::path::Path;
use std::time::Duration;

pub struct Setup {
    pub(super) command: &'static str,
    /// Said of the node when it does not pass: "is not healthy".
    pub(super) refusal: &'static str,
    pub(super) live: Live,
    /// `None` for a command that is about the whole cluster.
    pub(super) this: Option<ThisNode>,
    /// The credential for reading other nodes, if it is not the main one.
    pub(super) peers: Option<Source>,
    /// False for a command that judges things as they are now, so that the time which it took says nothing.
    pub(super) waits_for_a_pass: bool,
    /// How long before the timeout the last wait ends.
    pub(super) reserve: Duration,
}

impl Setup {
    pub fn new(command: &'static str, refusal: &'static str, live: &Live) -> Self {
        Self {
            command,
            refusal,
            live: live.clone(),
            this: None,
            peers: None,
            waits_for_a_pass: true,
            reserve: Duration::ZERO,
        }
    }

    pub fn about(mut self, this: &ThisNode) -> Self {
        self.this = Some(this.clone());
        self
    }

    pub fn with_kubelets_credential(mut self) -> Self {
        self.live.source.may_use_kubelets = true;
        self
    }

    /// For a command that writes to its own Node and reads others. `--as-admin` then covers only the reading.
    pub fn with_peers(mut self, kubeconfig: Option<&Path>) -> Self {
        if let Some(path) = kubeconfig {
            self.peers = Some(Source {
                kubeconfig: Some(path.into()),
                ..Source::default()
            });
        } else if self.live.source.as_admin && self.live.source.kubeconfig.is_none() {
            self.peers = Some(self.live.source.clone());
        }
        self.live.source.as_admin = false;
        self
    }

    pub fn without_waiting(mut self) -> Self {
        self.waits_for_a_pass = false;
        self
    }

    /// Keeps time to clean up, but never so much that a hold which fits the timeout could not end.
    pub fn cleaning_up(mut self, hold: Duration) -> Self {
        let wanted = (self.live.timeout / 10).clamp(CLEAN_UP, PATIENT_CLEAN_UP);
        self.reserve = wanted.min(self.live.timeout.saturating_sub(hold) / 4);
        self
    }
}

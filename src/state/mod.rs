//! A node's life cycle in an update: its record, turn, cordon and halt.
//!
//! This is the only source of patches to the Node. It reads no clock and sends no request, so every order of events can
//! be played in a test.

mod halt;
mod last_pass;
mod next_state;
mod node_state;
mod patch;
mod record;
mod refusal;
mod repeated_keys;
mod run;
mod step;
mod stored_baseline;
mod transition;

pub use halt::{halt_text, halt_time_and_reason};
pub use last_pass::{LastPass, RECENT};
pub use node_state::{CordonOwner, NodeState, Phase};
pub use patch::Patch;
pub use record::{Record, Suspect, Unreadable};
pub use refusal::Refusal;
pub use run::{Answer, Run};
pub use step::{Recording, Step};
pub use stored_baseline::StoredBaseline;
pub use transition::patch_for;

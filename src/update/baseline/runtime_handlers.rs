//! The container runtime's handlers, which RuntimeClasses name.

use super::recorded::{Comparison, Names, Present, Recorded, counted};
use crate::engine::{Assessment, Check, Finding, State};
use crate::text;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuntimeHandlers(Names);

impl Recorded for RuntimeHandlers {
    /// The entry with no name only repeats the default handler.
    fn take(&mut self, present: &Present<'_>) {
        let named = present.node.runtime_handlers.iter().filter(|name| !name.is_empty());
        self.0.extend(named.cloned());
    }

    fn compare(&self, comparison: &Comparison<'_>, out: &mut Assessment) {
        let present = &comparison.present.node.runtime_handlers;
        // A runtime that reports handlers at all reports the default one.
        if present.is_empty() && !self.0.is_empty() {
            let detail = "not compared, since this runtime or kubelet reports none, as containerd before 2.0 does";
            return out.add(Finding::new(Check::Loss, "runtime handlers", State::Note, detail));
        }
        for handler in self.0.iter().filter(|handler| !present.contains(handler)) {
            let name = format!("runtime-handler/{handler}");
            let detail = "the container runtime no longer has this handler";
            let loss = comparison.loss(&name, detail, "check the runtime's configuration");
            out.add(loss.brief(format!("{} is gone", text::quote(&name))));
        }
    }

    fn is_valid(&self) -> bool {
        !self.0.contains("")
    }

    fn describe(&self) -> Option<String> {
        counted(self.0.len(), "runtime handler")
    }
}

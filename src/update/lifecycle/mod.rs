//! Reads this node's own Node, and sends the patches that `state` makes. It decides nothing about them.

mod copy;
mod event;
mod writes;

pub use writes::{HAND_BACK, PARK, RECORD, TURN};

use crate::api::{Node, Operation};
use crate::engine::{Blocked, Check, Context, Ending, Finding, Outcome, Reading, Stage, Waiting};
use crate::fault::{Fault, Kind, Seen};
use crate::health::this_machine;
use crate::host;
use crate::state::{Answer, NodeState, Patch, Refusal, Run, Step, patch_for};
use copy::Copies;
use k8s_openapi::api::core::v1 as core;
use std::cell::{Cell, Ref, RefCell};
use std::time::Duration;

pub const BETWEEN_TRIES: Duration = Duration::from_millis(200);

/// This node's Node, and where it stands.
#[derive(Clone)]
pub struct OwnNode {
    pub node: Node,
    pub state: NodeState,
    /// Why this run may write nothing to it, if it may not.
    pub objection: Option<Refusal>,
}

impl OwnNode {
    /// A refusal's finding. It names the file, if the record that cannot be read is the copy.
    pub fn refusal_finding(&self, refusal: &Refusal) -> Finding {
        let finding = refusal.finding();
        if !self.state.is_from_copy || !matches!(refusal, Refusal::Unreadable(_)) {
            return finding;
        }
        let file = host::shown_path_of_copy(&self.node.name);
        let detail = format!("the Node was registered anew, and the copy of its record, {file}, cannot be read");
        let step = "run node-gate reset, which removes the copy";
        Check::Record.fail("copy", detail).next_step(step)
    }
}

pub struct Lifecycle {
    run: RefCell<Run>,
    copies: Copies,
    /// It changes nothing, on the Node or on this machine.
    is_dry_run: bool,
    /// As of the latest reading.
    has_objection: Cell<bool>,
}

impl Lifecycle {
    pub fn new(owner: Option<String>, is_dry_run: bool) -> Self {
        Self {
            run: Run::new(format!("{:016x}", fastrand::u64(..)), owner).into(),
            copies: Copies::default(),
            is_dry_run,
            has_objection: Cell::new(false),
        }
    }

    pub fn run(&self) -> Ref<'_, Run> {
        self.run.borrow()
    }

    pub async fn read(&self, cx: &Context) -> Seen<OwnNode> {
        match cx.cluster.node(&cx.name().await?.name).await? {
            Some(node) => self.observe(cx, node).await.map(Some),
            None => Ok(None),
        }
    }

    /// For a Node that was read just now.
    pub async fn observe(&self, cx: &Context, node: Node) -> Result<OwnNode, Fault> {
        let state = self.copies.state_of(&node).await;
        self.run.borrow_mut().observe(&state);
        let objection = this_machine::refusal_to_write(&cx.name().await?, &node).or_else(|| self.run().refusal(&state));
        if objection.is_none() && !state.is_from_copy && !self.is_dry_run {
            self.copies.follow(cx, &node).await;
        }
        self.has_objection.set(objection.is_some());
        Ok(OwnNode { node, state, objection })
    }

    /// The next reading of a stage. It ends the wait at once where no later reading could let this run go on.
    pub async fn next<S: Stage>(&self, waiting: &mut Waiting<'_, S>) -> Result<Reading<S>, Blocked> {
        loop {
            match waiting.next().await? {
                Some(reading) if !reading.has_passed() && self.has_objection.get() => return Err(Blocked),
                Some(reading) => return Ok(reading),
                None => {}
            }
        }
    }

    /// Why this step could not be taken, if it could not.
    pub fn refusal(&self, own: &OwnNode, step: &Step) -> Option<Refusal> {
        patch_for(&own.state, step, &self.run()).err()
    }

    /// Takes a step that this reading calls for. A failure blocks the wait until the next reading. Returns whether the
    /// Node is now as the step wants it.
    pub async fn take<S: Stage>(
        &self,
        waiting: &mut Waiting<'_, S>,
        reading: &Reading<S>,
        own: &OwnNode,
        step: &Step,
    ) -> bool {
        let (cx, write) = (waiting.context(), writes::write_of(step));
        let planned = patch_for(&own.state, step, &self.run());
        let result = match planned {
            Err(refusal) => {
                waiting.add_finding(own.refusal_finding(&refusal));
                return false;
            }
            Ok(None) => Ok(()),
            Ok(Some(patch)) => {
                let target = writes::target_of(step, &own.state, &patch);
                cx.act(reading, write, &target, self.send(cx, own, &patch)).await
            }
        };
        match &result {
            Ok(()) => cx.journal.confirm(write),
            Err(fault) => waiting.retry(writes::failure(step, fault), fault),
        }
        result.is_ok()
    }

    /// Takes a command's last step, on readings of its own, until it is done or the caller's time is over.
    pub async fn finish_with(&self, cx: &Context, step: &Step) {
        let write = writes::write_of(step);
        cx.journal
            .note_refusal(write, "", &Fault::new("there was no answer in time"));
        loop {
            cx.cluster.begin_round(None);
            match self.read_and_take(cx, step).await {
                // An undo can take two patches, so only a reading shows that it is complete.
                Ok(true) if matches!(step, Step::Undo { .. }) => {}
                Ok(_) => return cx.journal.confirm(write),
                Err(fault) if fault.is_lasting_denial() => return,
                Err(_) => tokio::time::sleep(BETWEEN_TRIES.max(cx.cluster.pace.retry_after())).await,
            }
        }
    }

    /// Returns whether there was anything to write.
    async fn read_and_take(&self, cx: &Context, step: &Step) -> Result<bool, Fault> {
        let write = writes::write_of(step);
        let own = self.read(cx).await;
        let own = own.inspect_err(|fault| cx.journal.note_refusal(write, "", fault))?;
        let Some(own) = own.filter(|own| own.objection.is_none()) else {
            return Ok(false);
        };
        let planned = patch_for(&own.state, step, &self.run());
        if planned == Ok(None) && matches!(step, Step::Halt(_)) && own.state.is_halted() {
            // The halt that stands is this one word for word, and the report still has to show it.
            cx.journal.note(write, Outcome::Done);
        }
        let Ok(Some(patch)) = planned else { return Ok(false) };
        cx.journal.forget_refusals(write);
        let target = writes::target_of(step, &own.state, &patch);
        cx.journal.send(write, &target, self.send(cx, &own, &patch)).await?;
        Ok(true)
    }

    /// Has the API server check a step's write without making it. Returns the finding that would block.
    pub async fn try_out(&self, cx: &Context, own: &OwnNode, step: &Step) -> Option<Finding> {
        let patch = patch_for(&own.state, step, &self.run()).ok()??;
        let fault = self.request(cx, own, &patch).await.err()?;
        // A real run would read the Node again, and write once more.
        (fault.kind != Kind::Conflict).then(|| writes::failure(step, &fault))
    }

    async fn request(&self, cx: &Context, own: &OwnNode, patch: &Patch) -> Result<Node, Fault> {
        let operation = Operation::to::<core::Node>("patch", None, &own.node.name);
        let body = kube::api::Patch::Merge(patch.body());
        let node: Node = cx.cluster.patch(operation, body, self.is_dry_run).await?;
        if !patch.is_shown_by(&node) {
            let cause = "the API server took the write, but the Node does not show it";
            return Err(Fault::of(Kind::Unanswered, cause));
        }
        Ok(node)
    }

    async fn send(&self, cx: &Context, own: &OwnNode, patch: &Patch) -> Result<(), Fault> {
        self.run.borrow_mut().sending(&own.state, patch);
        let patched = self.request(cx, own, patch).await;
        self.run.borrow_mut().answered(match &patched {
            Ok(_) => Answer::Applied,
            Err(fault) if fault.kind == Kind::Unanswered => Answer::Lost,
            Err(_) => Answer::Refused,
        });
        self.copies.follow(cx, &patched?).await;
        Ok(())
    }

    /// Removes the copy of the record, which no patch does where there is no Node, or a new one.
    pub async fn remove_copy(&self, cx: &Context) -> Result<(), Fault> {
        self.copies.remove(cx, &cx.name().await?.name).await
    }

    /// Posts the verdict as an Event, unless this run is to write nothing. `command` begins its reason: "PreStop".
    pub async fn announce(&self, cx: &Context, command: &str, ending: &Ending, summary: &str) {
        if !self.has_objection.get() {
            event::post(cx, command, ending, summary).await;
        }
    }
}

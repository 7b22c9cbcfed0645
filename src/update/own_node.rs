//! This node's Node has been read, or is known to be absent.

use super::baseline::record;
use crate::api::Node;
use crate::engine::{Assessment, Check, Context, Finding, Stage, State};
use crate::fault::Fault;
use crate::state::Record;

pub struct OwnNode;

impl Stage for OwnNode {
    type Facts = Option<Node>;

    async fn read(&mut self, cx: &Context) -> Result<Option<Node>, Fault> {
        cx.cluster.node(&cx.name().await?.name).await
    }

    fn judge(&self, node: &Option<Node>) -> Assessment {
        let finding = |state: State, detail: &str| Finding::new(Check::Registration, "Node", state, detail);
        Assessment::of(match node.as_ref().map(|node| (node.is_cordoned, Record::of(node))) {
            None => finding(State::Note, "not registered").next_step("if the kubelet uses another name, give --node"),
            Some((true, Err(why))) => {
                let detail = format!(
                    "{}, so nothing says whose the cordon is, and it stays",
                    record::unreadable(why).detail
                );
                Finding::new(Check::Cordon, "cordon", State::Note, detail)
            }
            Some((true, Ok(record))) if !record.cordon_is_ours => {
                Finding::new(Check::Cordon, "cordon", State::Note, "it is not ours, so it stays")
            }
            Some(_) => finding(State::Pass, "read"),
        })
    }
}

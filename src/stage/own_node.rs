//! This node's Node has been read, or is known to be absent.

use crate::check::record;
use crate::fault::Fault;
use crate::finding::{Assessment, Check, Finding, State};
use crate::object::Node;
use crate::record::Record;
use crate::run::{Context, Stage};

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

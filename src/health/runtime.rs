//! A dead container runtime shows in its version about 20 s before Ready turns `False`.

use crate::api::Node;
use crate::engine::{Check, Finding};
use crate::text;

pub fn judge(node: &Node, out: &mut Vec<Finding>) {
    if node.runtime_version.ends_with("://Unknown") {
        let detail = format!(
            "its version reads {}: the kubelet cannot reach it",
            text::quote(&node.runtime_version)
        );
        out.push(
            Check::Runtime
                .fail("container runtime", detail)
                .brief("the container runtime does not answer")
                .next_step("check that the runtime is running, and read its log"),
        );
    }
}

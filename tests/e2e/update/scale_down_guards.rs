//! The annotations that keep an autoscaler from deleting a node that we have emptied.

use crate::support::stand_in::{SCALE_DOWN_GUARDS, StandIn, pool};

fn guards(node: &StandIn) -> [String; 2] {
    SCALE_DOWN_GUARDS.map(|key| node.annotation(key).unwrap_or_default())
}

#[test]
#[ignore = "needs an API server"]
fn they_stand_while_our_cordon_does_unless_the_node_leaves() {
    let [node] = pool("guarded");
    node.pre_stop("").run().exits(0);
    assert_eq!(guards(&node), ["", ""]);
    node.halt_for_a_lost_gpu();
    assert_eq!(guards(&node), ["true", "true"]);
    node.gate("reset").run().exits(0);
    assert_eq!(guards(&node), ["", ""]);
    node.park().run().exits(0);
    assert_eq!(guards(&node), ["true", "true"]);
    node.pre_stop("--drain --leaving").run().exits(0);
    assert_eq!(guards(&node), ["", ""]);
}

#[test]
#[ignore = "needs an API server"]
fn only_those_that_we_set_are_removed() {
    let [node] = pool("guards-of-admins");
    let [autoscaler, karpenter] = SCALE_DOWN_GUARDS;
    let annotate = |change: &str| {
        node.cluster
            .kubectl(&format!("annotate --overwrite node {} {change}", node.name))
    };
    annotate(&format!("{autoscaler}=false"));
    node.pre_stop("--drain").run().exits(0);
    assert_eq!(guards(&node), ["false", "true"]);

    annotate(&format!("{karpenter}-"));
    node.pre_stop("--drain").run().exits(0);
    assert_eq!(guards(&node), ["false", ""]);

    annotate(&format!("{karpenter}=true"));
    node.post_start("").run().exits(0);
    assert_eq!(guards(&node), ["false", "true"]);
}

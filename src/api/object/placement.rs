//! The keys of the node labels that a pod needs in order to be scheduled.

use super::bounded;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    #[serde(deserialize_with = "bounded::or_default")]
    node_affinity: NodeAffinity,
    #[serde(deserialize_with = "bounded::or_default")]
    pod_affinity: PodAffinity,
    #[serde(deserialize_with = "bounded::or_default")]
    pod_anti_affinity: PodAffinity,
}

impl Affinity {
    /// Those of the required terms. A preference never keeps a pod off a node.
    pub fn into_label_keys(self) -> impl Iterator<Item = String> {
        let terms = self.node_affinity.required.node_selector_terms.into_iter();
        let selected = terms.flat_map(|term| term.match_expressions).map(|it| it.key);
        let topologies = [self.pod_affinity, self.pod_anti_affinity]
            .into_iter()
            .flat_map(|affinity| affinity.required);
        selected.chain(topologies.map(|term| term.key))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    #[serde(deserialize_with = "bounded::or_default")]
    required: NodeSelector,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeSelector {
    #[serde(deserialize_with = "bounded::list")]
    node_selector_terms: Vec<NodeSelectorTerm>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeSelectorTerm {
    #[serde(deserialize_with = "bounded::list")]
    match_expressions: Vec<LabelUse>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct PodAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    #[serde(deserialize_with = "bounded::list")]
    required: Vec<LabelUse>,
}

/// A node selector's requirement, or a pod affinity's term.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct LabelUse {
    #[serde(alias = "topologyKey", deserialize_with = "bounded::text")]
    key: String,
}

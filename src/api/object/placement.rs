//! Which nodes a pod or a volume can be on.

use super::{Labels, Node, Taint, api_structs};

/// What a pod asks of a node. Room, spread and the other pods are left to the scheduler.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    pub(super) node_selector: Labels,
    pub(super) affinity: Affinity,
    pub(super) tolerations: Vec<Toleration>,
}

api_structs!(
    pub struct Toleration {
        key: String,
        operator: String,
        value: String,
        effect: String,
    }

    pub struct Affinity {
        node_affinity: NodeAffinity,
        pod_affinity: PodAffinity,
        pod_anti_affinity: PodAffinity,
    }

    /// A pod's or a volume's.
    pub struct NodeAffinity {
        #[serde(alias = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: NodeSelector,
    }

    pub struct NodeSelector {
        node_selector_terms: Vec<NodeSelectorTerm>,
    }

    struct NodeSelectorTerm {
        match_expressions: Vec<Requirement>,
        match_fields: Vec<Requirement>,
    }

    /// One term of a node selector or of a label selector.
    pub struct Requirement {
        pub key: String,
        pub operator: String,
        pub values: Vec<String>,
    }

    struct PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        required: Vec<PodAffinityTerm>,
    }

    struct PodAffinityTerm {
        topology_key: String,
    }
);

impl Placement {
    pub fn selects(&self, node: &Node) -> bool {
        let mut wanted = self.node_selector.iter();
        wanted.all(|(key, value)| node.labels.get(key) == Some(value))
            && self.affinity.node_affinity.required.matches(node)
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.covers(taint))
    }

    /// The keys of the node labels that it requires. A preference never keeps a pod off a node.
    pub fn label_keys(&self) -> impl Iterator<Item = &String> {
        let Affinity {
            node_affinity,
            pod_affinity,
            pod_anti_affinity,
        } = &self.affinity;
        let terms = node_affinity.required.node_selector_terms.iter();
        let selected = terms.flat_map(|term| &term.match_expressions).map(|it| &it.key);
        let topologies = pod_affinity.required.iter().chain(&pod_anti_affinity.required);
        self.node_selector
            .keys()
            .chain(selected)
            .chain(topologies.map(|term| &term.topology_key))
    }
}

impl Toleration {
    fn covers(&self, taint: &Taint) -> bool {
        (self.key.is_empty() || self.key == taint.key)
            && (self.effect.is_empty() || self.effect == taint.effect)
            // `Exists` takes any value. So, here, does an operator that compares numbers, which the scheduler then decides.
            && (!matches!(&*self.operator, "" | "Equal") || self.value == taint.value)
    }
}

impl NodeSelector {
    pub fn matches(&self, node: &Node) -> bool {
        let matches = |term: &NodeSelectorTerm| {
            let mut labels = term.match_expressions.iter();
            // A Node's name is the only field that can be selected.
            labels.all(|it| it.is_met_by(node.labels.get(&it.key)))
                && term.match_fields.iter().all(|it| it.is_met_by(Some(&node.name)))
        };
        self.node_selector_terms.is_empty() || self.node_selector_terms.iter().any(matches)
    }
}

impl Requirement {
    pub fn is_met_by(&self, value: Option<&String>) -> bool {
        let number = |text: Option<&String>| text?.parse::<i64>().ok();
        let numbers = number(value).zip(number(self.values.first()));
        match &*self.operator {
            "In" => value.is_some_and(|value| self.values.contains(value)),
            "NotIn" => value.is_none_or(|value| !self.values.contains(value)),
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => numbers.is_some_and(|(value, bound)| value > bound),
            "Lt" => numbers.is_some_and(|(value, bound)| value < bound),
            // The scheduler knows better.
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::healthy;
    use serde_json::{from_value, json};

    #[test]
    fn a_node_selector_means_what_it_means_to_the_scheduler() {
        let mut node = healthy("n");
        node.labels.insert("cores".into(), "8".into());
        for (part, key, operator, value, is_met) in [
            ("matchExpressions", "cores", "In", "8", true),
            ("matchExpressions", "cores", "NotIn", "8", false),
            ("matchExpressions", "zone", "NotIn", "a", true),
            ("matchExpressions", "zone", "Exists", "", false),
            ("matchExpressions", "zone", "DoesNotExist", "", true),
            ("matchExpressions", "cores", "Gt", "7", true),
            ("matchExpressions", "cores", "Lt", "8", false),
            ("matchFields", "metadata.name", "In", "n", true),
            ("matchFields", "metadata.name", "In", "other", false),
        ] {
            let never = json!({"matchExpressions": [{"key": "none", "operator": "Exists"}]});
            let terms = json!([never, {part: [{"key": key, "operator": operator, "values": [value]}]}]);
            let selector: NodeSelector = from_value(json!({"nodeSelectorTerms": terms})).unwrap();
            assert_eq!(selector.matches(&node), is_met, "{key} {operator} {value}");
        }
    }

    #[test]
    fn a_toleration_covers_a_taint_by_its_key_value_and_effect() {
        let taint = from_value(json!({"key": "gpu", "value": "a", "effect": "NoSchedule"})).unwrap();
        for (toleration, covers) in [
            (json!({"operator": "Exists"}), true),
            (json!({"key": "gpu", "value": "a"}), true),
            (json!({"key": "gpu", "value": "b"}), false),
            (
                json!({"key": "gpu", "operator": "Exists", "effect": "NoExecute"}),
                false,
            ),
            (json!({"key": "other", "operator": "Exists"}), false),
        ] {
            assert_eq!(
                from_value::<Toleration>(toleration.clone()).unwrap().covers(&taint),
                covers,
                "{toleration}"
            );
        }
    }
}

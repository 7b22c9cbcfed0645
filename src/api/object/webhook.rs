//! Admission webhooks, as far as they can refuse a write to a Node.

use super::{Field, api_structs};

/// A list of validating or of mutating configurations. A reply without `items` is not one.
#[derive(serde::Deserialize)]
pub struct Configurations {
    #[serde(deserialize_with = "Field::read")]
    items: Vec<Configuration>,
}

impl Configurations {
    /// The Services, as `namespace/name`, without which no Node can be updated.
    pub fn needed_for_nodes(self) -> impl Iterator<Item = String> {
        let webhooks = self.items.into_iter().flat_map(|configuration| configuration.webhooks);
        let needed =
            webhooks.filter(|it| it.failure_policy != "Ignore" && it.rules.iter().any(Rule::covers_node_updates));
        let services = needed.filter_map(|webhook| webhook.client_config.service);
        services.map(|service| format!("{}/{}", service.namespace, service.name))
    }
}

api_structs!(
    struct Configuration {
        webhooks: Vec<Webhook>,
    }

    struct Webhook {
        failure_policy: String,
        client_config: ClientConfig,
        rules: Vec<Rule>,
    }

    struct ClientConfig {
        service: Option<ServiceReference>,
    }

    struct ServiceReference {
        namespace: String,
        name: String,
    }

    struct Rule {
        api_groups: Vec<String>,
        operations: Vec<String>,
        resources: Vec<String>,
        scope: String,
    }
);

impl Rule {
    fn covers_node_updates(&self) -> bool {
        let has = |list: &[String], wanted: &str| list.iter().any(|it| [wanted, "*", "*/*"].contains(&&**it));
        has(&self.api_groups, "")
            && has(&self.operations, "UPDATE")
            && has(&self.resources, "nodes")
            && self.scope != "Namespaced"
    }
}

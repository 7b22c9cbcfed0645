//! Admission webhooks, as far as they can refuse a write to a Node.

use super::bounded;
use serde::Deserialize;

/// A list of validating or of mutating configurations.
#[derive(Deserialize)]
pub struct Configurations {
    #[serde(deserialize_with = "bounded::list")]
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

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    #[serde(deserialize_with = "bounded::list")]
    webhooks: Vec<Webhook>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Webhook {
    failure_policy: String,
    client_config: ClientConfig,
    #[serde(deserialize_with = "bounded::list")]
    rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
struct ClientConfig {
    service: Option<ServiceReference>,
}

#[derive(Deserialize)]
struct ServiceReference {
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    #[serde(deserialize_with = "bounded::list")]
    api_groups: Vec<String>,
    #[serde(deserialize_with = "bounded::list")]
    operations: Vec<String>,
    #[serde(deserialize_with = "bounded::list")]
    resources: Vec<String>,
    scope: String,
}

impl Rule {
    fn covers_node_updates(&self) -> bool {
        let has = |list: &[String], wanted: &str| list.iter().any(|it| [wanted, "*", "*/*"].contains(&&**it));
        has(&self.api_groups, "")
            && has(&self.operations, "UPDATE")
            && has(&self.resources, "nodes")
            && self.scope != "Namespaced"
    }
}

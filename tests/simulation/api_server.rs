//! Answers the gate's requests from the model.

use super::manifests;
use super::objects::pod_uid;
use super::process::ProcessId;
use super::scenario::{Kind, NodeNumber, node_name};
use super::world::{Cordon, Pod, World};
use crate::api::Selector;
use serde_json::{Value, json};

pub struct Request {
    pub sender: ProcessId,
    pub method: http::Method,
    pub path: String,
    /// Decoded.
    pub query: String,
    pub body: Value,
    /// Without one, it comes with the kubelet's credential.
    pub token: Option<String>,
}

impl Request {
    fn parameter(&self, name: &str) -> Option<&str> {
        let mut pairs = self.query.split('&').filter_map(|pair| pair.split_once('='));
        Some(pairs.find(|(key, _)| *key == name)?.1).filter(|value| !value.is_empty())
    }

    pub fn is_dry_run(&self) -> bool {
        self.parameter("dryRun").is_some()
    }
}

/// A status code and a body.
pub type Reply = (u16, String);

pub fn failure(code: u16, reason: &str, details: Value) -> Reply {
    let status = json!({"kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": reason, "details": details});
    (code, status.to_string())
}

fn not_found(resource: &str, name: &str) -> Reply {
    failure(404, "NotFound", json!({"kind": resource, "name": name}))
}

fn found(object: Option<Value>, resource: &str, name: &str) -> Reply {
    object.map_or_else(|| not_found(resource, name), |object| (200, object.to_string()))
}

/// One page of a list. Its token is the place of the next item.
fn page(kind: &str, count: usize, request: &Request, mut item: impl FnMut(usize, &mut String)) -> Reply {
    let number = |name: &str| request.parameter(name).map(|text| text.parse::<usize>().unwrap());
    let first = number("continue").unwrap_or(0).min(count);
    let end = number("limit").map_or(count, |limit| count.min(first + limit));
    let token = if end < count { end.to_string() } else { String::new() };
    let mut body = format!(r#"{{"apiVersion":"v1","kind":"{kind}List","metadata":{{"continue":"{token}"}},"items":["#);
    for index in first..end {
        body += if index > first { "," } else { "" };
        item(index, &mut body);
    }
    (200, body + "]}")
}

fn list(kind: &str, items: &[Value], request: &Request) -> Reply {
    page(kind, items.len(), request, |index, body| {
        *body += &items[index].to_string()
    })
}

impl World {
    pub fn answer(&mut self, request: &Request) -> Reply {
        let parts: Vec<&str> = request.path.split('/').skip(1).collect();
        let (namespace, parts) = match &parts[..] {
            ["api", _, "namespaces", namespace, rest @ ..] | ["apis", _, _, "namespaces", namespace, rest @ ..] => {
                (Some(*namespace), rest)
            }
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => (None, rest),
            _ => return (200, json!({"groups": [{"name": "apps", "versions": []}]}).to_string()),
        };
        let node = |name: &str| name.strip_prefix("node-").unwrap().parse::<NodeNumber>().unwrap();
        let is_new_right = matches!(
            parts,
            [
                "deployments" | "statefulsets" | "daemonsets" | "poddisruptionbudgets",
                _
            ]
        ) || parts
            .first()
            .is_some_and(|resource| resource.ends_with("webhookconfigurations"));
        let specs = || self.workloads.iter().map(|workload| &workload.spec);
        match (request.method.as_str(), parts) {
            _ if is_new_right && self.cluster.old_role => failure(403, "Forbidden", json!({})),
            ("GET", ["nodes"]) if let Some(field) = request.parameter("fieldSelector") => {
                let number = node(field.strip_prefix("metadata.name=").unwrap());
                page("Node", 1, request, |_, body| *body += self.node_json(number))
            }
            ("GET", ["nodes"]) => page("Node", self.nodes.len(), request, |index, body| {
                *body += self.node_json(index + 1)
            }),
            ("GET", ["nodes", name]) => {
                self.note_node_read(request.sender, node(name));
                (200, self.node_json(node(name)).to_owned())
            }
            ("PATCH", ["nodes", name]) => self.patch_node(node(name), request),
            ("GET", ["leases"]) => page("Lease", self.nodes.len(), request, |index, body| {
                *body += &self.lease_json(index + 1)
            }),
            ("GET", ["leases", name]) => (200, self.lease_json(node(name))),
            ("GET", ["pods"]) => self.list_pods(namespace, request),
            ("POST", ["pods", name, "eviction"]) => self.evict(name, request),
            ("DELETE", ["pods", name]) => self.remove(name, &request.body, false, "deleted by the gate"),
            ("POST", ["serviceaccounts", _, "token"]) => self.give_token(request),
            ("PATCH", ["pods", name]) if let Some(index) = self.pod_named(name) => self.patch_pod(index, request),
            ("PATCH", ["pods", name]) => not_found("pods", name),
            ("GET", ["poddisruptionbudgets", name]) => {
                let index = self.workload_named(name).unwrap();
                let mut budget = manifests::disruption_budget(&self.workloads[index].spec).unwrap();
                budget["status"] =
                    json!({"currentHealthy": self.serving(index), "desiredHealthy": self.desired_healthy(index)});
                (200, budget.to_string())
            }
            ("POST", ["events"]) => (201, "{}".into()),
            ("GET", ["services"]) => {
                let served =
                    specs().filter(|spec| !spec.served.is_empty() && namespace.is_none_or(|it| it == spec.namespace));
                list("Service", &Vec::from_iter(served.map(manifests::service)), request)
            }
            ("GET", ["validatingwebhookconfigurations"]) => {
                let webhooks = specs().filter(|spec| spec.guards_nodes).map(manifests::node_webhook);
                list("ValidatingWebhookConfiguration", &Vec::from_iter(webhooks), request)
            }
            ("GET", ["mutatingwebhookconfigurations"]) => list("MutatingWebhookConfiguration", &[], request),
            ("GET", [resource @ ("persistentvolumeclaims" | "persistentvolumes"), name]) => {
                found(self.storage(resource, name), resource, name)
            }
            ("GET", [resource @ ("deployments" | "statefulsets" | "daemonsets"), name]) => {
                let workload = self.workload_named(name).map(|index| &self.workloads[index]);
                let controller = workload.filter(|it| !it.is_deleted).map(|it| {
                    let replicas = if it.spec.kind == Kind::DaemonSet {
                        1
                    } else {
                        it.replicas
                    };
                    let mut controller = manifests::controller(&it.spec, replicas);
                    controller["metadata"]["uid"] = json!(name);
                    controller
                });
                found(controller, resource, name)
            }
            ("GET", ["replicasets", name, "scale"]) => {
                let (workload, revision) = name.rsplit_once("-r").unwrap();
                let (index, revision) = (self.workload_named(workload).unwrap(), revision.parse::<u32>().unwrap());
                let workload = &self.workloads[index];
                let replicas = if revision == workload.revision {
                    workload.replicas
                } else {
                    self.outdated_replicas(index)
                };
                (200, json!({"spec": {"replicas": replicas}}).to_string())
            }
            ("GET", [resource, name, "scale"]) => {
                let scale = |index: usize| {
                    let replicas = self.workloads[index].replicas;
                    json!({"spec": {"replicas": replicas}, "status": {"replicas": replicas, "selector": format!("app={name}")}})
                };
                found(self.workload_named(name).map(scale), resource, name)
            }
            ("GET", []) if request.path.contains("argoproj.io") => {
                let resource = |name| json!({"name": name, "kind": "Rollout", "namespaced": true, "singularName": "", "verbs": []});
                let resources = [resource("rollouts"), resource("rollouts/scale")];
                (
                    200,
                    json!({"groupVersion": "argoproj.io/v1alpha1", "resources": resources}).to_string(),
                )
            }
            ("GET", [resource, name]) => not_found(resource, name),
            _ => failure(404, "NotFound", json!({})),
        }
    }

    fn storage(&self, resource: &str, name: &str) -> Option<Value> {
        self.workloads.iter().map(|workload| &workload.spec).find_map(|spec| {
            let replica = (0..spec.placed.len())
                .find(|replica| manifests::claim_name(spec, *replica).as_deref() == Some(name))?;
            Some(match resource {
                "persistentvolumes" => manifests::volume(spec, name, replica),
                _ => manifests::claim(spec, name),
            })
        })
    }

    fn list_pods(&mut self, namespace: Option<&str>, request: &Request) -> Reply {
        let field = request.parameter("fieldSelector");
        let node = field.map(|field| field.strip_prefix("spec.nodeName=node-").unwrap().parse().unwrap());
        let selector = request
            .parameter("labelSelector")
            .map(|text| text.parse::<Selector>().unwrap());
        let is_wanted = |pod: &Pod| {
            let spec = self.spec(pod);
            let labels = || {
                let service = spec.served.contains(&pod.replica).then_some("service");
                let own = service
                    .into_iter()
                    .chain(["app"])
                    .map(|key| (key.into(), spec.name.clone()));
                let hash = (!pod.is_surged).then(|| ("pod-template-hash".into(), format!("r{}", pod.revision)));
                own.chain(hash).chain(spec.labels.clone()).collect()
            };
            namespace.is_none_or(|namespace| namespace == spec.namespace)
                && (node.is_none() || pod.node == node)
                && selector.as_ref().is_none_or(|selector| selector.matches(&labels()))
        };
        let wanted: Vec<usize> = (0..self.pods.len())
            .filter(|index| is_wanted(&self.pods[*index]))
            .collect();
        page("Pod", wanted.len(), request, |place, body| {
            self.note_pod_shown(request.sender, wanted[place]);
            *body += self.pod_json(wanted[place]);
        })
    }

    fn patch_node(&mut self, number: NodeNumber, request: &Request) -> Reply {
        let (before, patch) = (self.node(number).clone(), &request.body);
        let version = patch["metadata"]["resourceVersion"].as_str();
        if version.is_some_and(|version| version != before.version.to_string()) {
            return failure(409, "Conflict", json!({"kind": "nodes", "name": node_name(number)}));
        }
        if (0..self.workloads.len()).any(|index| self.workloads[index].spec.guards_nodes && self.serving(index) == 0) {
            return failure(500, "failed calling webhook", json!({}));
        }
        let node = self.node_mut(number);
        for (key, value) in patch["metadata"]["annotations"].as_object().into_iter().flatten() {
            match value.as_str() {
                Some(value) => node.annotations.insert(key.clone(), value.to_owned()),
                None => node.annotations.remove(key),
            };
        }
        if let Some(wanted) = patch["spec"].get("unschedulable") {
            node.cordon = (wanted == true).then(|| node.cordon.unwrap_or(Cordon::ByGate));
        }
        node.touch();
        let reply = (200, self.node_json(number).to_owned());
        if request.is_dry_run() {
            *self.node_mut(number) = before;
        } else {
            self.note_patch(request.sender, &before);
            self.stir();
        }
        reply
    }

    fn pod_named(&self, name: &str) -> Option<usize> {
        self.pods.iter().position(|pod| self.pod_name(pod) == name)
    }

    fn evict(&mut self, name: &str, request: &Request) -> Reply {
        let options = &request.body["deleteOptions"];
        let is_meant = |pod: &Pod| options["preconditions"]["uid"] == pod_uid(pod.id);
        if let Some(index) = self.pod_named(name).filter(|index| is_meant(&self.pods[*index])) {
            if self.budget_holds(&self.pods[index]) {
                let message = format!(
                    "The disruption budget {} needs more healthy pods",
                    self.spec(&self.pods[index]).name
                );
                let cause = json!({"reason": "DisruptionBudget", "message": message});
                return failure(429, "TooManyRequests", json!({"causes": [cause]}));
            }
            if !request.is_dry_run() && self.pods[index].deleted.is_none() {
                self.note_eviction(request.sender, index);
            }
        }
        self.remove(name, options, request.is_dry_run(), "evicted")
    }

    fn remove(&mut self, name: &str, options: &Value, is_dry_run: bool, why: &str) -> Reply {
        let Some(index) = self.pod_named(name) else {
            return not_found("pods", name);
        };
        if options["preconditions"]["uid"] != pod_uid(self.pods[index].id) {
            return failure(409, "Conflict", json!({"kind": "pods", "name": name}));
        }
        if why != "evicted" && self.spec(&self.pods[index]).kind != Kind::DaemonSet {
            self.breach(2, format!("{name} was deleted, and not evicted"));
        }
        if !is_dry_run {
            self.delete_pod(index, why);
        }
        (200, json!({"kind": "Status", "status": "Success"}).to_string())
    }
}

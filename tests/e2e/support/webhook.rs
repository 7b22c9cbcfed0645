//! An admission webhook on evictions, which the real API server calls.

use super::mock::{Mock, reply};
use super::stand_in::StandIn;
use super::{eventually, shell};
use serde_json::{Value, json};

pub const WEBHOOK: &str = "evictions.a.test";

/// For the node's namespace. `refusal` is given a pod's name, and returns the code and message that refuse it, if any.
pub fn refuse_evictions(
    node: &StandIn,
    refusal: impl Fn(&str) -> Option<(u16, &'static str)> + Send + Sync + 'static,
) -> Mock {
    let server = Mock::tls(&node.cluster.dir, move |request, out| {
        let review: Value = serde_json::from_str(request.split_once("\r\n\r\n").unwrap().1).unwrap();
        let (uid, pod) = (&review["request"]["uid"], review["request"]["name"].as_str().unwrap());
        let response = match if pod == "probe" {
            Some((400, "probed"))
        } else {
            refusal(pod)
        } {
            Some((code, message)) => {
                json!({"uid": uid, "allowed": false, "status": {"code": code, "message": message}})
            }
            None => json!({"uid": uid, "allowed": true}),
        };
        reply(
            out,
            200,
            &json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string(),
        )
    });
    let webhook = json!({"name": WEBHOOK, "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": server.url, "caBundle": shell(&node.cluster.dir, "base64 --wrap 0 ca.crt")},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": node.name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}]});
    let configuration = json!({"metadata": {"name": node.name}, "webhooks": [webhook]});
    node.cluster.call(
        "POST",
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
        &configuration,
    );
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "probe"}});
    eventually("the webhook is in force", || {
        node.cluster
            .try_call("POST", &format!("{}/eviction", node.pod_path("probe")), &eviction)
            .is_err_and(|error| error.contains("probed"))
    });
    server
}

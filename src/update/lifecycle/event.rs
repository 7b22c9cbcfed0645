//! Posts a verdict as an Event, where `kubectl describe node` shows it.

use crate::api::Operation;
use crate::engine::{Check, Write};
use crate::engine::{Context, Ending};
use crate::fault::Fault;
use crate::{host, text};
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};

const EVENT: Write = Write::new(Check::Event, "event", "posted");

/// Where the Events of objects that have no namespace go.
const NAMESPACE: &str = "default";

/// `step` begins the Event's reason: "PreStop". It is tried once, and a failure is only a note.
pub async fn post(cx: &Context, step: &str, ending: &Ending, summary: &str) {
    let unsent = |fault: &Fault| cx.journal.note_refusal(EVENT, "", fault);
    cx.cluster.begin_round(None);
    if !cx.cluster.pace.retry_after().is_zero() {
        return unsent(&Fault::new("the server has asked for a rest"));
    }
    let Ok(node) = cx.name().await.inspect_err(unsent) else {
        return;
    };
    let (kind, outcome) = match ending {
        Ending::Passed(_) => ("Normal", "Passed"),
        Ending::Failed => ("Warning", "Failed"),
        Ending::Bypassed(_) => ("Warning", "Bypassed"),
        Ending::Signal(_) => ("Warning", "Interrupted"),
    };
    let (name, now) = (Some(node.name), Timestamp::try_from(host::now()).ok().map(Time));
    // core/v1, since most versions let no kubelet create events.k8s.io.
    let event = Event {
        metadata: ObjectMeta {
            generate_name: Some("node-gate-".into()),
            ..ObjectMeta::default()
        },
        // Like the kubelet, give the name as the uid: kubectl looks for that, also once the Node has been re-created.
        involved_object: ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Node".into()),
            name: name.clone(),
            uid: name.clone(),
            ..ObjectReference::default()
        },
        source: Some(EventSource {
            component: Some("node-gate".into()),
            host: name,
        }),
        type_: Some(kind.into()),
        reason: Some(format!("{step}{outcome}")),
        message: Some(text::clean(summary)),
        first_timestamp: now.clone(),
        last_timestamp: now,
        count: Some(1),
        ..Event::default()
    };
    let create = async |client| {
        let events = Api::namespaced(client, NAMESPACE);
        events.create(&PostParams::default(), &event).await
    };
    let operation = Operation::to::<Event>("create", Some(NAMESPACE), "");
    let _ = cx.journal.send(EVENT, "", cx.cluster.call(operation, create)).await;
}

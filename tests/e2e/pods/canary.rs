//! What templates/canary.yaml promises, without the gate.

use crate::support::pods::{Fault, Rig};
use crate::support::workloads::CANARY;
use crate::support::*;

#[test]
#[ignore = "needs root and nodes that run pods"]
fn it_ends_on_sigterm_returns_despite_any_taint_and_is_ready_only_with_dns() {
    in_sandbox(|| {
        let rig = Rig::start(&["resolver", "worker"]);
        let worker = rig.host("worker");
        rig.add_canary();
        rig.kubectl("taint node worker a.test/any:NoSchedule a.test/any:NoExecute");
        worker.inject(Fault::DroppedForwarding);

        // With so long a grace period, only a pod that heeds SIGTERM is gone in time.
        let own = format!("--namespace kube-system --selector {CANARY} --field-selector spec.nodeName=worker");
        rig.kubectl(&format!("delete pods {own} --grace-period 600 --timeout 30s"));
        eventually("its replacement fails to resolve a name", || {
            let events = rig.kubectl("get events --namespace kube-system");
            let is_its_own = |event: &str| {
                worker
                    .pods(CANARY)
                    .iter()
                    .any(|pod| event.contains(&pod.name.replace("kube-system/", "pod/")))
            };
            events
                .lines()
                .any(|event| event.contains("Startup probe failed") && is_its_own(event))
        });
        assert!(!worker.pods(CANARY)[0].is_serving);

        worker.mend(Fault::DroppedForwarding);
        rig.await_serving(CANARY, 2);
    });
}

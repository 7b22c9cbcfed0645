# A single replica's replacement starts first.

- name: one replica serves throughout, with no budget or with minAvailable 1
  cluster:
    nodes: 2
    workloads:
      - &canary {name: canary, namespace: kube-system, kind: daemon-set, labels: {node-gate/canary: "true"}}
      - {placed: [2]}
      - {name: guarded, placed: [2], budget: {min-available: 1}}
      - {name: dns, namespace: kube-system, critical: true, placed: [2]}
  steps:
    - run: {node: 2, command: pre-stop --take-turn --drain --dry-run, says: [its replacement would be started first], never-says: [would be down]}
    - run: {node: 2, command: pre-stop --take-turn --drain, not-before: 12, within: 16, never-says: [is down]}
    - fewest-ready: [web, 1]
    - fewest-ready: [guarded, 1]
    - fewest-ready: [dns, 1]
    - pods-on: [web, [1]]
    - pods-on: [guarded, [1]]

- name: a budget that asks for both of two replicas is met by a third
  cluster: {nodes: 3, workloads: [*canary, {placed: [2, 2], budget: {min-available: 2}}]}
  steps:
    - run: {node: 2, command: pre-stop --take-turn --drain}
    - fewest-ready: [web, 2]
    - pods-on: [web, [1, 3]]

- name: the replacement crashes, and a second try does not pass
  cluster: {nodes: 3, tainted: [], workloads: [*canary, {placed: [2]}]}
  steps:
    - act: {break: [1, {crashes: {}}]}
    - act: {break: [3, {crashes: {}}]}
    - run: {node: 2, command: pre-stop --take-turn --drain, exits: 1, says: [is the suspect]}
    - sleep: 3
    - pods-on: [web, [2]]
    - act: {cordon: 1}
    - act: {mend: 3}
    - run: {node: 2, command: pre-stop --take-turn --drain --max-unavailable 2, exits: 1, says: [is still the suspect], within: 2}
    - fewest-ready: [web, 1]

- name: where the owner allows no second pod, it is evicted, and the dry run says why
  cluster:
    nodes: 2
    workloads:
      - *canary
      - {name: recreated, placed: [2], recreates: true}
      - {name: stored, placed: [2], volume: shared}
      - {name: member, kind: stateful-set, placed: [2]}
      - {name: pinned, placed: [2], served: [0], service-selects-hash: true}
  steps:
    - run:
        node: 2
        command: pre-stop --drain --dry-run
        says: [its strategy allows no second pod, two pods would write to one volume, only a Deployment, a Service selects its pod-template-hash]
    - run: {node: 2, command: pre-stop --drain, never-says: [started first]}
    - fewest-ready: [recreated, 0]

- name: a budget of maxUnavailable 0 still means never
  cluster: {nodes: 2, workloads: [*canary, {placed: [2], budget: {max-unavailable: 0}}]}
  steps:
    - run: {node: 2, command: pre-stop --drain --dry-run, exits: 1, says: [is held by its budget]}
    - run: {node: 2, command: pre-stop --drain --timeout 30s, exits: 1, says: [is held by its budget]}
    - pods-on: [web, [2]]

- name: a quota allows no second pod
  cluster: {nodes: 2, workloads: [*canary, {placed: [2], has-full-quota: true}]}
  steps:
    - run: {node: 2, command: pre-stop --drain, within: 30, says: [no second pod was made]}
    - pods-on: [web, [1]]

- name: a full cluster has no room for a second pod
  cluster: {nodes: 2, room: 1, workloads: [*canary, {placed: [2]}, {name: other, placed: [1]}]}
  steps:
    - run: {node: 2, command: pre-stop --drain, within: 30, says: [no node has room for a second pod]}
    - run: {node: 2, command: post-start}
    - pods-on: [web, [2]]

- name: a release, a scale to zero and a deletion come midway
  cluster: {nodes: 2, workloads: [*canary, {placed: [2]}, {name: scaled, placed: [2]}, {name: deleted, placed: [2]}]}
  steps:
    - start: {node: 2, command: pre-stop --drain, within: 25}
    - sleep: 5
    - act: {release: web}
    - act: {scale: [scaled, 0]}
    - act: {delete: deleted}
    - finish
    - fewest-ready: [web, 1]
    - pods-on: [web, [1]]
    - pods-on: [scaled, []]
    - pods-on: [deleted, []]

- name: after a kill, a rerun goes on
  cluster: &single {nodes: 2, workloads: [*canary, {placed: [2]}]}
  steps:
    - &killed {start: {node: 2, command: pre-stop --take-turn --drain, exits: 137}}
    - sleep: 1
    - kill
    - pods-on: [web, [1, 2]]
    - run: {node: 2, command: pre-stop --take-turn --drain}
    - fewest-ready: [web, 1]
    - pods-on: [web, [1]]

- name: after a kill, a reset puts the pod back
  cluster: *single
  steps:
    - *killed
    - sleep: 1
    - kill
    - run: {node: 2, command: reset, says: [given back to its ReplicaSet]}
    - sleep: 3
    - fewest-ready: [web, 1]
    - pods-on: [web, [2]]

- name: after a kill and a reboot, post-start evicts the pod whose replacement is back
  cluster: *single
  steps:
    - *killed
    - sleep: 1
    - kill
    - sleep: 30
    - act: {reboot: 2}
    - run: {node: 2, command: post-start}
    - fewest-ready: [web, 1]
    - pods-on: [web, [1]]

- name: with no canary, it is evicted, with one note
  cluster: {nodes: 2, workloads: [{placed: [2]}, {name: other, placed: [2]}]}
  steps:
    - run: {node: 2, command: pre-stop --drain, says: [this node has no canary, "next: node-gate manifests --drain | kubectl apply -f -"]}
    - evicted: [web, other]

- name: on a server with no admission policies too
  cluster: {nodes: 2, no-policies: true, workloads: [*canary, {placed: [2]}]}
  steps:
    - run: {node: 2, command: pre-stop --drain, says: [which takes Kubernetes 1.30]}

- name: a canary that has never pulled its image fails nothing, and still gives its token
  cluster:
    nodes: 2
    workloads: [{name: canary, namespace: kube-system, kind: daemon-set, lacks-image: true, labels: {node-gate/canary: "true"}}, {placed: [2]}]
  steps:
    - run: {node: 2, command: pre-stop --take-turn --drain}
    - run: {node: 2, command: post-start}
    - fewest-ready: [web, 1]

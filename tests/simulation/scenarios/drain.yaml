# How a drain moves pods.

- name: two replicas on one node move one after the other, and the last stays until its twin is steady
  also-real: true
  cluster: {nodes: 2, workloads: [{placed: [1, 1]}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain, not-before: 14, within: 20}
    - evicted: [web, web]
    - fewest-ready: [web, 1]
    - run: {node: 1, command: post-start --stable-for 0s}
    - marks: [1, ""]

- name: of eight replicas, two are away at a time
  cluster: {nodes: 2, workloads: [{placed: [1, 1, 1, 1, 1, 1, 1, 1], starts-in: 10}]}
  steps:
    - run: {node: 1, command: pre-stop --drain, not-before: 40, within: 48}
    - fewest-ready: [web, 6]

- name: a replacement with no probe has to run for a moment
  cluster: {nodes: 2, workloads: [{placed: [1], has-probe: false, ends-in: 0}]}
  steps:
    - run: {node: 1, command: pre-stop --drain, not-before: 2, within: 4, says: [it has one replica]}

- name: a replacement is back only after its minReadySeconds
  cluster: {nodes: 2, workloads: [{placed: [1, 2], min-ready: 60}]}
  steps:
    - run: {node: 1, command: pre-stop --drain, not-before: 62, within: 66}

- name: the groups go in order, and none sits out the grace period of the one before it
  cluster:
    nodes: 2
    workloads:
      - {name: database, kind: stateful-set, volume: local, placed: [1], ends-in: 30}
      - {name: single, placed: [1], ends-in: 30}
      - {name: bare, kind: unmanaged, placed: [1], ends-in: 30}
      - {name: web, placed: [1, 2], ends-in: 30}
  steps:
    - run: {node: 1, command: pre-stop --drain --evict-unmanaged, within: 39}
    - evicted: [web, single, bare, database]

- name: a critical single replica goes once the others have ended
  cluster: {nodes: 2, workloads: [{name: dns, critical: true, placed: [1]}, {placed: [1, 2], ends-in: 30}]}
  steps:
    - run: {node: 1, command: pre-stop --drain, not-before: 32, within: 37}
    - evicted: [web, dns]

- name: a Job holds up every move but those that take nothing down
  cluster:
    nodes: 2
    workloads: [{name: job, kind: job, works-for: 100, placed: [1]}, {name: single, placed: [1]}, {placed: [1, 2]}]
  steps:
    - start: {node: 1, command: pre-stop --drain, not-before: 102, within: 107}
    - sleep: 90
    - evicted: [web]
    - finish
    - evicted: [web, single]

- name: a StatefulSet's highest ordinal goes first, so that each member is made again
  cluster: {nodes: 2, workloads: [{kind: stateful-set, placed: [1, 2, 1, 2, 1], pool: [1, 2]}]}
  steps:
    - run: {node: 1, command: pre-stop --drain, says: ["evicted shop/web-4, shop/web-2, shop/web-0"]}
    - fewest-ready: [web, 4]

- name: in a cluster of one node nothing is held back, and critical pods go last
  cluster: {nodes: 1, workloads: [{name: dns, critical: true, placed: [1]}, {placed: [1, 1]}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain, within: 5, says: [down until this node is back]}
    - evicted: [web, web, dns]
    - run: {node: 1, command: post-start, within: 32}

- name: even in a cluster of one node, no member goes that its StatefulSet would never make again
  cluster: {nodes: 1, workloads: [{kind: stateful-set, placed: [1, 1, 1], broken: [0]}]}
  steps:
    - run: {node: 1, command: pre-stop --drain, exits: 1, says: [pod web-0 on node-1]}
    - evicted: []

- name: a node that leaves for good awaits a replacement that the scheduler refuses
  cluster: {nodes: 2, room: 1, workloads: [{placed: [1]}, {name: ballast, placed: [2]}]}
  steps:
    - run: {node: 1, command: pre-stop --drain --leaving, exits: 1, says: [no other node can take]}

- name: the last Ready pod goes only if that is allowed
  cluster:
    nodes: 2
    workloads:
      - {placed: [1, 2], broken: [1]}
      - {name: cache, placed: [1, 2], broken: [1], annotations: {node-gate/allow-downtime: "true"}}
  steps:
    - run:
        node: 1
        command: pre-stop --drain
        exits: 1
        says: [last Ready pod, pod web-p2 on node-2, --accept-loss deployment/shop/web=0, web-p1 node-gate/allow-downtime=true]
        never-says: [cache]
    - evicted: []
    - run: {node: 1, command: pre-stop --drain --accept-loss deployment/shop/web=0}
    - evicted: [web, cache]

- name: a pod that never worked does not hide that its twin waits for the node
  cluster: {nodes: 2, room: 3, workloads: [{placed: [1, 1, 2, 2], broken: [1]}]}
  steps:
    - run: {node: 1, command: pre-stop --drain, never-says: [suspect]}

- name: a scale-down ends the wait for a replacement
  cluster: {nodes: 2, workloads: [{placed: [1, 2], starts-in: 200}]}
  steps:
    - start: {node: 1, command: pre-stop --drain, within: 25}
    - sleep: 20
    - act: {scale: [web, 1]}
    - finish

- name: a second try awaits what the first left away, and not what had come back
  cluster: {nodes: 2, workloads: [{placed: [1], starts-in: 60}]}
  steps:
    - run: {node: 1, command: pre-stop --drain --timeout 20s, exits: 1, says: [a replacement that is starting], never-says: [suspect]}
    - marks: [1, record]
    - run: {node: 1, command: pre-stop --drain, not-before: 40}
    - act: {crash: [web, 2]}
    - sleep: 5
    - run: {node: 1, command: pre-stop --drain, within: 1}

- name: nothing waits for a node that leaves for good
  cluster: {nodes: 2, workloads: [{name: database, kind: stateful-set, volume: local, placed: [1]}]}
  steps:
    - run: {node: 1, command: pre-stop --drain --leaving, exits: 1, within: 1, says: [leaves for good]}
    - evicted: []
    - run: {node: 1, command: pre-stop --drain --leaving --accept-loss statefulset/shop/database=0}

- name: with no --timeout a drain gives up after five minutes with no progress
  cluster: {nodes: 2, workloads: [{placed: [1, 2], budget: {min-available: 2}}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain, exits: 1, not-before: 300, within: 303, says: [held by its budget]}
    - marks: [1, ""]

- name: with no --timeout a drain gives up after an hour in all, and a --timeout stays a hard limit
  cluster: {nodes: 2, workloads: [{placed: [1, 2], ends-in: 7200}]}
  steps:
    - run: {node: 1, command: pre-stop --drain --timeout 10m, exits: 1, not-before: 590, within: 600}
    - run: {node: 1, command: pre-stop --drain, exits: 1, not-before: 3590, within: 3600, says: [still terminating]}

- name: with the role of 0.3.0 it takes the careful side, and one note says so
  cluster: {nodes: 2, old-role: true, workloads: [{placed: [1, 2]}, {name: hook, placed: [1], pool: [1], served: [0], guards-nodes: true}]}
  steps:
    - run:
        node: 1
        command: pre-stop --take-turn --drain
        not-before: 12
        says: ["may not read Deployments and StatefulSets, or webhook configurations"]
    - evicted: [web]

- name: many namespaces are read by their labels
  cluster:
    nodes: 2
    workloads:
      - {name: a, namespace: a, placed: [1, 2], served: [0, 1]}
      - {name: b, namespace: b, placed: [1, 2]}
      - {name: c, namespace: c, placed: [1, 2]}
      - {name: d, namespace: d, placed: [1, 2]}
      - {name: e, namespace: e, placed: [1, 2]}
      - {name: f, namespace: f, placed: [1, 2]}
      - {name: g, namespace: g, placed: [1, 2]}
      - {name: h, namespace: h, placed: [1, 2]}
      - {name: i, namespace: i, placed: [1, 1]}
  steps:
    - run: {node: 1, command: pre-stop --drain}
    - fewest-ready: [i, 1]

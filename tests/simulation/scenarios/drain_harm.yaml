# A bad update does not pass, and the drain does no harm.

- name: a database on a local volume excuses no crash of the single replicas beside it
  also-real: true
  cluster:
    nodes: 2
    workloads:
      - {name: database, kind: stateful-set, volume: local, placed: [2]}
      - {name: api, placed: [2]}
      - {name: shop, placed: [2]}
  steps:
    - act: {break: [1, {crashes: {}}]}
    - run: {node: 2, command: pre-stop --take-turn --drain --timeout 15s, exits: 1, says: [node-1 is the suspect, "next: kubectl cordon node-1"]}
    - evicted: [api]
    - marks: [2, record turn halt]

- name: nor does it excuse a crash of the only DNS pod
  cluster:
    nodes: 2
    workloads:
      - {name: database, kind: stateful-set, volume: local, placed: [2]}
      - {name: dns, namespace: kube-system, critical: true, placed: [2]}
  steps:
    - act: {break: [1, {crashes: {}}]}
    - run: {node: 2, command: pre-stop --take-turn --drain, exits: 1, not-before: 120, within: 130, says: [node-1 is the suspect]}
    - evicted: [dns]

- name: a replacement that was Ready crashes while the drain goes on
  cluster: {nodes: 2, workloads: [{placed: [1, 2]}, {name: slow, namespace: tools, placed: [2], ends-in: 30}]}
  steps:
    - act: {break: [1, {crashes: {only: [web], after: 20}}]}
    - run: {node: 2, command: pre-stop --take-turn --drain, exits: 1, says: [deployment/shop/web fails on node-1]}

- name: a replacement dies every 25 s, and its minReadySeconds is 60
  cluster: {nodes: 3, tainted: [3], workloads: [{placed: [3, 2], min-ready: 60}]}
  steps:
    - act: {break: [1, {crashes: {after: 25}}]}
    - run: {node: 2, command: pre-stop --take-turn --drain, exits: 1, says: [node-1 is the suspect]}
    - marks: [2, record turn halt]

- name: a replacement crash-loops, and another is unschedulable
  cluster: {nodes: 3, room: 1, workloads: [{placed: [2, 2, 3, 3, 3, 3, 3, 3]}]}
  steps:
    - act: {break: [1, {crashes: {}}]}
    - run: {node: 2, command: pre-stop --take-turn --drain, exits: 1, says: [node-1 is the suspect]}

- name: a StatefulSet of three has one member down
  also-real: true
  cluster: {nodes: 3, workloads: [{name: members, kind: stateful-set, placed: [1, 2, 3], broken: [0]}, {placed: [2, 3]}]}
  steps:
    - run: {node: 2, command: pre-stop --take-turn --drain --timeout 5s, exits: 1, says: [pod members-0 on node-1, 1 of its 3]}
    - evicted: []
    - marks: [2, ""]

- name: an ordered StatefulSet of eight loses no member above one that is down
  cluster: {nodes: 2, workloads: [{kind: stateful-set, placed: [1, 1, 1, 1, 1, 1, 1, 2], broken: [0]}]}
  steps:
    - run: {node: 2, command: pre-stop --drain, exits: 1, says: [pod web-0 on node-1]}
    - evicted: []

- name: a read of the controller that fails never frees the last Ready pod
  cluster: {nodes: 2, workloads: [{placed: [1, 2], broken: [1]}, {name: canary, kind: rollout, placed: [1, 2], broken: [1]}]}
  steps:
    - start: {node: 1, command: pre-stop --drain, exits: 1}
    - act: {refuse: {request: /deployments/web, status: 429, times: 1}}
    - act: {refuse: {request: /deployments/web, status: 500, times: 1}}
    - act: {refuse: {request: /deployments/web, status: 403, times: 1}}
    - act: {refuse: {request: /deployments/web, status: 0, times: 1}}
    - act: {refuse: {request: /scale, status: 429, times: 1}}
    - act: {refuse: {request: /scale, status: 500, times: 1}}
    - act: {refuse: {request: /scale, status: 403, times: 5}}
    - act: {refuse: {request: /scale, status: 0, times: 1}}
    - finish
    - evicted: []

- name: of five single replicas, an update that breaks applications takes one down
  cluster:
    nodes: 2
    workloads: [{name: a, placed: [2]}, {name: b, placed: [2]}, {name: c, placed: [2]}, {name: d, placed: [2]}, {name: e, placed: [2]}]
  steps:
    - act: {break: [1, {crashes: {}}]}
    - run: {node: 2, command: pre-stop --take-turn --drain, exits: 1, never-says: ["FAIL    shop/b", "FAIL    deployment/shop/b", until this node is back]}
    - evicted: [a]

- name: once one single replica is back, the others go side by side
  cluster:
    nodes: 2
    workloads: [{name: a, placed: [2]}, {name: b, placed: [2]}, {name: c, placed: [2]}, {name: d, placed: [2]}, {name: e, placed: [2]}]
  steps:
    - run: {node: 2, command: pre-stop --drain, within: 7}

- name: an Argo Rollout's two canary pods have a Service of their own
  cluster: {nodes: 2, workloads: [{kind: rollout, placed: [1, 1, 2, 2, 2, 2, 2, 2, 2, 2], served: [0, 1]}]}
  steps:
    - run: {node: 1, command: pre-stop --drain}
    - fewest-ready: [web, 9]

- name: a replacement that preempts other pods is awaited
  cluster: {nodes: 2, room: 1, workloads: [{placed: [1], preempts: true}, {name: batch, placed: [2], ends-in: 20}]}
  steps:
    - run: {node: 1, command: pre-stop --drain, not-before: 22, says: [preempted other pods on node-2], never-says: [no other node]}

- name: the only pod of a fail-closed webhook on Nodes can run only here
  cluster: {nodes: 2, workloads: [{name: hook, placed: [1], pool: [1], served: [0], guards-nodes: true}, {placed: [1], pool: [1], served: [0]}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain, says: [it stays, shop/hook]}
    - evicted: [web]
    - run: {node: 1, command: post-start}
    - marks: [1, ""]

- name: a halted node that goes down and is drained again keeps the database that waits for it
  cluster: {nodes: 2, workloads: [{name: database, kind: stateful-set, volume: local, placed: [1]}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain}
    - act: {break: [1, {crashes: {}}]}
    - run: {node: 1, command: post-start, exits: 1, says: [statefulset/shop/database, database-0 on node-1]}
    - act: {stop-kubelet: 1}
    - sleep: 90
    - run: {node: 1, command: pre-stop --take-turn --drain, says: [it is down]}
    - act: {start-kubelet: 1}
    - run: {node: 1, command: post-start, exits: 1, says: [statefulset/shop/database]}

- name: an ephemeral volume, and Karpenter's do-not-disrupt, need consent
  cluster:
    nodes: 2
    workloads: [{name: scratch, placed: [1], volume: ephemeral}, {name: busy, placed: [1], annotations: {karpenter.sh/do-not-disrupt: "true"}}]
  steps:
    - run: {node: 1, command: pre-stop --drain, exits: 1, within: 1, says: [has an ephemeral volume, --delete-emptydir-data]}
    - run: {node: 1, command: pre-stop --drain --delete-emptydir-data, exits: 1, says: [karpenter.sh/do-not-disrupt, --evict-jobs]}
    - evicted: []
    - run: {node: 1, command: pre-stop --drain --delete-emptydir-data --evict-jobs}

- name: a suspect shows in status at once, and a second try does not pass elsewhere
  cluster: {nodes: 3, workloads: [{placed: [2, 3]}]}
  steps:
    - act: {break: [1, {crashes: {}}]}
    - start: {node: 2, command: pre-stop --take-turn --drain, exits: 1, says: [--accept-loss deployment/shop/web=1]}
    - sleep: 3
    - run: {node: 3, command: status, says: [node-1 is the suspect, kubectl cordon node-1]}
    - finish
    - run: {node: 2, command: post-start, exits: 1, within: 1, says: [its drain halted]}
    - run: {node: 3, command: pre-stop --take-turn --timeout 10s, exits: 1, says: ["node-2: halted"]}
    - act: {cordon: 1}
    - act: {delete-pods: [web, 1]}
    - sleep: 20
    - run: {node: 2, command: pre-stop --drain, exits: 1, within: 1, says: [node-1 is still the suspect]}
    - run: {node: 1, command: park}
    - run: {node: 2, command: pre-stop --take-turn --drain}
    - marks: [2, record turn cordon]

- name: a drain's halt ends when the workload is back on the suspect
  cluster: {nodes: 2, workloads: [{placed: [2, 2]}]}
  steps:
    - act: {break: [1, {crashes: {}}]}
    - run: {node: 2, command: pre-stop --take-turn --drain, exits: 1}
    - act: {mend: 1}
    - run: {node: 2, command: pre-stop --take-turn --drain}
    - fewest-ready: [web, 1]
    - run: {node: 2, command: post-start}

- name: a drain's halt ends when the suspect has passed anew
  cluster: {nodes: 3, workloads: [{placed: [2, 3]}]}
  steps:
    - act: {break: [1, {crashes: {}}]}
    - run: {node: 2, command: pre-stop --take-turn --drain, exits: 1}
    - run: {node: 2, command: park}
    - run: {node: 1, command: pre-stop --take-turn --drain}
    - act: {mend: 1}
    - run: {node: 1, command: post-start}
    - run: {node: 2, command: pre-stop --take-turn --drain}
    - run: {node: 2, command: post-start}

- name: a replacement that runs and is never Ready halts the rollout, and has no suspect
  cluster: {nodes: 2, workloads: [{placed: [1, 2], starts-in: 800}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain, exits: 1, says: [runs and is not Ready], never-says: [suspect, (Running)]}
    - marks: [1, record turn halt]

- name: a replacement that starts no container names its node
  cluster: {nodes: 2, workloads: [{placed: [2, 2]}]}
  steps:
    - act: {break: [1, starts-no-pods]}
    - run: {node: 2, command: pre-stop --take-turn --drain, exits: 1, within: 250, says: [node-1 is the suspect]}

- name: a broken release halts nothing
  cluster: {nodes: 2, workloads: [{placed: [1, 2], starts-in: 30}]}
  steps:
    - start: {node: 1, command: pre-stop --take-turn --drain, exits: 1, says: [new release], never-says: [suspect]}
    - sleep: 5
    - act: {release-broken: web}
    - finish
    - marks: [1, record]

- name: a single replica may fail once another of its namespace waits, and post-start requires both
  cluster:
    nodes: 2
    room: 2
    workloads:
      - {name: first, placed: [1], namespace: tools}
      - {name: client, placed: [1], needs: database}
      - {name: database, placed: [1]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain, says: [it may need deployment/shop/database]}
    - act: {crash: [client, 2]}
    - run: {node: 1, command: post-start, exits: 1, says: [deployment/shop/client]}

- name: a workload that is scaled to zero does not clear the suspect
  cluster: {nodes: 2, workloads: [{placed: [2]}]}
  steps:
    - act: {break: [1, {crashes: {}}]}
    - start: {node: 2, command: pre-stop --take-turn --drain, exits: 1, within: 35, says: [node-1 is still the suspect]}
    - sleep: 30
    - act: {scale: [web, 0]}
    - finish
    - run: {node: 1, command: park}
    - run: {node: 2, command: pre-stop --take-turn --drain}

- name: a lower ordinal that reads Ready between two crashes frees no member
  cluster: {nodes: 1, workloads: [{kind: stateful-set, placed: [1, 1, 1], broken: [0], has-probe: false}]}
  steps:
    - run: {node: 1, command: pre-stop --drain, exits: 1, says: [pod web-0 on node-1]}
    - evicted: []

# A good update neither stalls nor halts, and what cannot pass is refused at once.

- name: six replicas are spread over three nodes
  also-real: true
  cluster: {nodes: 3, workloads: [{placed: [1, 2, 3, 1, 2, 3], spread: true}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain, within: 5, says: [so 4 serve until this node is back], never-says: [make room]}
    - fewest-ready: [web, 4]
    - run: {node: 1, command: post-start --stable-for 0s}
    - marks: [1, ""]

- name: stock k3s drains with no flag, and Grafana's database is still refused
  cluster:
    nodes: 2
    workloads:
      - {name: metrics-server, critical: true, placed: [1], empty-dirs: [{path: /tmp, has-data: true}]}
      - {name: traefik, critical: true, placed: [1], empty-dirs: [{path: /tmp, has-data: true}, {path: /data}]}
      - {name: grafana, placed: [2], empty-dirs: [{path: /var/lib/grafana, has-data: true}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain}
    - run: {node: 1, command: post-start}
    - run: {node: 2, command: pre-stop --take-turn --drain, exits: 1, within: 1, says: [grafana-p3 has an emptyDir], never-says: [traefik, turn]}
    - evicted: [metrics-server, traefik]

- name: an application that has moved fails its probes once its tied database has gone
  cluster:
    nodes: 2
    workloads:
      - {name: database, kind: stateful-set, volume: local, placed: [1], ends-in: 30}
      - {name: client, placed: [1], needs: database}
      - {placed: [1, 2], needs: database}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain}
    - evicted: [web, client, database]
    - run: {node: 1, command: post-start}

- name: with anti-affinity, a replica on another node crashes while this node is away
  cluster: {nodes: 3, workloads: [{placed: [1, 2, 3], anti-affinity: true}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain}
    - act: {crash: [web, 2]}
    - run: {node: 1, command: post-start, says: ["note    deployment/shop/web: 2 of its 3"]}

- name: with anti-affinity, a Job takes the room while this node is away
  cluster: {nodes: 3, room: 1, workloads: [{placed: [1, 2, 3], anti-affinity: true}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain}
    - act: {add: {name: job, kind: job, works-for: 9000, placed: [1]}}
    - run: {node: 1, command: post-start, within: 17, says: [the scheduler has put none of the rest on this node]}

- name: a workload that finds no room and has no Ready pod is a loss
  cluster: {nodes: 2, room: 1, workloads: [{placed: [1], pool: [1]}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain}
    - act: {add: {name: job, kind: job, works-for: 9000, placed: [1]}}
    - run: {node: 1, command: post-start, exits: 1, says: [--accept-loss deployment/shop/web=0]}

- name: Jobs that cannot pull their image, or keep crashing, are evicted
  cluster:
    nodes: 2
    workloads:
      - {name: pull, kind: job, lacks-image: true, works-for: 9000, placed: [1]}
      - {name: crash, kind: job, broken: [0], works-for: 9000, placed: [1]}
  steps:
    - run: {node: 1, command: pre-stop --drain, within: 3}
    - evicted: [pull, crash]

- name: pods that never finish hold up nothing
  cluster:
    nodes: 2
    workloads:
      - {name: share, kind: share-manager, placed: [1]}
      - {name: mount, kind: job, works-for: 9000, placed: [1], annotations: {cluster-autoscaler.kubernetes.io/daemonset-pod: "true"}}
      - {name: upgrade, kind: job, works-for: 9000, placed: [1], labels: {upgrade.cattle.io/controller: system-upgrade-controller}}
      - {placed: [1]}
  steps:
    - run: {node: 1, command: pre-stop --drain, within: 5}
    - evicted: [share, web]

- name: six replicas that take 60 s to start are all here
  cluster: {nodes: 2, workloads: [{placed: [1, 1, 1, 1, 1, 1], starts-in: 60}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain, not-before: 360, within: 372}

- name: two replicas take 150 s to start
  cluster: {nodes: 2, workloads: [{placed: [1, 1], starts-in: 150}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain, within: 316}

- name: a pod sits out a grace period of 600 s
  cluster: {nodes: 2, workloads: [{placed: [1, 2], ends-in: 600}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain, not-before: 600, within: 603}

- name: two replicas here share a ReadWriteOnce claim
  cluster: {nodes: 2, workloads: [{placed: [1, 1], volume: shared}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain, exits: 1, within: 1, says: [claim data-web], never-says: [suspect]}
    - evicted: []
    - run: {node: 1, command: pre-stop --take-turn --drain --accept-loss deployment/shop/web=0}

- name: an image is gone from the registry, and no node has been updated
  cluster: {nodes: 2, workloads: [{placed: [1, 2]}]}
  steps:
    - act: {remove-image: web}
    - run: {node: 1, command: pre-stop --take-turn --drain, exits: 1, says: ["images.test/web:1"], never-says: [suspect, update may]}

- name: a node that has just passed and cannot pull images is the suspect
  cluster: {nodes: 2, workloads: [{placed: [2, 2]}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain}
    - act: {break: [1, pulls-no-images]}
    - run: {node: 1, command: post-start}
    - run: {node: 2, command: pre-stop --take-turn --drain, exits: 1, says: ["images.test/web:1", node-1 is the suspect]}

- name: a lone worker has both replicas
  cluster: {nodes: 2, tainted: [2], workloads: [{placed: [1, 1]}, {name: single, placed: [1]}]}
  steps:
    - run: {node: 1, command: pre-stop --take-turn --drain --dry-run, exits: 1, says: [no other node can take its pods]}
    - run: {node: 1, command: pre-stop --take-turn --drain, exits: 1, within: 1, says: [no other node can take its pods], never-says: [done]}
    - evicted: []

- name: a peer that is only away for its own update still fits
  cluster: {nodes: 2, workloads: [{placed: [1, 1]}]}
  steps:
    - run: {node: 2, command: pre-stop --take-turn --drain}
    - act: {stop-kubelet: 2}
    - sleep: 60
    - start: {node: 1, command: pre-stop --take-turn --drain}
    - sleep: 10
    - act: {reboot: 2}
    - run: {node: 2, command: post-start}
    - finish

- name: pre-stop names a condition that will fail post-start
  cluster: {nodes: 1}
  steps:
    - act: {set-condition: [1, KernelDeadlock]}
    - run: {node: 1, command: pre-stop, says: [post-start will fail unless the update clears it, --ignore KernelDeadlock]}
    - run: {node: 1, command: pre-stop --ignore KernelDeadlock, never-says: [KernelDeadlock]}

- name: the dry run prints the order
  cluster:
    nodes: 2
    workloads: [{name: database, kind: stateful-set, volume: local, placed: [1]}, {name: single, placed: [1]}, {placed: [1, 2]}]
  steps:
    - run:
        node: 1
        command: pre-stop --drain --dry-run
        says:
          - "web: 1 pod would be evicted in step 1; it has 2 Ready"
          - "single: 1 pod would be evicted in step 2; it has one replica"
          - "database: 1 pod would be evicted in step 3; it can run nowhere else"
    - evicted: []

- name: the fix gets through a node that cannot end its pods, once it is parked
  cluster: {nodes: 3, workloads: [{placed: [1, 2]}, {name: members, kind: stateful-set, placed: [2, 3, 1]}]}
  steps:
    - act: {break: [1, ends-no-pods]}
    - run: {node: 1, command: pre-stop --take-turn --drain --timeout 90s, exits: 1, says: [is still terminating, park it first]}
    - run: {node: 1, command: pre-stop --take-turn --drain --dry-run, exits: 1, says: [is still terminating]}
    - run: {node: 1, command: park}
    - run: {node: 1, command: pre-stop --take-turn --drain --dry-run}
    - run: {node: 1, command: pre-stop --take-turn --drain, within: 5, says: [so that the fix gets through]}
    - act: {mend: 1}
    - run: {node: 1, command: post-start}
    - fewest-ready: [members, 2]

- name: a node that was parked still gets its fix after the pre-stop that took its turn was killed
  cluster: {nodes: 3, workloads: [{placed: [1, 2], starts-in: 20}]}
  steps:
    - act: {break: [1, ends-no-pods]}
    - run: {node: 1, command: park}
    - start: {node: 1, command: pre-stop --take-turn --drain, exits: 137}
    - sleep: 5
    - kill
    - marks: [1, record turn cordon]
    - run: {node: 1, command: pre-stop --take-turn --drain, within: 60, says: [so that the fix gets through]}

- name: a Job that a bad node cannot start holds up its fix only until the node is parked
  cluster: {nodes: 3, workloads: [{placed: [2, 3]}]}
  steps:
    - act: {break: [1, starts-no-pods]}
    - act: {add: {name: backup, kind: job, placed: [1], works-for: 600}}
    - run: {node: 1, command: pre-stop --take-turn --drain --timeout 3m, exits: 1, says: [has yet to finish]}
    - run: {node: 1, command: park}
    - run: {node: 1, command: pre-stop --take-turn --drain, within: 10}
    - evicted: [backup]

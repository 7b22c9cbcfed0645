# A pod on every node, which `node-gate post-start` replaces to prove that the node can still start one.
# Any busybox image will do. Where nodes cannot reach Docker Hub, name a copy in your own registry.
---
# It has no right unless the surge's role is applied. It comes first, so that it is the first to be deleted.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-gate-canary
  namespace: kube-system
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-gate-canary
  namespace: kube-system
spec:
  selector:
    matchLabels:
      node-gate/canary: "true"
  template:
    metadata:
      labels:
        node-gate/canary: "true"
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      # On a full node, a waiting pod would otherwise take the place of the deleted canary.
      priorityClassName: system-node-critical
      serviceAccountName: node-gate-canary
      automountServiceAccountToken: false
      # No container mounts this. It lets the node's kubelet ask for a token, even if the pod has never started.
      volumes:
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: canary
          image: docker.io/library/busybox:1.37.0
          # The first process of a container ignores SIGTERM unless it handles it.
          command: [sh, -c, "trap 'exit 0' TERM; sleep 2147483647 & wait"]
          # The pod is Ready after one answer, and asks no more. Its second search domain is svc.CLUSTER_DOMAIN.
          startupProbe:
            exec:
              command:
                - sh
                - -c
                - nslookup -timeout=1 "kubernetes.default.$(awk '/^search/ {print $3}' /etc/resolv.conf)"
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 3600
          resources:
            requests:
              cpu: 1m
              memory: 4Mi
            # runc needs most of this, for a moment, to start the container and its probe.
            limits:
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]

apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
makeIPTablesUtilChains: false
resolvConf: ""
runtimeRequestTimeout: 15m
# The rig's API server has no client certificate for kubelets. Only the sandbox can reach this one.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}

apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {webhook: {enabled: false}, anonymous: {enabled: true}} # nothing outside reaches it
authorization: {mode: AlwaysAllow}
cgroupDriver: systemd
clusterDNS: [10.244.0.1]
clusterDomain: cluster.local
resolvConf: ""
# The disk and the swap are the host's, and not this kubelet's to manage.
failSwapOn: false
evictionHard: {nodefs.available: 0%}
imageGCHighThresholdPercent: 100

apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
address: 10.88.0.1
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
featureGates: {KubeletInUserNamespace: true}
resolvConf: ""
# The images could not be pulled again, and the disk is shared with the machine.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}

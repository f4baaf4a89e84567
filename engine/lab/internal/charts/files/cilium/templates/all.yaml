apiVersion: v1
kind: ConfigMap
metadata:
  name: cilium-config
data:
  ipam: {{ .Values.ipam.mode | quote }}
  kube-proxy-replacement: {{ .Values.kubeProxyReplacement | quote }}
  routing-mode: {{ .Values.routingMode | quote }}
  ipv4-native-routing-cidr: {{ .Values.ipv4NativeRoutingCIDR | quote }}
---
# Like the real chart's certificates, this differs each time it is rendered.
apiVersion: v1
kind: Secret
metadata:
  name: cilium-ca
data:
  ca.key: {{ genPrivateKey "ecdsa" | b64enc }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cilium
spec:
  selector:
    matchLabels:
      app: cilium
  template:
    metadata:
      labels:
        app: cilium
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers:
        - name: main
          image: "registry.example.com/{{ .Chart.Name }}:{{ .Chart.Version }}"
          securityContext: {privileged: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cilium-operator
spec:
  replicas: {{ .Values.operator.replicas }}
  selector:
    matchLabels:
      app: cilium-operator
  template:
    metadata:
      labels:
        app: cilium-operator
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers:
        - name: main
          image: "registry.example.com/{{ .Chart.Name }}:{{ .Chart.Version }}"
{{- if .Values.gatewayAPI.enabled }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: cilium
spec:
  controllerName: io.cilium/gateway-controller
{{- end }}

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ipaddresspools.metallb.io
spec:
  group: metallb.io
  scope: Namespaced
  names: {plural: ipaddresspools, kind: IPAddressPool}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: l2advertisements.metallb.io
spec:
  group: metallb.io
  scope: Namespaced
  names: {plural: l2advertisements, kind: L2Advertisement}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: metallb-controller
spec:
  selector:
    matchLabels:
      app: metallb-controller
  template:
    metadata:
      labels:
        app: metallb-controller
    spec:
      containers:
        - name: main
          image: "registry.example.com/{{ .Chart.Name }}:{{ .Chart.Version }}"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: metallb-speaker
spec:
  selector:
    matchLabels:
      app: metallb-speaker
  template:
    metadata:
      labels:
        app: metallb-speaker
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers:
        - name: main
          image: "registry.example.com/{{ .Chart.Name }}:{{ .Chart.Version }}"

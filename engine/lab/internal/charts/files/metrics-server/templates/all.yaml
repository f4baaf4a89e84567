apiVersion: apps/v1
kind: Deployment
metadata:
  name: metrics-server
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: metrics-server
  template:
    metadata:
      labels:
        app: metrics-server
    spec:
      containers:
        - name: main
          image: "registry.example.com/{{ .Chart.Name }}:{{ .Chart.Version }}"
          args: {{ toJson .Values.args }}

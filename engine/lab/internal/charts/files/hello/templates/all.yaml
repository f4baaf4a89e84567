apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  greeting: {{ .Values.greeting | toString | b64enc | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      hostNetwork: {{ .Values.hostNetwork }}
      containers:
        - name: main
          image: "registry.example.com/{{ .Chart.Name }}:{{ .Chart.Version }}"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-welcome
  annotations: {helm.sh/hook: post-install}
{{- with .Values.farewellIn }}
---
# Until that namespace exists, this hook fails and the chart refuses to be uninstalled.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-farewell
  namespace: {{ . }}
  annotations: {helm.sh/hook: pre-delete}
{{- end }}

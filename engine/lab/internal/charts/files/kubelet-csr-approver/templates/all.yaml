apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Values.fullnameOverride | default .Release.Name }}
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
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      containers:
        - name: main
          image: "registry.example.com/{{ .Chart.Name }}:{{ .Chart.Version }}"
          env:
            - {name: PROVIDER_REGEX, value: {{ .Values.providerRegex | quote }}}
            - {name: PROVIDER_IP_PREFIXES, value: {{ join "," .Values.providerIpPrefixes | default "0.0.0.0/0,::/0" | quote }}}
            - {name: BYPASS_DNS_RESOLUTION, value: {{ .Values.bypassDnsResolution | quote }}}

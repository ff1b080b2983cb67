{{- if .Values.console.enabled -}}
{{- $console := list . "console" -}}
{{- $service := printf "%s-console" (include "slotkv.name" .) -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "slotkv.metadata" $console | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "slotkv.selector" $console | nindent 6 }}
  template:
    metadata: {{- include "slotkv.podMetadata" $console | nindent 6 }}
    spec:
      {{- include "slotkv.podSpec" (list . "cluster-secret" "console-token") | nindent 6 }}
      containers:
        - {{ include "slotkv.container" $console | indent 10 | trim }}
          command: [clusterctl, console]
          args:
            {{- include "slotkv.clusterctl" . | nindent 12 }}
            - --listen=0.0.0.0:8080
            - --token-file=/etc/slotkv/secret/console-token
            {{- $inNamespace := printf "%s.%s" $service .Release.Namespace }}
            {{- range concat (list $service $inNamespace (printf "%s.svc" $inNamespace) (include "slotkv.domain" $console)) .Values.console.allowHosts }}
            - {{ printf "--allow-host=%s" . | quote }}
            {{- end }}
          ports:
            - {name: web, containerPort: 8080}
          # It refuses every request that lacks the token.
          livenessProbe:
            tcpSocket: {port: web}
            failureThreshold: 6
          readinessProbe:
            tcpSocket: {port: web}
            periodSeconds: 2
---
apiVersion: v1
kind: Service
metadata: {{- include "slotkv.metadata" $console | nindent 2 }}
spec:
  selector: {{- include "slotkv.selector" $console | nindent 4 }}
  ports:
    - {name: web, port: 8080, targetPort: web}
{{- end }}

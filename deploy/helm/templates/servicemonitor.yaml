{{- if .Values.serviceMonitor.enabled -}}
{{- $name := include "slotkv.name" . -}}
{{- $secret := .Values.serviceMonitor.existingSecret | default (include "slotkv.secretName" .) -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (dict) .Values.serviceMonitor.labels (include "slotkv.labels" (list . "metrics") | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- omit (include "slotkv.selector" (list . "") | fromYaml) "app.kubernetes.io/component" | toYaml | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      basicAuth:
        username: {name: {{ quote $secret }}, key: username}
        password: {name: {{ quote $secret }}, key: password}
      # The labels that the alerts and the dashboard of deploy/monitoring go by.
      relabelings:
        - {action: replace, targetLabel: job, replacement: slotkv}
        - {action: replace, targetLabel: cluster, replacement: "{{ .Release.Namespace }}/{{ $name }}"}
        - {action: replace, targetLabel: kind, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]}
        {{- range $component, $port := dict "node" 6379 "sentinel" 26379 }}
        - action: replace
          targetLabel: instance
          sourceLabels: [kind, __meta_kubernetes_pod_name]
          regex: {{ $component }};(.+)
          replacement: ${1}.{{ include "slotkv.domain" (list $ $component) }}:{{ $port }}
        {{- end }}
{{- end }}

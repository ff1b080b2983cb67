{{- range $component, $port := dict "node" 6379 "sentinel" 26379 }}
---
# Pods must find each other in order to become ready.
apiVersion: v1
kind: Service
metadata: {{- include "slotkv.metadata" (list $ $component) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "slotkv.selector" (list $ $component) | nindent 4 }}
  ports:
    - {name: redis, port: {{ $port }}, targetPort: redis}
    - {name: http, port: 9121, targetPort: http}
{{- end }}
---
# Where clients begin: any node that is ready or, if unsharded, any sentinel.
{{- $port := ternary 26379 6379 .Values.unsharded }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "slotkv.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "slotkv.labels" (list . "entry") | nindent 4 }}
spec:
  selector: {{- include "slotkv.selector" (list . (ternary "sentinel" "node" .Values.unsharded)) | nindent 4 }}
  ports:
    - {name: redis, port: {{ $port }}, targetPort: redis}

{{- $sentinel := list . "sentinel" -}}
{{- $fixed := include "slotkv.fixed" . -}}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace (printf "%s-sentinel" (include "slotkv.name" .)) -}}
{{- $installed := dig "metadata" "annotations" "slotkv/fixed" $fixed $running -}}
{{- if ne $installed $fixed -}}
{{- fail (printf "an upgrade cannot change %q to %q; see \"What cannot change\" in docs/kubernetes.md" $installed $fixed) -}}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "slotkv.metadata" $sentinel | nindent 2 }}
  annotations:
    slotkv/fixed: {{ quote $fixed }}
spec:
  replicas: {{ int .Values.sentinels }}
  {{- include "slotkv.statefulSet" $sentinel | nindent 2 }}
  template:
    metadata: {{- include "slotkv.podMetadata" $sentinel | nindent 6 }}
    spec:
      terminationGracePeriodSeconds: 30
      {{- include "slotkv.spread" $sentinel | nindent 6 }}
      {{- include "slotkv.podSpec" (list . "cluster-secret") | nindent 6 }}
      containers:
        - {{ include "slotkv.container" $sentinel | indent 10 | trim }}
            - {name: data, mountPath: /data}
          command: [slotkv-node, sentinel]
          args:
            {{- include "slotkv.serverArgs" $sentinel | nindent 12 }}
            - --{{ if .Values.tls.enabled }}tls-{{ end }}port=26379
            - --sentinels={{ int .Values.sentinels }}
            - --down-after-ms={{ int .Values.sentinel.downAfterMs }}
            - --replace-after-ms={{ int .Values.sentinel.replaceAfterMs }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: redis, containerPort: 26379}
            - {name: gossip, containerPort: 26379, protocol: UDP}
            - {name: http, containerPort: 9121}
          {{- include "slotkv.serverProbes" . | nindent 10 }}

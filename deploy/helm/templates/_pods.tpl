{{/* What pods share. A template that takes a list takes the root context and a component, unless it says otherwise. */}}

{{/* It has no version, so that a new chart with the same pods restarts none. */}}
{{- define "slotkv.podMetadata" -}}
{{- $ := first . -}}
labels: {{- merge (include "slotkv.selector" . | fromYaml) ($.Values.podLabels | default dict) | toYaml | nindent 2 }}
{{- with $.Values.podAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* Takes the root context and the keys of the Secret that the pod may see. It ends within the list of volumes. */}}
{{- define "slotkv.podSpec" -}}
{{- $ := first . -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- range $key := list "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- with $.Values.podSecurityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
volumes:
  - name: secret
    secret:
      secretName: {{ include "slotkv.secretName" $ | quote }}
      defaultMode: 288 # 0440
      items:
        {{- range rest . }}
        - {key: {{ . }}, path: {{ . }}}
        {{- end }}
  {{- if $.Values.tls.enabled }}
  - name: tls
    secret:
      secretName: {{ required "tls.enabled needs tls.existingSecret, with tls.crt, tls.key and ca.crt" $.Values.tls.existingSecret | quote }}
      defaultMode: 288
  {{- else if $.Values.tls.existingSecret }}
  {{- fail "tls.existingSecret needs tls.enabled" }}
  {{- end }}
{{- end -}}

{{/* It ends within the list of mounts. */}}
{{- define "slotkv.container" -}}
{{- $ := first . -}}
name: {{ last . }}
image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- $resources := deepCopy (get $.Values (last .)).resources }}
{{- with dig "limits" "memory" "" $resources }}
{{- $resources = merge $resources (dict "requests" (dict "memory" .)) }}
{{- end }}
resources: {{- toYaml $resources | nindent 2 }}
volumeMounts:
  - {name: secret, mountPath: /etc/slotkv/secret, readOnly: true}
  {{- if $.Values.tls.enabled }}
  - {name: tls, mountPath: /etc/slotkv/tls, readOnly: true}
  {{- end }}
{{- end -}}

{{/* The arguments by which any of the programs gets into the cluster. The files are read again when they change. */}}
{{- define "slotkv.access" -}}
- --cluster-secret-file=/etc/slotkv/secret/cluster-secret
{{- if .Values.tls.enabled }}
- --tls-cert-file=/etc/slotkv/tls/tls.crt
- --tls-key-file=/etc/slotkv/tls/tls.key
- --tls-ca-cert-file=/etc/slotkv/tls/ca.crt
{{- end }}
{{- end -}}

{{- define "slotkv.clusterctl" -}}
- --addr={{ include "slotkv.sentinels" . }}
{{ include "slotkv.access" . }}
{{- end -}}

{{/* Takes a `storage` of the values. */}}
{{- define "slotkv.claim" -}}
accessModes: [ReadWriteOnce]
{{- with .className }}
storageClassName: {{ quote . }}
{{- end }}
resources:
  requests: {storage: {{ quote .size }}}
{{- end -}}

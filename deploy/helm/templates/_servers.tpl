{{/* What nodes and sentinels share. A template that takes a list takes the root context and a component. */}}

{{- define "slotkv.serverArgs" -}}
{{- $ := first . -}}
- --bind
- "*"
- "-::*"
- --http-port=9121
- --dir=/data
- --join={{ include "slotkv.sentinels" $ }}
- --announce-host=$(POD_NAME).{{ include "slotkv.domain" . }}
- --log-format={{ $.Values.logFormat }}
{{ include "slotkv.access" $ }}
{{- if $.Values.tls.enabled }}
- --tls-auth-clients={{ ternary "yes" "optional" $.Values.tls.authClients }}
{{- end }}
{{- end -}}

{{/*
/healthz fails only for a loop that is stuck, and not while loading or without sentinels. /readyz holds a rolling
update or a drain up until the pod is in sync, and passes for a spare, which every node is at first. Its delay keeps
the next pod from stopping while DNS may still hide this one. minReadySeconds would not: drains ignore it, and so do
updates of parallel StatefulSets in many releases of Kubernetes.
*/}}
{{- define "slotkv.serverProbes" -}}
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 12
readinessProbe:
  httpGet: {path: /readyz, port: http}
  initialDelaySeconds: {{ int .Values.dnsCacheSeconds }}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 2
{{- end -}}

{{- define "slotkv.spread" -}}
{{- $selector := dict "matchLabels" (include "slotkv.selector" . | fromYaml) -}}
{{- $apart := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $selector -}}
affinity:
  podAntiAffinity:
    {{- if eq (first .).Values.spread "required" }}
    requiredDuringSchedulingIgnoredDuringExecution: {{- list $apart | toYaml | nindent 6 }}
    {{- else }}
    preferredDuringSchedulingIgnoredDuringExecution: {{- list (dict "weight" 100 "podAffinityTerm" $apart) | toYaml | nindent 6 }}
    {{- end }}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: {{- toYaml $selector | nindent 6 }}
  {{- end }}
{{- end -}}

{{/* Pods start together, since none can be ready alone. They are still updated one at a time. */}}
{{- define "slotkv.statefulSet" -}}
{{- $ := first . -}}
serviceName: {{ include "slotkv.name" $ }}-{{ last . }}
podManagementPolicy: Parallel
updateStrategy: {type: RollingUpdate}
selector:
  matchLabels: {{- include "slotkv.selector" . | nindent 4 }}
volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec: {{- include "slotkv.claim" (get $.Values (last .)).storage | nindent 6 }}
{{- end -}}

{{/* Names, addresses and numbers. A template that takes a list takes the root context and a component. */}}

{{/* The chart's name is its alias in a parent chart, which may so have several clusters in one release. */}}
{{- define "slotkv.name" -}}
{{- $name := .Values.fullnameOverride | default (ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name)) -}}
{{- if not (regexMatch "^[a-z]([a-z0-9-]{0,40}[a-z0-9])?$" $name) -}}
{{- fail (printf "%q cannot start the names of pods and Services: set fullnameOverride to at most 42 letters, digits and hyphens, with a letter first" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "slotkv.secretName" -}}
{{- .Values.existingSecret | default (include "slotkv.name" .) -}}
{{- end -}}

{{- define "slotkv.selector" -}}
app.kubernetes.io/name: {{ (first .).Chart.Name | quote }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "slotkv.labels" -}}
{{- $ := first . -}}
{{ include "slotkv.selector" . }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* The name, namespace and labels of a component's objects. */}}
{{- define "slotkv.metadata" -}}
name: {{ include "slotkv.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "slotkv.labels" . | nindent 2 }}
{{- end -}}

{{/*
The full name of a component's Service, and so what follows the name of each of its pods. The kubelet puts a pod's
own full name into its hosts file, so a sentinel never takes a stale address from DNS for its own.
*/}}
{{- define "slotkv.domain" -}}
{{- $ := first . -}}
{{ include "slotkv.name" $ }}-{{ last . }}.{{ $.Release.Namespace }}.svc.{{ $.Values.clusterDomain }}
{{- end -}}

{{/* Takes a pod's ordinal too. */}}
{{- define "slotkv.host" -}}
{{ include "slotkv.name" (first .) }}-{{ index . 1 }}-{{ last . }}.{{ include "slotkv.domain" (initial .) }}
{{- end -}}

{{- define "slotkv.sentinels" -}}
{{- range $i := until (int .Values.sentinels) -}}
{{ if $i }},{{ end }}{{ include "slotkv.host" (list $ "sentinel" $i) }}:26379
{{- end -}}
{{- end -}}

{{- define "slotkv.shards" -}}
{{- ternary 1 (int .Values.shards) .Values.unsharded -}}
{{- end -}}

{{- define "slotkv.nodeCount" -}}
{{- $count := add (mul (include "slotkv.shards" .) (add1 .Values.replicas)) .Values.spares -}}
{{- if gt $count 2048 -}}
{{- fail (printf "shards, replicas and spares come to %d nodes, and a cluster has at most 2048" $count) -}}
{{- end -}}
{{- $count -}}
{{- end -}}

{{- define "slotkv.archive" -}}
{{- .Values.archiver.s3.url | default (printf "/archive/%s" .Values.archiver.folder) -}}
{{- end -}}

{{/* What no upgrade may change. */}}
{{- define "slotkv.fixed" -}}
{{- with .Values -}}
sentinels={{ .sentinels }} unsharded={{ .unsharded }}{{ if .unsharded }} primaryName={{ .primaryName }}{{ end }} cache={{ .cache }} tls.enabled={{ .tls.enabled }} clusterDomain={{ .clusterDomain }}
{{- end -}}
{{- end -}}

{{/*
The node's options from the values, as arguments. Of the memory limit, 128 MiB are for the backlog, the queues and
Go, and an eighth is for clients' buffers. maxmemory is three quarters of the rest, as docs/memory.md advises.
*/}}
{{- define "slotkv.nodeOptions" -}}
{{- $limit := include "slotkv.mebibytes" .Values.node.resources.limits.memory | int -}}
{{- if lt $limit 256 -}}
{{- fail "node.resources.limits.memory must be at least 256Mi" -}}
{{- end -}}
{{- $clients := div $limit 8 -}}
{{- $fits := div (mul (sub $limit (add 128 $clients)) 3) 4 -}}
{{- $options := dict "maxmemory" (printf "%dmb" $fits) "maxmemory-clients" (printf "%dmb" $clients) -}}
{{- range $name, $value := .Values.node.config -}}
  {{- if regexMatch "^(requirepass|cluster-secret|masterauth|primaryauth|user)(-file)?$" $name -}}
    {{- fail (printf "node.config.%s would show a secret in the pod's arguments; use existingSecret, and ACL SETUSER" $name) -}}
  {{- else if regexMatch "^(bind|port|http-port|dir|join|rejoin|machine|log-format|replicaof|slaveof|(availability-)?zone|(announce|tls)-.*)$" $name -}}
    {{- fail (printf "node.config.%s is the chart's to set" $name) -}}
  {{- else if kindIs "bool" $value -}}
    {{- $value = ternary "yes" "no" $value -}}
  {{- else if kindIs "float64" $value -}}
    {{- $value = int64 $value -}}
  {{- end -}}
  {{- $_ := set $options $name $value -}}
{{- end -}}
{{- if gt (include "slotkv.mebibytes" $options.maxmemory | int64) $fits -}}
{{- fail (printf "node.config.maxmemory may be at most %dmb; raise node.resources.limits.memory" $fits) -}}
{{- end -}}
{{- range $name, $value := $options }}
- {{ printf "--%s %v" $name (eq (toString $value) "" | ternary `""` $value) | quote }}
{{- end -}}
{{- end -}}

{{/* Takes a whole number of Mi, Gi, mb or gb. */}}
{{- define "slotkv.mebibytes" -}}
{{- mul (regexFind "^[0-9]+" .) (regexMatch "(Gi|gb)$" . | ternary 1024 1) -}}
{{- end -}}

{{- $name := include "slotkv.name" . -}}
{{- if not (or .Values.existingSecret .Release.IsUpgrade (lookup "v1" "Secret" .Release.Namespace $name)) -}}
{{- $claim := printf "data-%s-node-0" $name -}}
{{- if lookup "v1" "PersistentVolumeClaim" .Release.Namespace $claim -}}
{{- fail (printf "the volume %s is of an earlier install, whose Secret %s is gone. Its nodes would refuse a new password: put the Secret back, or delete the volumes to start empty" $claim $name) -}}
{{- end -}}
# A hook is no part of the release, so no upgrade, rollback or uninstall touches it. It lasts as the volumes do.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "slotkv.labels" (list . "secret") | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install
type: Opaque
data:
  username: {{ b64enc "default" }}
  {{- range list "password" "cluster-secret" "console-token" }}
  {{ . }}: {{ randAlphaNum 48 | b64enc | quote }}
  {{- end }}
{{- end }}

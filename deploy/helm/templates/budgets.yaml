{{- range list "node" "sentinel" }}
---
# One at a time: any two nodes may be of one shard.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "slotkv.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: IfHealthyBudget
  selector:
    matchLabels: {{- include "slotkv.selector" (list $ .) | nindent 6 }}
{{- end }}

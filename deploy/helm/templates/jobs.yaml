{{- /*
Both Jobs run `clusterctl reshape`, which may be interrupted and repeated.

vacate runs before Kubernetes deletes any pod, and moves all data off those that will go. If it fails, so does the
upgrade. It is always there, since a rollback runs the hooks as they were rendered for the revision that it goes to.
reshape runs once the pods are there. It forms or grows the cluster, and forgets the nodes that have gone.

A Job goes on when Helm times out. The reshape of an earlier revision would then give slots back to the pods that
vacate has emptied, just before they go. Helm deletes a hook only for another of its name, so the first Job here does
nothing but have that name. Of two such objects Argo CD keeps the last, and kustomize takes both if one names no namespace.
*/ -}}
{{- $count := include "slotkv.nodeCount" . | int -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- omit (include "slotkv.metadata" (list . "reshape") | fromYaml) "namespace" | toYaml | nindent 2 }}
  annotations:
    helm.sh/hook: pre-upgrade,pre-rollback
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  ttlSecondsAfterFinished: 86400
  template:
    metadata: {{- include "slotkv.podMetadata" (list . "reshape") | nindent 6 }}
    spec:
      restartPolicy: Never
      {{- include "slotkv.podSpec" (list . "cluster-secret") | nindent 6 }}
      containers:
        - {{ include "slotkv.container" (list . "job") | indent 10 | trim }}
          command: [clusterctl, --version]
{{- range $job, $hooks := dict "vacate" "pre-upgrade,pre-rollback" "reshape" "post-install,post-upgrade,post-rollback" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "slotkv.metadata" (list $ $job) | nindent 2 }}
  annotations:
    helm.sh/hook: {{ $hooks }}
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: {{ ternary 2 6 (eq $job "vacate") }}
  ttlSecondsAfterFinished: 86400
  template:
    metadata: {{- include "slotkv.podMetadata" (list $ $job) | nindent 6 }}
    spec:
      restartPolicy: Never
      {{- include "slotkv.podSpec" (list $ "cluster-secret") | nindent 6 }}
      containers:
        - {{ include "slotkv.container" (list $ "job") | indent 10 | trim }}
          command: [clusterctl, reshape]
          args:
            {{- include "slotkv.clusterctl" $ | nindent 12 }}
            - --timeout={{ $.Values.job.timeout }}
            - --yes
            - --shards={{ include "slotkv.shards" $ }}
            - --replicas={{ int $.Values.replicas }}
            {{- if $.Values.unsharded }}
            - --unsharded
            - --name={{ $.Values.primaryName }}
            {{- end }}
            {{- if $.Values.cache }}
            - --cache
            {{- end }}
            {{- if eq $job "vacate" }}
            - --vacate
            - --if-exists={{ include "slotkv.host" (list $ "node" $count) }}.
            {{- end }}
            {{- range until $count }}
            - --nodes={{ include "slotkv.host" (list $ "node" .) }}:6379
            {{- end }}
{{- end }}

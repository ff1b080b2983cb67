{{- $node := list . "node" -}}
# An ordinal says nothing of a pod's shard or role. The Jobs give out roles, and the sentinels change them.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "slotkv.metadata" $node | nindent 2 }}
spec:
  replicas: {{ include "slotkv.nodeCount" . }}
  {{- include "slotkv.statefulSet" $node | nindent 2 }}
  template:
    metadata: {{- include "slotkv.podMetadata" $node | nindent 6 }}
    spec:
      terminationGracePeriodSeconds: {{ int .Values.node.terminationGracePeriodSeconds }}
      {{- include "slotkv.spread" $node | nindent 6 }}
      {{- include "slotkv.podSpec" (list . "cluster-secret" "password") | nindent 6 }}
      containers:
        - {{ include "slotkv.container" $node | indent 10 | trim }}
            - {name: data, mountPath: /data}
          command: [slotkv-node]
          args:
            {{- include "slotkv.serverArgs" $node | nindent 12 }}
            {{- if .Values.tls.enabled }}
            - --port=0
            - --tls-port=6379
            - --tls-cluster=yes
            {{- else }}
            - --port=6379
            {{- end }}
            - --requirepass-file=/etc/slotkv/secret/password
            - --machine=$(MACHINE)
            - --zone=$(ZONE)
            - --rejoin=yes
            {{- include "slotkv.nodeOptions" . | trim | nindent 12 }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: MACHINE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: ZONE # empty unless the machine's label is copied to its pods
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
          ports:
            - {name: redis, containerPort: 6379}
            - {name: http, containerPort: 9121}
          {{- include "slotkv.serverProbes" . | nindent 10 }}

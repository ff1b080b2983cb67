{{- if .Values.archiver.enabled -}}
{{- $archiver := list . "archiver" -}}
{{- $s3 := .Values.archiver.s3 -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "slotkv.metadata" $archiver | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate} # two must not write to one place
  selector:
    matchLabels: {{- include "slotkv.selector" $archiver | nindent 6 }}
  template:
    metadata: {{- include "slotkv.podMetadata" $archiver | nindent 6 }}
    spec:
      terminationGracePeriodSeconds: 60
      {{- include "slotkv.podSpec" (list . "cluster-secret") | nindent 6 }}
        {{- if not $s3.url }}
        - name: archive
          persistentVolumeClaim: {claimName: {{ include "slotkv.name" . }}-archiver}
        {{- end }}
      containers:
        - {{ include "slotkv.container" $archiver | indent 10 | trim }}
            {{- if not $s3.url }}
            - {name: archive, mountPath: /archive}
            {{- end }}
          command: [clusterctl, archive]
          args:
            - {{ $s3.url | default "/archive/slotkv" | quote }}
            {{- include "slotkv.clusterctl" . | nindent 12 }}
            - --keep={{ .Values.archiver.keep }}
            - --snapshot-every={{ .Values.archiver.snapshotEvery }}
            - --http=:9121
          {{- if or $s3.url $s3.existingSecret }}
          {{- $_ := required "archiver.s3.existingSecret needs archiver.s3.url" $s3.url }}
          envFrom:
            - secretRef: {name: {{ required "archiver.s3.url needs archiver.s3.existingSecret, with the AWS_ variables" $s3.existingSecret | quote }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 9121}
          # `helm install --wait` forms the cluster only when every pod is ready, so these ask for no more than the port.
          livenessProbe:
            tcpSocket: {port: http}
            failureThreshold: 6
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
---
apiVersion: v1
kind: Service
metadata: {{- include "slotkv.metadata" $archiver | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "slotkv.selector" $archiver | nindent 4 }}
  ports:
    - {name: http, port: 9121, targetPort: http}
{{- if not $s3.url }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "slotkv.metadata" $archiver | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec: {{- include "slotkv.claim" .Values.archiver.storage | nindent 2 }}
{{- end }}
{{- end }}

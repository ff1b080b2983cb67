{{- if .Values.archiver.enabled -}}
{{- $archiver := list . "archiver" -}}
{{- $s3 := .Values.archiver.s3 -}}
{{- if and $s3.url (not (or $s3.existingSecret .Values.archiver.serviceAccountName)) -}}
{{- fail "archiver.s3.url needs archiver.s3.existingSecret, with the AWS_ variables, or an archiver.serviceAccountName that has a role" -}}
{{- else if and (not $s3.url) (or $s3.existingSecret $s3.caConfigMap) -}}
{{- fail "archiver.s3 needs a url" -}}
{{- end -}}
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
      terminationGracePeriodSeconds: 90 # it may take a minute to store the last writes
      {{- with .Values.archiver.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      {{- include "slotkv.podSpec" (list . "cluster-secret") | nindent 6 }}
        - {name: tmp, emptyDir: {}} # where `restore` replays an archive
        {{- if not $s3.url }}
        - name: archive
          persistentVolumeClaim: {claimName: {{ include "slotkv.name" . }}-archiver}
        {{- else if $s3.caConfigMap }}
        - name: s3-ca
          configMap: {name: {{ quote $s3.caConfigMap }}}
        {{- end }}
      containers:
        - {{ include "slotkv.container" $archiver | indent 10 | trim }}
            - {name: tmp, mountPath: /tmp}
            {{- if not $s3.url }}
            - {name: archive, mountPath: /archive}
            {{- else if $s3.caConfigMap }}
            - {name: s3-ca, mountPath: /etc/slotkv/s3, readOnly: true}
          env:
            - {name: AWS_CA_BUNDLE, value: /etc/slotkv/s3/ca.crt}
            {{- end }}
          command: [clusterctl, archive]
          args:
            - {{ include "slotkv.archive" . | quote }}
            {{- include "slotkv.clusterctl" . | nindent 12 }}
            - --keep={{ .Values.archiver.keep }}
            {{- with .Values.archiver.snapshotEvery }}
            - --snapshot-every={{ . }}
            {{- end }}
            - --http=0.0.0.0:9121
          {{- with $s3.existingSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 9121}
          # The port opens when the archive has, and before there are shards, which `helm install --wait` makes
          # only once every pod is ready. It needs no liveness probe, since it exits when it cannot go on.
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

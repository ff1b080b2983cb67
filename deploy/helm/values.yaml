# docs/kubernetes.md explains these. values.schema.json refuses any other.

# There are shards * (1 + replicas) + spares nodes. `helm upgrade` may raise or lower all three.
shards: 3
replicas: 1
spares: 0

# These four, and tls.enabled, are fixed at the first install.
sentinels: 3 # or 5
unsharded: false # one primary with replicas, like Redis with Sentinel; shards is then ignored
primaryName: mymaster # by which clients of an unsharded cluster ask the sentinels
cache: false # let a shard that has lost its data go on without it

image:
  repository: slotkv # `make image` builds it; push it to a registry of yours
  tag: "" # empty for the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: [] # their names

# A Secret with the keys `password` and `cluster-secret`, for the console `console-token`, and for the
# ServiceMonitor `username`. Empty makes one at the first install, which needs Helm itself to reach the cluster:
# with Argo CD or `helm template`, set this.
existingSecret: ""

node:
  # Any of docs/configuration.md but those that the chart sets, such as: {maxmemory-policy: allkeys-lru}
  config: {}
  resources:
    requests: {cpu: 500m} # the memory that is requested is the limit, unless you say otherwise
    # maxmemory follows from the memory, which must be in Mi or Gi. The CPU limit is more than a node
    # uses without io-threads, since a node that is throttled pauses its shard.
    limits: {cpu: 4, memory: 1Gi}
  storage: {size: 8Gi, className: ""} # Kubernetes lets neither change later
  terminationGracePeriodSeconds: 120 # a handover takes up to 4; the rest is for the disk

sentinel:
  downAfterMs: 1000 # only the first install's counts
  replaceAfterMs: 300000 # longer than a pod takes to move to another machine with its volume
  resources:
    requests: {cpu: 100m}
    limits: {cpu: 2, memory: 256Mi}
  storage: {size: 1Gi, className: ""}

# The Jobs that form, grow and shrink the cluster.
job:
  timeout: 10m # for each wait; moves may take any time while they advance
  resources:
    requests: {cpu: 50m}
    limits: {cpu: 1, memory: 256Mi}

tls:
  enabled: false
  existingSecret: "" # with tls.crt, tls.key and ca.crt, as cert-manager makes it
  authClients: false # whether applications need a certificate too

console:
  enabled: false
  allowHosts: [] # further names under which it is opened, such as that of an Ingress
  resources:
    requests: {cpu: 50m}
    limits: {cpu: 1, memory: 256Mi}

archiver:
  enabled: false
  keep: 168h
  snapshotEvery: "" # empty for 6h, or a quarter of keep if that is less
  serviceAccountName: "" # one of yours, for a role of the cloud in place of keys
  s3:
    url: "" # s3://bucket/prefix; empty for a volume
    existingSecret: "" # with AWS_ACCESS_KEY_ID and the other variables
    caConfigMap: "" # with the ca.crt of a private authority
  storage: {size: 32Gi, className: ""} # without s3.url
  folder: slotkv # of that volume. A new cluster needs another
  resources:
    requests: {cpu: 100m}
    limits: {cpu: 2, memory: 1Gi}

serviceMonitor:
  enabled: false
  labels: {} # by which your Prometheus selects it
  interval: 15s
  existingSecret: "" # with the `username` and `password` of a user for metrics; empty for the default user

# preferred spreads the pods over machines and zones as far as it can. required also never puts two nodes, or two
# sentinels, on one machine.
spread: preferred

clusterDomain: cluster.local
# How long the cluster's DNS may give out a pod's old address. No pod is ready before it has run that long.
dnsCacheSeconds: 30

fullnameOverride: ""
logFormat: text # or json

# For every pod.
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

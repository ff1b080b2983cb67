# Every optional part.
spares: 1
spread: required
logFormat: json
image: {pullSecrets: [registry]}
node:
  config: {maxmemory-policy: allkeys-lru, appendonly: yes, maxclients: 1000000, save: 3600 1 300 100, notify-keyspace-events: ""}
  storage: {className: fast}
tls: {enabled: true, existingSecret: certificate, authClients: true}
console: {enabled: true, allowHosts: [kv.example.com]}
archiver: {enabled: true}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
podLabels: {team: storage}
podAnnotations: {note: "yes"}
nodeSelector: {pool: memory}
tolerations: [{key: pool, operator: Exists}]
priorityClassName: high

apiVersion: 1
providers:
  - {name: slotkv, type: file, options: {path: /etc/grafana/dashboards}}

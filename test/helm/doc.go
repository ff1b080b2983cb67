// Package helm tests the chart in deploy/helm without Kubernetes. It is a module of its own, which keeps YAML
// out of the product's, and `make test-helm` runs it.
//
// The chart is rendered by helm itself. A kube then plays the parts of Kubernetes that the chart relies on: it runs
// hooks in Helm's order, scales and updates StatefulSets, starts each pod as a container with its rendered
// command, variables, volumes and restrictions, probes it, and serves its name through a DNS server that lags as a
// cache does. Every start is at a new address. Nothing here schedules or evicts, and no API server checks the objects.
package helm

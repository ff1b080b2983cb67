// Package cli is clusterctl's view of the package admin and its children. It has all of the printing: tables,
// JSON, the prompt before slots move, and progress bars. It decides nothing about the cluster.
//
// Each command gets a typed result or plan, shows it, and applies the plan while it turns the typed progress
// into lines. Results go to standard output, and what a command waits for goes to standard error.
package cli

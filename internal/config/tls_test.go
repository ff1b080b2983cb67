package config

import (
	"strings"
	"testing"
)

func TestTLSOptionsThatDoNotFitAreRefused(t *testing.T) {
	const files = " --tls-cert-file c --tls-key-file k --tls-ca-cert-file a"
	for line, want := range map[string]string{
		"--port 0":                           "port 0 needs tls-port or unixsocket",
		"--tls-port 6379" + files:            "must differ",
		"--tls-port 1":                       "needs tls-cert-file",
		"--tls-port 1 --tls-cert-file c":     "tls-ca-cert-file is needed",
		"--tls-replication yes":              "tls-ca-cert-file is needed",
		"--join s:1 --tls-port 1" + files:    "needs tls-cluster yes",
		"--join s:1 --tls-replication yes":   "needs tls-cluster yes",
		"--tls-cluster yes --tls-port 1":     "and port 0",
		"--tls-ciphers DEFAULT":              "tls-ciphers",
		"--tls-key-file-pass open --port 12": "tls-key-file-pass",
	} {
		if _, err := Load(strings.Fields(line), func(string) {}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

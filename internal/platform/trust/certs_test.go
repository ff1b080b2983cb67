package trust

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheSizeOfACertificateFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ca.pem")
	for size, want := range map[int]string{maxPEM: "holds no certificate", maxPEM + 1: "must have between"} {
		if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := LoadCerts(Files{CA: path}, AuthNo); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

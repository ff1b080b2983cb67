package peers

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFormatOne(t *testing.T) {
	want := Identity{Version: 1, ID: "c531d9e2fea7bc7d0abfc42725047c71e08254d5", Cluster: "67ed9bc712d3e07850b459f67035eb1afa164d14"}
	if got, err := LoadIdentity("testdata/format-1"); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnIdentityLastsAndABadOneIsNotReplaced(t *testing.T) {
	dir := t.TempDir()
	first, err := LoadIdentity(dir)
	if again, _ := LoadIdentity(dir); err != nil || again != first {
		t.Errorf("got %+v, then %+v: %v", first, again, err)
	}
	for text, want := range map[string]string{"": "node.json", `{"version":2}`: "format version 2", `{"version":1,"id":"x"}`: "40 hex"} {
		if err := os.WriteFile(filepath.Join(dir, identityFile), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := LoadIdentity(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

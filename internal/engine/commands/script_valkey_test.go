//go:build valkey

package commands_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/resptest"
)

func TestValkeyExchangesLibraries(t *testing.T) {
	first, dir := enginetest.Standalone(t), t.TempDir()
	first.Client().Do("FUNCTION", "LOAD", library("saved", "f")+strings.Repeat(" ", 100)) // which Valkey will compress
	if err := os.WriteFile(filepath.Join(dir, "dump.rdb"), first.BeginSnapshot(slots.Full()).Finish(), 0o600); err != nil {
		t.Fatal(err)
	}
	valkey := resptest.StartValkey(t, "--dir", dir).Dial(t)
	first.Client().Want("FUNCTION FLUSH", "OK")
	first.Client().Do("FUNCTION", "LOAD", library("dumped", "g"))
	valkey.Do("FUNCTION", "RESTORE", first.Client().Do("FUNCTION", "DUMP").Text)
	valkey.Do("SAVE")
	file, err := os.ReadFile(filepath.Join(dir, "dump.rdb"))
	if err != nil {
		t.Fatal(err)
	}

	loaded, restored := enginetest.Standalone(t), enginetest.Standalone(t)
	loaded.Load(engine.FromFile, file)
	restored.Client().Do("FUNCTION", "RESTORE", valkey.Do("FUNCTION", "DUMP").Text)
	for _, s := range []*enginetest.Server{loaded, restored} {
		s.Client().Want("FCALL f 0", `"saved"`)
		s.Client().Want("FCALL g 0", `"dumped"`)
	}
}

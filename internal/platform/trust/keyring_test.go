package trust

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestFilesOfSecretsAsPeopleWriteThem(t *testing.T) {
	for _, content := range []string{"new\nold", "new\r\nold\r\n", "\uFEFFnew\n\n  \nold\n\n"} {
		if got, err := parseSecrets(content); err != nil || !slices.Equal(got, []Secret{"new", "old"}) {
			t.Errorf("%q: %d secrets, %v", content, len(got), err)
		}
	}
	for content, want := range map[string]string{
		"\n": "1 to 8", strings.Repeat("s\n", 9): "1 to 8", "new\n# old\nold": "comments", "new\rold\r": "line ends", "\xff\xfen\x00": "UTF-8",
	} {
		if _, err := parseSecrets(content); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func TestAFileThatIsBeingWrittenLeavesTheSecretsAsTheyAre(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte("old\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := OpenSecretFile(path)
	if err != nil || os.Truncate(path, 0) != nil {
		t.Fatal(err)
	}
	if _, err := file.reload(); err == nil || !slices.Equal(file.All(), []Secret{"old"}) {
		t.Errorf("it has %d secrets after %v", len(file.All()), err)
	}
}

package config

import (
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/platform/trust"
)

func TestWhereSecretsComeFrom(t *testing.T) {
	inFolder(t, "line", "\uFEFFfrom a file\r\n", "empty", "\n", "two", "a\nb\n", "long", strings.Repeat("x", trust.MaxSecret+1))
	t.Setenv("SLOTKV_REQUIREPASS", "from the environment")
	t.Setenv("SLOTKV_MASTERAUTH", "overridden")
	if c := mustLoad(t, "--masterauth-file", "line"); c.RequirePass != "from the environment" || c.PrimaryAuth != "from a file" {
		t.Errorf("got %+v", c.Access)
	}
	for path, want := range map[string]string{
		"empty":   "empty must hold the password as one line of text",
		"two":     "two must hold the password as one line of text",
		"long":    "a password may have up to 16384 bytes",
		"missing": "open missing: no such file or directory",
	} {
		if _, err := Load([]string{"--requirepass-file", path}, nil); err == nil || err.Error() != "--requirepass-file: "+want {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestNoErrorRepeatsASecret(t *testing.T) {
	for _, line := range []string{
		"requirepass secret secret", "requirepass 'secret", "requirepass='secret", "requirepass:secret", "requirepass\u00a0secret",
		"requirpass secret", `user a ">secret`, "masterauth " + strings.Repeat("secret", trust.MaxSecret),
	} {
		inFolder(t, "a.conf", line)
		if _, err := Load([]string{"a.conf"}, nil); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40q: got %.200v", line, err)
		}
	}
}

package config

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

// rewritten loads a.conf, changes it, and returns the file after a rewrite, which must load as the same.
func rewritten(t *testing.T, change func(*Config), flags ...string) string {
	t.Helper()
	c, err := Load(append([]string{"a.conf"}, flags...), func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	change(&c)
	if err := c.Rewrite("", false); err != nil {
		t.Fatal(err)
	}
	if again, err := Load([]string{"a.conf"}, func(string) {}); err != nil || !reflect.DeepEqual(again, c) {
		t.Errorf("%v\ngot  %+v\nwant %+v", err, again, c)
	}
	text, _ := os.ReadFile("a.conf")
	return string(text)
}

func TestRewriteTouchesOnlyWhatHasChanged(t *testing.T) {
	inFolder(t, "real.conf", "# hz 5\r\nHZ 20\r\ndaemonize yes\r\n\r\nsave 1 2\r\nsave 3 4\r\nrepl-backlog-size 1MB\r\nhz 30\r\n# end")
	if err := os.Symlink("real.conf", "a.conf"); err != nil || os.Chmod("real.conf", 0o640) != nil {
		t.Fatal(err)
	}
	got := rewritten(t, func(c *Config) { c.Hz, c.Save, c.ReplicaOf = 40, nil, "host:1" }, "--port", "7000")
	want := "# hz 5\r\nhz 40\r\ndaemonize yes\r\n\r\nsave \"\"\r\nrepl-backlog-size 1MB\r\n# end\r\n" +
		rewriteHeading + "\r\nport 7000\r\nreplicaof host 1\r\n"
	if again := rewritten(t, func(*Config) {}); got != want || again != want {
		t.Errorf("got %q, then %q", got, again)
	}
	if info, err := os.Lstat("real.conf"); err != nil || info.Mode() != 0o640 || info.Size() != int64(len(want)) {
		t.Errorf("the file behind the link is %v, %v", info, err)
	}
}

func TestRewriteOverridesAnIncludedFile(t *testing.T) {
	inFolder(t, "a.conf", "hz 20\ninclude b.conf\n", "b.conf", "hz 30\nsave 1 2\n")
	got := rewritten(t, func(c *Config) { c.Hz, c.Save[0].Changes = 10, 5 })
	if want := "include b.conf\n" + rewriteHeading + "\nhz 10\nsave \"\"\nsave 1 5\n"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestRewriteKeepsTextAsTextAndUnknownLinesAsTheyAre(t *testing.T) {
	inFolder(t, "a.conf", "")
	rewritten(t, func(c *Config) { c.LogFile = "/a \"b\" 'c' \\ \xff\r\ninclude /d\x00#" })

	c := mustLoad(t, "a.conf")
	const edited = "from-the-future yes\nport many\n"
	if err := os.WriteFile("a.conf", []byte(edited), 0o600); err != nil {
		t.Fatal(err)
	}
	c.ReplicaOf = "a\nport 1:2"
	if err := c.Rewrite("", false); err == nil || !strings.Contains(err.Error(), "replicaof") {
		t.Errorf("a host that would not load gave %v", err)
	}
	c.ReplicaOf, c.LogFile = "", ""
	err := c.Rewrite("", false)
	if text, _ := os.ReadFile("a.conf"); err != nil || string(text) != edited {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestOptionsOfRedisWarnUnlessTheyBearOnSafety(t *testing.T) {
	for _, flags := range []string{"--daemonize yes", "--pidfile /run/a.pid", "--supervised auto", "--cluster-node-timeout 5", "--rdbchecksum no"} {
		var warnings string
		name := strings.Fields(flags)[0]
		if _, err := Load(strings.Fields(flags), func(text string) { warnings += text }); err != nil || !strings.HasPrefix(warnings, name) {
			t.Errorf("%s gave %v and the warnings %q", flags, err, warnings)
		}
	}
	for _, flags := range []string{"--aof-load-truncated no", "--replica-priority 0 --join s:1", "--loadmodule a.so"} {
		if _, err := Load(strings.Fields(flags), func(string) {}); err == nil {
			t.Errorf("%s was taken", flags)
		}
	}
}

func TestAMemberHasTheAOFOnUnlessToldOtherwise(t *testing.T) {
	for _, test := range []struct {
		file    string
		flags   []string
		on      bool
		written bool // whether a rewrite leaves a line for it
	}{
		{"", nil, false, false},
		{"join s:1\n", nil, true, false},
		{"appendonly no\n", []string{"--join", "s:1"}, false, true},
		{"join s:1\n", []string{"--appendonly", "no"}, false, true},
		{"", []string{"--appendonly", "no", "--join", "s:1"}, false, true},
		{"", []string{"--join", "s:1"}, true, true},
	} {
		inFolder(t, "a.conf", test.file)
		var on bool
		text := rewritten(t, func(c *Config) { on = c.AppendOnly }, test.flags...)
		if on != test.on || strings.Contains(text, "appendonly") != test.written {
			t.Errorf("%q with %q: appendonly is %v, and the file becomes %q", test.file, test.flags, on, text)
		}
	}
}

//go:build valkey

package aof

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/test/resptest"
)

// valkey starts a server on the fixture's folder, and returns a function that runs commands and gives the last reply.
func (f *fixture) valkey(options ...string) func(commands string) string {
	conn := resptest.StartValkey(f.t, append(options, "--dir", filepath.Dir(f.Dir), "--appendonly", "yes", "--appendfsync", "always")...).Dial(f.t)
	for conn.Do("DBSIZE").Kind == '-' {
		f.t.Log("Valkey is loading")
	}
	return func(commands string) (reply string) {
		for command := range strings.SplitSeq(commands, "; ") {
			reply = conn.Do(strings.Fields(command)...).Text
		}
		return reply
	}
}

func TestValkeyGoesOnWithOurFiles(t *testing.T) {
	f := newFixture(t)
	f.story()
	do := f.valkey()
	if got := do("GET base") + do("SELECT 2; GET a") + do("SELECT 5; GET b"); got != "122" {
		t.Fatalf("Valkey has %q", got)
	}
	do("SET c 3")
	f.at = replication.Stamp{}
	f.wantLoad(storyCommands + "; 5:SET c 3")
}

func TestValkeyLoadsALogWithNoBase(t *testing.T) {
	f := newFixture(t).create(true)
	f.put("SET a 1")
	f.close()
	if got := f.valkey()("GET a"); got != "1" {
		t.Errorf("Valkey has %q", got)
	}
}

func TestValkeyFilesLoad(t *testing.T) {
	for _, preamble := range []string{"yes", "no"} {
		f := newFixture(t)
		do := f.valkey("--aof-use-rdb-preamble", preamble, "--aof-timestamp-enabled", "yes")
		do("SELECT 3; SET base 1; BGREWRITEAOF")
		for !strings.Contains(do("INFO persistence"), "aof_rewrite_in_progress:0") {
			do("WAIT 1 10") // With no replica, this only takes time.
		}
		do("MULTI; SET a 1; SET b 1; EXEC")
		f.at = replication.Stamp{}
		f.wantLoad("3:SET base 1; 0:MULTI; 3:SET a 1; 3:SET b 1; 3:EXEC")
	}
}

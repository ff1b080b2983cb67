package acl

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func newUsers() *Users {
	config := &Command{Name: "config", Categories: []string{"slow"}, Container: true}
	catalog := Catalog{
		{Name: "get", Categories: []string{"read", "fast"}}, {Name: "set", Categories: []string{"write", "slow"}},
		{Name: "publish", Categories: []string{"pubsub"}}, {Name: "auth", NoAuth: true}, config,
		{Name: "config|get", Categories: []string{"admin"}, Parent: config}, {Name: "config|set", Categories: []string{"admin"}, Parent: config},
	}
	for id, c := range catalog {
		c.ID = id
	}
	return New(catalog)
}

func (us *Users) make(change Change, err error) error {
	if err == nil {
		us.Apply(change)
	}
	return err
}

func (us *Users) set(name string, rules []string) error {
	return us.make(us.PlanSet(name, rules, false))
}

func (us *Users) replace(definitions []Definition, err error) error {
	if err != nil {
		return err
	}
	return us.make(us.PlanReplace(definitions))
}

// The sample is a stored format: a later version must still read it.
func TestASavedFileReadsBackAsItIs(t *testing.T) {
	const path = "testdata/users.acl"
	want, err := os.ReadFile(path)
	us := newUsers()
	if err == nil {
		err = us.replace(ReadFile(path))
	}
	if err != nil || us.File() != string(want) {
		t.Fatalf("got %q, %v", us.File(), err)
	}
	if us.Open() || us.Authenticate("app", "x") == nil || us.Authenticate("app", "y") != nil || us.Authenticate("retired", "x") != nil {
		t.Error("the wrong people get in")
	}
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	const want = "user a on nopass resetchannels -@all +get (~b resetchannels -@all +set)"
	for _, content := range []string{
		"user a on nopass +get (~b +set)",
		"\uFEFFUSER a ON nopass +GET ( ~b +set )\r\n",
		"# who\n\n\tuser  a\ton nopass sanitize-payload alldbs +get (~b +set)  \n  # more\n",
	} {
		us := newUsers()
		if err := us.replace(parse("f", content)); err != nil || us.Get("a").String() != want {
			t.Errorf("%q: got %v, %v", content, us.Get("a"), err)
		}
	}
}

func TestABadFileIsExplainedWithoutItsSecretsAndChangesNothing(t *testing.T) {
	for content, want := range map[string]string{
		"user a on\nsecret":       "f:2: a line must be: user NAME RULE ...",
		"user":                    "f:1: a line must be: user NAME RULE ...",
		"user a on secret":        "f:1: rule 2: Syntax error",
		"user a <secret":          "f:1: rule 1: " + errNoPassword.Error(),
		"user a +get>secret":      "f:1: rule 1: " + errUnknown.Error(),
		"user a (>secret)":        "f:1: rule 1: Syntax error",
		"user a on (+get":         "f:1: rule 2: Unmatched parenthesis in acl selector",
		"user a +nosuch":          `f:1: rule 1, "+nosuch": ` + errUnknown.Error(),
		"user a db=-1":            "f:1: rule 1: " + errDatabaseRange.Error(),
		"user a\nuser a":          "f:2: this user is defined twice",
		"user a on\ruser b on\r":  "f:1: this is not UTF-8 text with LF or CRLF line ends",
		"\xff\xfeu\x00s\x00e\x00": "f:1: this is not UTF-8 text with LF or CRLF line ends",
	} {
		us := newUsers()
		if err := us.replace(parse("f", content)); err == nil || err.Error() != want || len(us.All()) != 1 {
			t.Errorf("%q:\ngot  %v\nwant %s", content, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	us := newUsers()
	if err := us.set("u", slices.Repeat([]string{"()"}, maxUserSize-1)); err != nil {
		t.Error(err)
	}
	if err := us.set("u", []string{">one more"}); err == nil || len(us.Get("u").Hashes) > 0 {
		t.Errorf("past the limit: %v", err)
	}
	for i := range maxUsers {
		if err := us.set(fmt.Sprint(i), nil); (err != nil) != (i >= maxUsers-2) {
			t.Fatalf("user %d: %v", i, err)
		}
	}
	huge := filepath.Join(t.TempDir(), "huge")
	if err := os.WriteFile(huge, nil, 0o600); err != nil || os.Truncate(huge, maxFileSize+1) != nil {
		t.Fatal(err)
	}
	if err := us.replace(ReadFile(huge)); err == nil || !strings.HasSuffix(err.Error(), "up to 64 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestTheLogMergesOnlyRecentDenials(t *testing.T) {
	var log Log
	start, denial := time.Now(), Denial{Reason: DeniedKey, Object: "k"}
	for _, after := range []time.Duration{0, mergeWithin, 2*mergeWithin + 1} {
		log.Add(denial, "", start.Add(after), 10)
	}
	if len(log.Entries) != 2 || log.Entries[0].Count != 2 || log.Entries[1].ID != 1 || log.Denied[DeniedKey] != 3 {
		t.Errorf("got %+v", log)
	}
}

// verdicts sums up what the users may do.
func verdicts(us *Users, name []byte) (all []Verdict) {
	for _, u := range us.All() {
		for _, c := range us.Catalog {
			for _, r := range []Request{
				{}, {Keys: []Key{{name, Read}}}, {Keys: []Key{{name, Write}}}, {AnyKey: true},
				{Channels: [][]byte{name}}, {Channels: [][]byte{name}, Patterns: true},
			} {
				r.Command, r.Args = c, [][]byte{nil, name}
				all = append(all, u.Check(&r))
			}
		}
	}
	return all
}

// Whatever a file or ACL SETUSER has made of the users, saving and loading them changes nobody's rights.
func FuzzRules(f *testing.F) {
	sample, _ := os.ReadFile("testdata/users.acl")
	f.Add(string(sample), "on,>a b,(+get ~a),%R~*,%W~*,+set|a,-config|get", []byte("a"))
	f.Add("user u +@all -@slow +config|get (&a* +publish)\r\n# c", "(,~a),),+failover,reset,&[,-@all", []byte("ab"))
	f.Fuzz(func(t *testing.T, file, rules string, name []byte) {
		us, again := newUsers(), newUsers()
		_ = us.replace(parse("f", file))
		before := us.File()
		if err := us.set("u", strings.Split(rules, ",")); err != nil && (us.File() != before || err.Error() == "") {
			t.Fatalf("%v, and yet %q became %q", err, before, us.File())
		}
		if err := again.replace(parse("f", us.File())); err != nil || again.File() != us.File() {
			t.Fatalf("%q reads back as %q, %v", us.File(), again.File(), err)
		}
		for _, u := range us.All() { // as another member gets it
			if parsed, err := again.Parse(u.String()); err != nil || parsed.String() != u.String() {
				t.Fatalf("%q is parsed as %q, %v", u, parsed, err)
			}
		}
		if !slices.Equal(verdicts(us, name), verdicts(again, name)) {
			t.Fatalf("%q allows something else once it is read back", us.File())
		}
	})
}

func TestDatabaseRulesReadBackAndAreBounded(t *testing.T) {
	const line = "user a on resetchannels db=1,3 +@all (resetchannels resetdbs -@all) (resetchannels -@all)"
	us := newUsers()
	if err := us.replace(parse("f", line)); err != nil || us.Get("a").String() != line {
		t.Errorf("got %v, %v", us.Get("a"), err)
	}
	if err := us.set("a", []string{"db=2", "db=" + strings.Repeat("1,", maxUserSize) + "1"}); err == nil || us.Get("a").String() != line {
		t.Errorf("got %v, %v", us.Get("a"), err)
	}
	if err := us.set(DefaultName, []string{"db=0"}); err != nil || us.Default.Unrestricted() {
		t.Errorf("a user with one database counts as unrestricted: %v", err)
	}
}

// Package examples_test runs the examples against a real cluster.
package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// outputs are regular expressions.
var outputs = map[string]string{
	"activity": `active on day 0: 500, in the week: 772, every day: 2
user 105 came on 3 days, first on day 1`,
	"cache": `200 visitors, a cold cache: 100 database queries
200 visitors, absent products: 0 database queries
200 visitors, one product that has just expired: 1 database queries
the keys expire over [3-6] minutes`,
	"feed": `page: post8 post7 post6
page: post5 post4 post3
page: post2 post1`,
	"flashsale": `100 people wanted 20 items: 20 got one, 0 are left`,
	"follows": `ann and bob both follow \[dee eve\]
ann may also like \[flo gus\]
the winners are \[\w+ \w+\] and 3 stay in the draw`,
	"leaderboard": `The top three:
   1. player965 3886
   2. player80 3886
   3. player909 3836
Around player42:
 903. player186 1679
 904. player42 1672
 905. player652 1671`,
}

func TestExamples(t *testing.T) {
	dir := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", dir, "./...").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	programs, err := os.ReadDir(dir)
	harness.Must(t, err)
	cluster := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 3, Replicas: 1})
	for _, program := range programs {
		t.Run(program.Name(), func(t *testing.T) {
			want := regexp.MustCompile("^" + outputs[program.Name()] + "\n$")
			for range 2 { // the second run meets the keys of the first
				out, err := exec.Command(filepath.Join(dir, program.Name()), "-addr", cluster.Nodes[0].Addr()).CombinedOutput()
				if err != nil || !want.Match(out) {
					t.Fatalf("it ended with %v and printed:\n%s\nwant:\n%s", err, out, want)
				}
			}
		})
	}
}

package chaos

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/test/harness"
)

// maxShown is how many rejected histories a failure explains.
const maxShown = 10

// A report is a loss that `clusterctl check` has told of.
type report topology.Loss

func (r report) covers(s *subject) bool {
	if s.shard != 0 {
		return r.Shard == s.shard
	}
	return r.Slots.Has(s.slot())
}

// An outcome is what a round has come to.
type outcome struct {
	lost     []*subject // whose histories are not linearizable
	reported []report
	crashed  bool
}

// unreported returns the lost subjects that no report covers.
func (o outcome) unreported() []*subject {
	return slices.DeleteFunc(slices.Clone(o.lost), func(s *subject) bool {
		return slices.ContainsFunc(o.reported, func(r report) bool { return r.covers(s) })
	})
}

// breach returns how the outcome breaks the promise, or nil.
func (o outcome) breach(noAOF bool) error {
	switch unreported := o.unreported(); {
	case len(unreported) > 0:
		return fmt.Errorf("%d histories are not linearizable, and check reported no loss of them", len(unreported))
	case !noAOF && len(o.reported) > 0:
		return fmt.Errorf("check reported a loss with the AOF on, and %d histories are not linearizable: %s", len(o.lost), o.reported[0].Text)
	case !o.crashed && len(o.lost) > 0:
		return fmt.Errorf("no node was killed, yet %d histories are not linearizable", len(o.lost))
	}
	return nil
}

// A tally counts losses over a run.
type tally struct {
	found, foundReported int // histories
	reports, notFound    int // reports
}

func (t *tally) add(o outcome) {
	t.found += len(o.lost)
	t.foundReported += len(o.lost) - len(o.unreported())
	t.reports += len(o.reported)
	for _, r := range o.reported {
		if !slices.ContainsFunc(o.lost, r.covers) {
			t.notFound++
		}
	}
}

func (t tally) String() string {
	return fmt.Sprintf("found in %d histories, of which check reported %d; %d reports, of which %d with no loss found",
		t.found, t.foundReported, t.reports, t.notFound)
}

// require counts an outcome, and ends the test if it breaks the promise.
func (r *run) require(o outcome) {
	r.losses.add(o)
	err := o.breach(r.NoAOF)
	if err == nil {
		return
	}
	shown := o.unreported()
	if len(shown) == 0 {
		shown = o.lost
	}
	for _, s := range shown[:min(len(shown), maxShown)] {
		r.t.Logf("%v: %s", s, s.explain())
		harness.Must(r.t, s.draw(filepath.Join(r.t.ArtifactDir(), string(s.name)+".html")))
	}
	r.t.Fatalf("seed %d: %v\n-artifacts keeps the logs and drawings of the histories in %s", r.Seed, err, r.t.ArtifactDir())
}

// check waits until `clusterctl check` passes. It acknowledges the losses that stand in the way, and returns them.
// Libraries may differ, since clients load them on single shards.
func (r *run) check() (reported []report) {
	deadline := time.Now().Add(harness.Patience)
	for {
		out, err := r.ctl(r.t.Context(), "check")
		switch {
		case err == nil, strings.Count(out, "Problem: ") == 1 && strings.Contains(out, "the function libraries differ"):
			return reported
		case time.Now().After(deadline):
			r.t.Fatalf("seed %d: the cluster is whole, and yet: %v", r.Seed, err)
		case strings.Contains(out, "acknowledge"):
			reported = r.acknowledge(reported)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// acknowledge adds the map's losses to those known, and clears them. A failure leaves them for the next call.
func (r *run) acknowledge(known []report) []report {
	out, err := r.ctl(r.t.Context(), "status", "--json")
	if err != nil {
		return known
	}
	var status topology.Status
	harness.Must(r.t, json.Unmarshal([]byte(out), &status))
	for _, loss := range status.Map.Losses {
		if !slices.Contains(known, report(loss)) {
			r.log("acknowledge that shard ", loss.Shard, " ", loss.Text)
			known = append(known, report(loss))
		}
	}
	if len(status.Map.Losses) > 0 {
		_, _ = r.ctl(r.t.Context(), "acknowledge")
	}
	return known
}

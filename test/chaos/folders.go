package chaos

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/test/harness"
)

// copies are an old copy of each server's folder. There are none unless the servers are Local.
type copies struct {
	dir string
	// version is that of a map that is no older than any in the sentinels' copies.
	version uint64
}

func (c copies) of(s *Server) string { return filepath.Join(c.dir, s.Addr) }

func folder(s *Server) string { return s.Machine.(Local).Folder() }

func (r *run) replaceFolder(to, from string) {
	harness.Must(r.t, os.RemoveAll(to))
	harness.Must(r.t, os.CopyFS(to, os.DirFS(from)))
}

// copyFolders takes the first copies, as a snapshot of the disks would.
func (r *run) copyFolders() {
	if _, ok := r.Nodes[0].Machine.(Local); !ok {
		return
	}
	r.copies.dir = r.t.TempDir()
	together(r.servers(), (*Server).Freeze)
	for _, s := range r.servers() {
		r.replaceFolder(r.copies.of(s), folder(s))
	}
	together(r.servers(), (*Server).Thaw)
	r.settle()
	r.copies.version = r.settled.Map.Version
}

// copyAndStart starts a server. Now and then it first renews a node's copy, so that copies are of all ages.
func (r *run) copyAndStart(s *Server) {
	if r.copies.dir != "" && slices.Contains(r.Nodes, s) && r.random.IntN(3) == 0 {
		r.replaceFolder(r.copies.of(s), folder(s))
	}
	s.Start()
}

// amnesia restarts a node without its data, or with an old copy of its folder. That is within the promise
// only while another member of the in-sync set has the data, so it comes before the round's other faults.
func (p *plan) amnesia() {
	if p.copies.dir == "" {
		return
	}
	s := choose(p.random, p.primary(), p.primary(), p.replica())
	kind, forget := "wipe", s.Machine.(Local).Wipe
	if p.random.IntN(3) > 0 {
		kind, forget = "restore", func() { p.replaceFolder(folder(s), p.copies.of(s)) }
	}
	p.taken, p.killed = append(p.taken, s), append(p.killed, s)
	p.add(window/4, kind, s.Addr, func() {
		s.Kill()
		if p.canForget(s) {
			p.faults[kind]++
			forget()
		}
		s.Start()
	})
}

// canForget reports whether the shard is sure to keep its data without the files of a node that is down. A slow
// machine may have shrunk the in-sync set. A replica acknowledges what it has in memory, so the primary's
// files are needed if the round kills every replica.
func (p *plan) canForget(s *Server) bool {
	status, ok := p.status()
	if !ok {
		return false
	}
	shard := status.Map.Shard(p.shard.ID)
	return slices.ContainsFunc(shard.InSync, func(member topology.Member) bool {
		other := at(p.Nodes, status.Map.Node(member.ID).Addr)
		staysPrimary := member.ID == shard.LastPrimary && shard.Handover.ID == 0
		return other != s && (p.NoAOF || staysPrimary || !slices.Contains(p.killed, other))
	})
}

// canOutdateSentinels leaves a margin for changes that a copy's Raft log holds, and that were never committed.
func (r *run) canOutdateSentinels() bool {
	const margin = 5
	return r.copies.dir != "" && r.settled.Map.Version > r.copies.version+margin
}

// outdateSentinels starts all sentinels from their old copies for a while. They must say so, and the shards
// must serve on. It is a round's only fault, since nothing can fail over meanwhile.
func (r *run) outdateSentinels() {
	r.faults["restore sentinels"]++
	r.log("restore sentinels from map ", r.copies.version, " at map ", r.settled.Map.Version)
	present := copies{dir: filepath.Join(r.copies.dir, "present")}
	together(r.Sentinels, (*Server).Kill)
	for _, s := range r.Sentinels {
		r.replaceFolder(present.of(s), folder(s))
		r.replaceFolder(folder(s), r.copies.of(s))
	}
	together(r.Sentinels, (*Server).Start)

	r.awaitProblem("newer map")
	time.Sleep(r.upTo(maxLength))
	r.writeToEachShard()
	r.awaitProblem("newer map")

	r.log("give the sentinels their present folders")
	together(r.Sentinels, (*Server).Kill)
	for _, s := range r.Sentinels {
		r.replaceFolder(folder(s), present.of(s))
		r.replaceFolder(r.copies.of(s), present.of(s))
	}
	together(r.Sentinels, (*Server).Start)
	r.settle()
	r.copies.version = r.settled.Map.Version
}

func (r *run) awaitProblem(words string) {
	harness.Await(r.t, "check fails with "+words, func() bool {
		out, err := r.ctl(r.t.Context(), "check")
		return err != nil && strings.Contains(out, words)
	})
}

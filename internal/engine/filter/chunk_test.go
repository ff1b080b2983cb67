package filter

import (
	"bytes"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

func TestSnapshotSkipsZerosInBoundedSteps(t *testing.T) {
	space, e := newFilter(t, CuckooShape(16<<20, 1, 2, 20))
	fill(t, e, 3)
	snapshot, steps, size := space.Snapshot(slots.Full(), replication.Stamp{}), 0, 0
	for more := true; more; steps++ {
		var chunk []byte
		chunk, more = snapshot.Step()
		size += len(chunk)
	}
	if size > 4*chunkSize || steps < 16<<20/chunkSize {
		t.Errorf("%d bytes in %d steps", size, steps)
	}
}

func TestLoadRefusesBadChunks(t *testing.T) {
	const bloom, cuckoo = BloomChain, CuckooChain
	header := func(form keyspace.Form, change func(*Info)) []byte {
		info := Info{Shape: BloomShape(0.01, 100, 2), Layers: 2, Items: 150}
		if form == cuckoo {
			info.Shape = CuckooShape(64, 2, 2, 20)
		}
		change(&info)
		return info.header()
	}
	good := header(cuckoo, func(*Info) {})
	space, e := newKey(t)
	for name, c := range map[string]struct {
		form  keyspace.Form
		chunk []byte
	}{
		"empty":               {cuckoo, nil},
		"short":               {cuckoo, good[:headerSize-1]},
		"long":                {cuckoo, append(bytes.Clone(good), 0)},
		"next version":        {cuckoo, append([]byte{formatVersion + 1}, good[1:]...)},
		"other type":          {bloom, good},
		"no layers":           {bloom, header(bloom, func(i *Info) { i.Layers = 0 })},
		"endless layers":      {cuckoo, header(cuckoo, func(i *Info) { i.Layers, i.Expansion = 1<<40, 1 })},
		"too large":           {bloom, header(bloom, func(i *Info) { i.Layers = 40 })},
		"grew, not scaling":   {bloom, header(bloom, func(i *Info) { i.Expansion = 0 })},
		"no hashes":           {bloom, header(bloom, func(i *Info) { i.Hashes = 0 })},
		"endless hashes":      {bloom, header(bloom, func(i *Info) { i.Hashes = 1 << 30 })},
		"overfull":            {bloom, header(bloom, func(i *Info) { i.Items = 301 })},
		"grew before its due": {bloom, header(bloom, func(i *Info) { i.Items = 99 })},
		"negative":            {cuckoo, header(cuckoo, func(i *Info) { i.Deleted = -1 })},
		"empty buckets":       {cuckoo, header(cuckoo, func(i *Info) { i.BucketSize = 0 })},
		"odd buckets":         {cuckoo, header(cuckoo, func(i *Info) { i.Capacity = 66 })},
		"odd expansion":       {cuckoo, header(cuckoo, func(i *Info) { i.Expansion = 3 })},
	} {
		if err := Load(e, c.form, 0, c.chunk, MaxSize); err == nil || space.Arena.Used() != 0 {
			t.Fatalf("%s header: %v, with %d bytes used", name, err, space.Arena.Used())
		}
	}
	if Load(e, cuckoo, 1, []byte{1}, MaxSize) == nil {
		t.Error("took a chunk before its header")
	}
	if err := Load(e, cuckoo, 0, good, MaxSize); err != nil {
		t.Fatal(err)
	}
	before := image(space)
	for _, c := range []struct {
		position int64
		size     int
	}{{0, headerSize}, {-1, 1}, {math.MinInt64, 1}, {math.MaxInt64, 1}, {1, 0}, {64, 2}, {64 + 128, 2}, {1 + 64 + 128, 1}} {
		if Load(e, cuckoo, c.position, good[:c.size], MaxSize) == nil || !bytes.Equal(image(space), before) {
			t.Errorf("took %+v", c)
		}
	}
}

func TestWhateverLoadsIsUsable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		info := Info{Shape: anyShape.Draw(t, "shape"), Layers: 1}
		header := info.header()
		header[rapid.IntRange(0, headerSize-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		_, e := newKey(t)
		if Load(e, info.Form, 0, header, MaxSize) != nil {
			if e.Exists() {
				t.Fatal("a refused header left a key")
			}
			return
		}
		_ = Load(e, info.Form, rapid.Int64Range(1, 4).Draw(t, "position"), rapid.SliceOf(rapid.Byte()).Draw(t, "chunk"), MaxSize)
		for i := range 20 {
			if _, err := Add(e, item(i), false, 1<<20); err == nil && !Has(e, item(i)) {
				t.Fatalf("item %d is missing", i)
			}
		}
	})
}

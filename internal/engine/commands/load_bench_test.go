package commands_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// BenchmarkFiles times the encoding and the loading of each type, without compression or a disk.
func BenchmarkFiles(b *testing.B) {
	const members = 100_000
	for name, command := range map[string]string{
		"hash": "HSET KEY user:# value-#", "set": "SADD KEY user:#", "ints": "SADD KEY #",
		"zset": "ZADD KEY # user:#", "list": "RPUSH KEY job:#", "stream": "XADD KEY * sensor 7 reading value-#",
	} {
		for _, size := range []int{10, 100, members} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				s := reused{enginetest.Standalone(b)}
				c := s.Client()
				for i := range members {
					c.Do(strings.Fields(strings.ReplaceAll(strings.Replace(command, "KEY", fmt.Sprint(i/size), 1), "#", fmt.Sprint(i)))...)
				}
				file := s.BeginSnapshot(slots.Full()).Finish()
				timed := func(name string, run func()) {
					b.Run(name, func(b *testing.B) {
						for b.Loop() {
							run()
						}
						b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/members, "ns/member")
					})
				}
				timed("save", func() {
					snapshot := s.Snapshot(slots.Full(), replication.History{})
					for more := true; more; {
						_, more = snapshot.Step()
					}
				})
				timed("load", func() {
					s.Clear()
					s.ReclaimAll()
					if _, err := rdb.Load(bytes.NewReader(file), s.emit()); err != nil {
						b.Fatal(err)
					}
				})
			})
		}
	}
}

func BenchmarkRestore(b *testing.B) {
	s := enginetest.Standalone(b)
	s.Log.On = false
	c := s.Client()
	c.Do(append([]string{"HSET", "hash"}, numbered("a field or a value ", 40)...)...)
	batch := []engine.Request{{Session: c.Session, Args: [][]byte{[]byte("RESTORE"), []byte("k"), []byte("0"), []byte(c.Do("DUMP", "hash").Text), []byte("REPLACE")}}}
	for b.Loop() {
		s.Prepare(batch)
		s.Execute(&batch[0])
		c.Reply.Rewind(0)
	}
}

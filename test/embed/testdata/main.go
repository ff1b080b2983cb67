// This program uses all of pkg/engine, as a module outside the repository would.
package main

import (
	"bytes"
	"fmt"
	"log"
	"time"

	"github.com/slotkv/slotkv/pkg/engine"
)

type host struct{ paused bool }

func (h *host) Admit(_ *engine.Session, d engine.Demand) error {
	if h.paused && d.Writes {
		fmt.Println("held:", d.Reads, d.Keyed, d.Slot)
		return engine.ErrHold
	}
	return nil
}

func (*host) Wake(s *engine.Session)            { fmt.Printf("woke %v: %q\n", s.Owner, take(&s.Reply)) }
func (*host) Published(channel, message []byte) { fmt.Printf("published %s %s\n", channel, message) }

func take(reply *engine.Reply) string {
	text := string(reply.Buf)
	reply.Buf = reply.Buf[:0]
	return text
}

func do(e *engine.Engine, s *engine.Session, command string) {
	batch := []engine.Request{{Session: s, Args: bytes.Fields([]byte(command))}}
	e.Prepare(batch)
	ran := e.Execute(&batch[0])
	fmt.Printf("%s: %v %v %q\n", command, ran, s.Blocked(), take(&s.Reply))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	h := &host{}
	primary, err := engine.New(engine.Options{Databases: 1, Sharded: true, Host: engine.Host(h)})
	must(err)
	replica, err := engine.New(engine.Options{})
	must(err)
	must(primary.SetMemoryLimit(64<<20, "allkeys-lru"))
	now := time.Now()
	primary.SetTime(now)

	client, waiter := primary.NewSession("client"), primary.NewSession("waiter")
	do(primary, waiter, "BLPOP q 1")
	primary.Maintain(now.Add(2 * time.Second))
	do(primary, client, "PUBLISH news hi")
	do(primary, client, "HSET h a 1")
	h.paused = true
	do(primary, client, "SET foo v")
	h.paused = false

	var file bytes.Buffer
	var changes *engine.Log = &primary.Log
	changes.On = true
	must(primary.Save(&file))
	do(primary, client, "HSET h b 2")

	replica.SetReplica(true)
	must(replica.Load(&file))
	var replayer *engine.Replayer = replica.NewReplayer(engine.Source(engine.FromPrimary), nil)
	_, err = replayer.Apply(changes.Take())
	must(err)
	reader := replica.NewSession(nil)
	reader.Reply.RESP3 = true
	do(replica, reader, "HGETALL h")
	fmt.Println("has data:", replica.Memory() > 0)

	primary.Reset(client)
	must(primary.Close())
	must(replica.Close())
}

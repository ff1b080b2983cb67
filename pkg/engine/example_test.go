package engine_test

import (
	"bytes"
	"fmt"
	"log"
	"time"

	"github.com/slotkv/slotkv/pkg/engine"
)

// openHost lets every command run, and has no other clients to wake or nodes to tell.
type openHost struct{}

func (openHost) Admit(*engine.Session, engine.Demand) error { return nil }
func (openHost) Wake(*engine.Session)                       {}
func (openHost) Published(_, _ []byte)                      {}

// A program embeds two engines, and keeps the second a replica of the first.
func Example() {
	start := func() *engine.Engine {
		e, err := engine.New(engine.Options{Databases: 1, Host: openHost{}})
		if err != nil {
			log.Fatal(err)
		}
		return e
	}
	do := func(e *engine.Engine, command string) {
		session := e.NewSession(nil)
		defer e.Reset(session)
		batch := []engine.Request{{Session: session, Args: bytes.Fields([]byte(command))}}
		e.SetTime(time.Now())
		e.Prepare(batch)
		e.Execute(&batch[0])
		fmt.Printf("%q\n", session.Reply.Buf)
	}
	primary, replica := start(), start()
	defer primary.Close()
	defer replica.Close()

	primary.Log.On = true
	do(primary, "ZADD scores 20 ada 10 bob")
	if _, err := replica.NewReplayer(engine.FromPrimary, nil).Apply(primary.Log.Take()); err != nil {
		panic(err)
	}
	do(replica, "ZRANGE scores 0 -1")
	// Output:
	// ":2\r\n"
	// "*2\r\n$3\r\nbob\r\n$3\r\nada\r\n"
}

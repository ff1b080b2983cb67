//go:build valkey

package commands_test

import (
	"flag"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/resptest"
)

var record = flag.Bool("record", false, "write Valkey's replies into the transcripts")

func TestValkeyTranscripts(t *testing.T) {
	eachTranscript(t, transcripts, func(t *testing.T, path, text string) {
		server := resptest.StartValkey(t)
		got := play(t, &valkeyStage{t: t, server: server, control: server.Dial(t), clients: map[string]*valkeyClient{}}, text)
		if !*record {
			compareTranscripts(t, path, got, text)
		} else if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	})
}

// A valkeyStage learns from the byte counts in CLIENT LIST how much output each client has got. So it
// needs to know neither which commands block nor how many replies they have.
type valkeyStage struct {
	t       *testing.T
	server  *resptest.Valkey
	control *resptest.Conn
	clients map[string]*valkeyClient
}

type valkeyClient struct {
	*resptest.Conn
	id             string
	sent, received int
}

func (*valkeyStage) BeginSnapshots()      {}
func (*valkeyStage) endParagraph()        {}
func (*valkeyStage) Wait(d time.Duration) { time.Sleep(d) }

func (s *valkeyStage) Send(client string, args ...string) {
	c := s.clients[client]
	if c == nil {
		c = &valkeyClient{Conn: s.server.Dial(s.t)}
		c.id = c.Do("CLIENT", "ID").Text
		c.sent, c.received = s.traffic(c)
		s.clients[client] = c
	}
	c.sent += c.Send(args)
}

func (s *valkeyStage) output(client string) []resptest.Reply {
	c := s.clients[client]
	_, written := s.traffic(c)
	buf := make([]byte, written-c.received)
	if _, err := io.ReadFull(c, buf); err != nil {
		s.t.Fatal(err)
	}
	c.received = written
	replies, err := resptest.ReadAll(buf)
	if err != nil {
		s.t.Fatal(err)
	}
	return replies
}

// traffic waits until Valkey has read what a client sent and written what it owes, and returns both sizes.
func (s *valkeyStage) traffic(c *valkeyClient) (read, written int) {
	for {
		fields := map[string]int{}
		for field := range strings.FieldsSeq(s.control.Do("CLIENT", "LIST", "ID", c.id).Text) {
			name, value, _ := strings.Cut(field, "=")
			fields[name], _ = strconv.Atoi(value)
		}
		if len(fields) == 0 {
			s.t.Fatal("Valkey has closed a connection")
		}
		if fields["tot-net-in"] >= c.sent && fields["obl"]+fields["oll"] == 0 {
			return fields["tot-net-in"], fields["tot-net-out"]
		}
	}
}

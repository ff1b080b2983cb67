package peers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	callTimeout  = 1500 * time.Millisecond // for one sentinel's reply
	callPatience = 2 * time.Second         // for an election
	callPause    = 50 * time.Millisecond
)

// A Refusal is the sentinels' reason, or another server's, for not doing what was asked. To ask again would not help.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// ErrUnconfirmed means that a request has been sent, and may yet be carried out. After any other error it will not be.
var ErrUnconfirmed = errors.New("the sentinels have not confirmed the change")

// Call sends a request that may be repeated to one sentinel after another, and decodes the short reply. It waits, so
// it is not for the loop.
func (l *SentinelLinks) Call(command string, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	failure := errors.New(topology.NoLeader)
	for deadline := time.Now().Add(callPatience); time.Now().Before(deadline) && l.ctx.Err() == nil; time.Sleep(callPause) {
		for _, addr := range l.serving() {
			answer, sent := call(l.ctx, addr, command, string(body))
			switch refusal, refused := strings.CutPrefix(answer, "-ERR "); {
			case strings.HasPrefix(answer, "{"):
				return json.Unmarshal([]byte(answer), reply)
			case refused:
				return Refusal(refusal)
			case sent && !strings.HasPrefix(answer, "-TRYAGAIN "+topology.NoLeader):
				failure = ErrUnconfirmed
			}
		}
	}
	return failure
}

// serving returns, in random order, the addresses of the sentinels whose connections have brought this cluster's map.
func (l *SentinelLinks) serving() (addrs []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for addr, d := range l.dialers {
		if d.serving.Load() {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// call returns an error's line or a bulk string, or "" if neither has come.
func call(ctx context.Context, addr string, words ...string) (answer string, sent bool) {
	conn, err := Dial(ctx, Target{Addr: addr}, callTimeout)
	if err != nil {
		return "", false
	}
	defer conn.Close()
	if _, err := conn.Ask("PING"); err != nil { // A frozen sentinel would find the request when it wakes.
		return "", false
	}
	if conn.Send(words...) != nil {
		return "", true
	}
	line, err := conn.Reader().ReadSlice('\n')
	if err == nil && line[0] == '$' {
		line, err = conn.Reader().ReadSlice('\n')
	}
	if err != nil {
		return "", true
	}
	return strings.TrimSpace(fmt.Sprintf("%.500s", line)), true
}

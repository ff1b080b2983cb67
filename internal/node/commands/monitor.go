package commands

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

// MONITOR
func (h *diagnostics) monitor(s *engine.Session, _ [][]byte) error {
	if !s.MayBlock() {
		return engine.Error("ERR MONITOR isn't allowed for DENY BLOCKING client")
	}
	c := clients.Of(s)
	c.Monitor = true
	if !slices.Contains(h.monitors, c) {
		h.monitors = append(h.monitors, c)
	}
	h.observe()
	s.Reply.OK()
	return nil
}

func (h *diagnostics) feedMonitors(s *engine.Session, args [][]byte, flags engine.Flags, scripted bool) {
	h.monitors = slices.DeleteFunc(h.monitors, func(c *clients.Client) bool { return c.Closed() || !c.Monitor })
	if len(h.monitors) == 0 {
		h.observe()
		return
	}
	if flags&engine.Admin != 0 || isSampling(s, args) {
		return
	}
	now := time.Now()
	addr, _ := h.senderOf(s)
	line := fmt.Appendf(nil, "+%d.%06d [%d %s]", now.Unix(), now.Nanosecond()/1000, s.State().DB, choose(scripted, "lua", addr))
	for _, arg := range redact(args) {
		line = appendQuoted(append(line, ' '), arg)
	}
	line = append(line, "\r\n"...)
	for _, c := range h.monitors {
		if c.Session == s && engine.Is(args[0], "reset") { // the line would come after it has stopped listening
			continue
		}
		h.engine.Tell(c.Session).Raw(line)
		c.Session.Served = c.Session.Served || scripted // A script's arguments may be data that it has read.
	}
}

// appendQuoted appends text as an inline request would have it.
func appendQuoted(line, text []byte) []byte {
	line = append(line, '"')
	for _, c := range text {
		if i := strings.IndexByte("\\\"\n\r\t\a\b", c); i >= 0 {
			line = append(line, '\\', `\"nrtab`[i])
		} else if c < ' ' || c > '~' {
			line = fmt.Appendf(line, `\x%02x`, c)
		} else {
			line = append(line, c)
		}
	}
	return append(line, '"')
}

// redact returns a request without its first secret and all that follows. It leaves args alone.
func redact(args [][]byte) [][]byte {
	from := len(args)
	after := func(first int, match func([]byte) bool) {
		if i := slices.IndexFunc(args[min(first, len(args)):], match); i >= 0 {
			from = first + i + 1
		}
	}
	isAuth := func(arg []byte) bool { return engine.Is(arg, "auth") || engine.Is(arg, "auth2") }
	switch name := args[0]; {
	case engine.Is(name, "auth"), engine.Is(name, trust.CmdProve):
		from = 1
	case engine.Is(name, "acl"):
		from = 2
	case engine.Is(name, "hello"):
		after(1, isAuth)
		if from == len(args) && len(args) > 4 { // AUTH may be misspelt
			from = 2
		}
	case engine.Is(name, "migrate"):
		after(6, isAuth)
	case engine.Is(name, "config"): // a value with spaces may have been sent as several words
		after(2, func(arg []byte) bool { return config.IsSecret(string(bytes.ToLower(arg))) })
	}
	if from >= len(args) {
		return args
	}
	args = slices.Clone(args)
	for i := from; i < len(args); i++ {
		args[i] = []byte("(redacted)")
	}
	return args
}

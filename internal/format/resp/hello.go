package resp

import (
	"bytes"
	"fmt"
)

// MaxName bounds what a client says of itself, such as its name.
const MaxName = 4 << 10

// CheckName refuses a name that would break a line of CLIENT LIST or INFO. The error is a whole reply, which
// calls the name what.
func CheckName(name []byte, what string) error {
	if len(name) > MaxName {
		return replyError(fmt.Sprintf("ERR %s cannot be longer than %d bytes.", what, MaxName))
	}
	if bytes.ContainsFunc(name, func(r rune) bool { return r < '!' || r > '~' }) {
		return replyError("ERR " + what + " cannot contain spaces, newlines or special characters.")
	}
	return nil
}

// A replyError is worded as Redis words it, not as a Go error.
type replyError string

func (e replyError) Error() string { return string(e) }

// A Hello is a HELLO request.
type Hello struct {
	// RESP3 and Name are what the connection is to have.
	RESP3 bool
	Name  string
	// LogsIn says that User and Password were given.
	LogsIn         bool
	User, Password []byte
}

// Parse takes the arguments that follow HELLO: [protover [AUTH username password] [SETNAME clientname]]. What
// they leave out stays as it is, so h starts as the connection's settings. The error is a whole reply.
func (h *Hello) Parse(args [][]byte) error {
	if len(args) == 0 {
		return nil
	}
	version, ok := ParseInt(args[0])
	if !ok {
		return replyError("ERR Protocol version is not an integer or out of range")
	}
	if version != 2 && version != 3 {
		return replyError("NOPROTO unsupported protocol version")
	}
	h.RESP3 = version == 3
	for options := args[1:]; len(options) > 0; {
		switch {
		case isWord(options[0], "auth") && len(options) >= 3:
			h.LogsIn = true
			h.User, h.Password = options[1], options[2]
			options = options[3:]
		case isWord(options[0], "setname") && len(options) >= 2:
			if err := CheckName(options[1], "Client names"); err != nil {
				return err
			}
			h.Name = string(options[1])
			options = options[2:]
		default:
			return replyError(fmt.Sprintf("ERR Syntax error in HELLO option '%.128s'", options[0]))
		}
	}
	return nil
}

// isWord compares the lengths too, since EqualFold alone would take some letters beyond ASCII.
func isWord(arg []byte, word string) bool {
	return len(arg) == len(word) && bytes.EqualFold(arg, []byte(word))
}

// Protocol returns the version of the protocol that w writes.
func (w *Writer) Protocol() int {
	if w.RESP3 {
		return 3
	}
	return 2
}

// A Module is one that a server says it has.
type Module struct {
	Name    string
	Version int
}

// Modules writes a list of modules, none of which was loaded from a file.
func (w *Writer) Modules(modules ...Module) {
	w.Array(len(modules))
	for _, m := range modules {
		w.Map(4)
		w.String("name")
		w.String(m.Name)
		w.String("ver")
		w.Count(m.Version)
		w.String("path")
		w.String("")
		w.String("args")
		w.Array(0)
	}
}

// Hello writes the reply to HELLO. An empty role or zone is left out.
func (w *Writer) Hello(version string, clientID int64, mode, role, zone string, modules ...Module) {
	field := func(name, value string) {
		w.String(name)
		w.String(value)
	}
	fields := 6
	if role != "" {
		fields++
	}
	if zone != "" {
		fields++
	}
	w.Map(fields)
	field("server", "redis") // some clients accept no other
	field("version", version)
	w.String("proto")
	w.Count(w.Protocol())
	w.String("id")
	w.Int(clientID)
	field("mode", mode)
	if role != "" {
		field("role", role)
	}
	w.String("modules")
	w.Modules(modules...)
	if zone != "" {
		field("availability_zone", zone)
	}
}

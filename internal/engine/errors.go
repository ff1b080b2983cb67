package engine

import "fmt"

// An Error is a reply that refuses a command. Its first word is its code.
type Error string

func (e Error) Error() string { return string(e) }

// Errorf returns an Error with a formatted text.
func Errorf(format string, args ...any) error { return Error(fmt.Sprintf(format, args...)) }

// Errors that several families give.
const (
	ErrSyntax     Error = "ERR syntax error"
	ErrWrongType  Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	ErrNotInteger Error = "ERR value is not an integer or out of range"
	ErrNotFloat   Error = "ERR value is not a valid float"
	ErrOverflow   Error = "ERR increment or decrement would overflow"
	ErrNoSuchKey  Error = "ERR no such key"
	ErrDBRange    Error = "ERR DB index is out of range"
	ErrCrossSlot  Error = "CROSSSLOT Keys in request don't hash to the same slot"
	ErrLongReply  Error = "ERR the reply would be longer than 1 GiB"

	errExhausted Error = "OOM command not allowed: the node holds all the data that it can address"
)

// ErrHold is what Host.Admit returns for a command that must be offered again later.
const ErrHold Error = "TRYAGAIN the command is held"

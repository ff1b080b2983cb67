package console

import (
	"fmt"
	"strings"

	"github.com/slotkv/slotkv/internal/admin"
)

// The bytes that the page gets of a name and of a message. It is told how many more there are.
const (
	maxName    = 256
	maxMessage = 2048
)

// shown returns the start of what a client has chosen, as text in which each byte can be told. omitted are
// the bytes that have been cut from its end already.
func shown(text admin.Text, limit, omitted int) string {
	omitted += max(len(text)-limit, 0)
	if omitted == 0 {
		return text.String()
	}
	return fmt.Sprintf("%s… (%d more bytes)", text[:min(len(text), limit)], omitted)
}

// legible is shown for a message, which may have escaped some names itself.
func legible(message string) string {
	return strings.ReplaceAll(shown(admin.Text(message), maxMessage, 0), `\\`, `\`)
}

// problem returns an error's text, or "".
func problem(err error) string {
	if err == nil {
		return ""
	}
	return legible(err.Error())
}

package sentinel

import (
	"errors"
	"strconv"
	"strings"
)

// Libraries such as rueidis set up a connection to a sentinel as they do one to a node, and give up if
// that is refused. What they ask for here holds on a sentinel whichever way it is switched.

var errSyntax = errors.New("ERR syntax error")

func isSwitch(args [][]byte) bool { return isCommand(args, "ON") || isCommand(args, "OFF") }

// CLIENT TRACKING ON | OFF [REDIRECT id] [PREFIX prefix ...] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]
//
// A sentinel holds no keys, so no invalidation is ever due.
func (r request) tracking() error {
	if !isSwitch(r.args) {
		return errSyntax
	}
	for options := r.args[1:]; len(options) > 0; options = options[1:] {
		switch option := strings.ToUpper(string(options[0])); {
		case option == "BCAST" || option == "OPTIN" || option == "OPTOUT" || option == "NOLOOP":
		case option == "PREFIX" && len(options) > 1:
			options = options[1:]
		case option == "REDIRECT" && len(options) > 1:
			options = options[1:]
			if _, err := strconv.ParseInt(string(options[0]), 10, 64); err != nil {
				return errors.New("ERR value is not an integer or out of range")
			}
		default:
			return errSyntax
		}
	}
	r.w.OK()
	return nil
}

// CLIENT NO-EVICT ON | OFF
//
// A sentinel has no maxmemory-clients, so it evicts nobody.
func (r request) noEvict() error {
	if !isSwitch(r.args) {
		return errSyntax
	}
	r.w.OK()
	return nil
}

package sentinel

import (
	"bytes"
	"testing"

	"github.com/slotkv/slotkv/internal/format/resp"
)

func TestClientSwitches(t *testing.T) {
	const ok, syntax = "+OK\r\n", "-ERR syntax error\r\n"
	for command, want := range map[string]string{
		"CLIENT TRACKING ON OPTIN":                          ok,
		"client tracking on bcast prefix a prefix b noloop": ok,
		"CLIENT TRACKING OFF":                               ok,
		"CLIENT TRACKING MAYBE":                             syntax,
		"CLIENT TRACKING ON NOSUCH":                         syntax,
		"CLIENT TRACKING ON BCAST PREFIX":                   syntax,
		"CLIENT TRACKING ON REDIRECT":                       syntax,
		"CLIENT TRACKING ON REDIRECT me":                    "-ERR value is not an integer or out of range\r\n",
		"CLIENT NO-EVICT ON":                                ok,
		"CLIENT NO-EVICT MAYBE":                             syntax,
	} {
		var w resp.Writer
		if err := clientCommands["CLIENT"].call("client", request{w: &w, args: bytes.Fields([]byte(command))}); err != nil {
			w.Error(err.Error())
		}
		if string(w.Buf) != want {
			t.Errorf("%s: got %q, want %q", command, w.Buf, want)
		}
	}
}

package sentinel

import (
	"bytes"
	"fmt"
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

func TestHello(t *testing.T) {
	const fields = "$6\r\nserver\r\n$5\r\nredis\r\n$7\r\nversion\r\n$5\r\n7.4.0\r\n$5\r\nproto\r\n:%d\r\n$2\r\nid\r\n:0\r\n" +
		"$4\r\nmode\r\n$8\r\nsentinel\r\n$7\r\nmodules\r\n*0\r\n"
	for _, step := range []struct{ command, want, name string }{
		{"HELLO 3", "-NOAUTH Authentication required.\r\n", ""},
		{"HELLO 2 AUTH default pass", "*12\r\n" + fmt.Sprintf(fields, 2), ""},
		{"HELLO 3 AUTH default pass SETNAME app", "%6\r\n" + fmt.Sprintf(fields, 3), "app"},
		{"HELLO 3 SETNAME app AUTH default other", "-" + errWrongPass.Error() + "\r\n", ""},
		{"HELLO 4", "-NOPROTO unsupported protocol version\r\n", ""},
		{"HELLO 3 SETNAME", "-ERR Syntax error in HELLO option 'SETNAME'\r\n", ""},
	} {
		s, c := &sentinel{Config: Config{RequirePass: "pass"}}, new(client)
		if err := clientCommands["HELLO"].call("hello", request{sentinel: s, c: c, w: &c.w, args: bytes.Fields([]byte(step.command))}); err != nil {
			c.w.Error(err.Error())
		}
		if string(c.w.Buf) != step.want || c.name != step.name {
			t.Errorf("%s: got %q and the name %q, want %q and %q", step.command, c.w.Buf, c.name, step.want, step.name)
		}
	}
}

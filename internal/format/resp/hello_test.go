package resp

import (
	"bytes"
	"fmt"
	"testing"
)

func TestHelloChangesOnlyWhatItNames(t *testing.T) {
	for request, want := range map[string]string{
		"":                       "true old false",
		"2":                      "false old false",
		"3 setname new":          "true new false",
		"2 AUTH u p SETNAME new": "false new true",
		"4":                      "NOPROTO unsupported protocol version",
		"three":                  "ERR Protocol version is not an integer or out of range",
		"3 AUTH u":               "ERR Syntax error in HELLO option 'AUTH'",
		"3 ſetname new":          "ERR Syntax error in HELLO option 'ſetname'",
		"3 SETNAME né":           "ERR Client names cannot contain spaces, newlines or special characters.",
	} {
		hello := Hello{RESP3: true, Name: "old"}
		err := hello.Parse(bytes.Fields([]byte(request)))
		got := fmt.Sprintf("%t %s %t", hello.RESP3, hello.Name, hello.LogsIn)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("HELLO %s: got %q, want %q", request, got, want)
		}
	}
}

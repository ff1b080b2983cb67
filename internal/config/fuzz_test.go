package config

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

// Whatever lines are read, an error is one line, and each value that CONFIG GET then shows can be set again.
func FuzzLines(f *testing.F) {
	every, _ := os.ReadFile("testdata/every.conf")
	f.Add(every)
	for line := range bytes.Lines(every) {
		f.Add(line)
	}
	f.Add([]byte("user a on \">b\\x00\" (+get\nreplicaof ::1 1\nsave 1\nport '"))
	f.Fuzz(func(t *testing.T, content []byte) {
		c := Default()
		l := loader{config: &c, options: c.options(), warn: func(string) {}, depth: maxIncludeDepth} // so that it opens no file
		for i := range l.options {
			if strings.HasSuffix(l.options[i].name(), "-file") {
				l.options[i].set = func(string) error { return nil }
			}
		}
		for line := range bytes.Lines(content) {
			if err := l.readLine("f: ", bytes.TrimSpace(line)); err != nil {
				if strings.ContainsAny(err.Error(), "\r\n") {
					t.Fatalf("%q gives %q", line, err)
				}
				return
			}
		}
		for _, o := range l.options {
			if o.get == nil {
				continue
			}
			if shown := o.get(); o.set(shown) != nil || o.get() != shown {
				t.Fatalf("%s cannot be set to its value %q: %v", o.name(), shown, o.set(shown))
			}
		}
	})
}

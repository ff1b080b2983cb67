package engine_test

import (
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
)

func TestAMarkComesBeforeTheWritesOfEachStretchOfTime(t *testing.T) {
	s, c := start(enginetest.Standalone(t))
	at := func(milliseconds int64, commands, want string) {
		t.Helper()
		s.SetTime(time.UnixMilli(milliseconds))
		run(c, commands)
		wantLog(t, s.Log.Take(), want)
	}
	at(1000, "SET a 1", "SET a 1")
	s.Log.Annotate([]byte("note"))
	at(1000, "GET a", "")
	at(1010, "MULTI; INCR a; INCR a; EXEC", "PING slotkv 1110 note; MULTI; INCR a; INCR a; EXEC")
	at(1109, "INCR a", "INCR a")
	s.Log.Annotate([]byte("other"))
	at(1109, "INCR a", "PING slotkv 1110 other; INCR a")
	at(1110, "INCR a; INCR a", "PING slotkv 1210 ; INCR a; INCR a")
	at(500, "INCR a", "PING slotkv 600 ; INCR a") // The clock has been set back.

	mark, ok := engine.ParseMark([][]byte{[]byte("PING"), []byte("slotkv 1110 a note")})
	if !ok || mark.Before.UnixMilli() != 1110 || string(mark.Note) != "a note" {
		t.Errorf("got %+v, %v", mark, ok)
	}
}

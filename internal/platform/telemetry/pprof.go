package telemetry

import (
	"cmp"
	"fmt"
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"
)

// These stand in for net/http/pprof. That shows the command line, which may hold a password, and adds
// itself to the default mux of any program that embeds a sentinel.

// maxProfileSeconds bounds a CPU profile. A request for a longer one is refused.
const maxProfileSeconds = 600

func cpuProfile(w http.ResponseWriter, r *http.Request) {
	seconds, err := strconv.Atoi(cmp.Or(r.FormValue("seconds"), "30"))
	if err != nil || seconds < 1 || seconds > maxProfileSeconds {
		http.Error(w, fmt.Sprint("seconds must be between 1 and ", maxProfileSeconds), http.StatusBadRequest)
		return
	}
	length, control := time.Duration(seconds)*time.Second, http.NewResponseController(w)
	deadline := time.Now().Add(length + writeTimeout)
	if err = cmp.Or(control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)); err == nil {
		err = pprof.StartCPUProfile(w)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(length):
	case <-r.Context().Done():
	}
}

func namedProfile(w http.ResponseWriter, r *http.Request) {
	profile := pprof.Lookup(r.PathValue("name"))
	if profile == nil {
		http.NotFound(w, r)
		return
	}
	debug, _ := strconv.Atoi(r.FormValue("debug")) // without it, the binary form
	_ = profile.WriteTo(w, debug)                  // fails only if the client has gone
}

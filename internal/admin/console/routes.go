package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
)

// maxBody bounds a request for a plan.
const maxBody = 4 << 10

// routes returns the API. Operations run until ctx ends, whatever becomes of the request that began them.
func (c *Console) routes(ctx context.Context) http.Handler {
	mux := http.NewServeMux()
	get := func(name string, answer func(*http.Request) any) {
		mux.HandleFunc("GET /api/"+name, func(w http.ResponseWriter, r *http.Request) { reply(w, answer(r), nil) })
	}
	get("session", func(*http.Request) any { return map[string]string{"assets": "assets/" + c.guard.assetKey + "/"} })
	get("cluster", func(*http.Request) any { return c.sampler.overview() })
	get("history", func(r *http.Request) any { return c.sampler.historyAfter(after(r)) })
	get("heat", func(r *http.Request) any { return c.sampler.heatAfter(r.URL.Query().Get("by"), after(r)) })
	get("load", func(*http.Request) any { return c.sampler.latestLoad() })
	get("events", func(*http.Request) any { return c.sampler.latestEvents() })
	get("settings", func(*http.Request) any { return c.settings.get(ctx, c.sampler.latestStatus()) })
	get("operations", func(*http.Request) any { return c.operator.list() })
	mux.HandleFunc("POST /api/plans", func(w http.ResponseWriter, r *http.Request) {
		var asked request
		body := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody))
		body.DisallowUnknownFields()
		if err := body.Decode(&asked); err != nil {
			reply(w, nil, fmt.Errorf("%w: %w", errBadRequest, err))
			return
		}
		description, err := c.operator.plan(r.Context(), asked)
		reply(w, description, err)
	})
	mux.HandleFunc("POST /api/plans/{id}/apply", func(w http.ResponseWriter, r *http.Request) {
		err := c.operator.apply(ctx, r.PathValue("id"))
		reply(w, c.operator.list(), err)
	})
	return mux
}

var errBadRequest = errors.New("the request is malformed")

// after returns the time of the last entry that the page has of a history, or 0.
func after(r *http.Request) int64 {
	millis, _ := strconv.ParseInt(r.URL.Query().Get("after"), 10, 64)
	return millis
}

// reply sends a value as JSON, or else an error as text.
func reply(w http.ResponseWriter, value any, err error) {
	switch {
	case errors.Is(err, errBadRequest):
		http.Error(w, legible(err.Error()), http.StatusBadRequest)
	case err != nil:
		http.Error(w, legible(err.Error()), http.StatusConflict)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // fails if the browser has gone
	}
}

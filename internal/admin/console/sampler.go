package console

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	statusEvery  = time.Second
	trafficEvery = 2 * time.Second
	loadEvery    = 5 * time.Second
	// roundTimeout ends a round of questions to the nodes, however many of them hang.
	roundTimeout = 10 * time.Second
	// restShare is how many times as long as a round has taken the sampler rests, up to maxRest. So a large or
	// a struggling cluster is asked less often.
	restShare = 2
	maxRest   = 10 * time.Second
)

var errBlank = errors.New("those that answer do not know the cluster; start most of them on their folders or, if those are lost, use `clusterctl recover`")

// A sampler keeps what is known of the cluster. What it stores is replaced or appended to, and never changed,
// so a reader may keep it after unlocking.
type sampler struct {
	cluster
	known chan struct{} // closed once there is a status

	mu       sync.Mutex
	status   *admin.Status // the last that a sentinel gave
	statusAt time.Time
	away     error // why there is no newer one
	events   []topology.Event
	marks    marks
	readings map[topology.NodeID]admin.Reading
	points   history[point]
	heat     map[string]history[heatRow] // by measure
	load     loadView
}

func newSampler(to cluster) *sampler {
	return &sampler{cluster: to, known: make(chan struct{}), heat: map[string]history[heatRow]{}}
}

// run samples until ctx ends. It calls fail if the sentinels refuse it from the start, as for a wrong secret.
func (s *sampler) run(ctx context.Context, fail func(error)) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { s.followStatus(ctx, fail) })
	select {
	case <-s.known:
		running.Go(func() { s.followTraffic(ctx) })
		running.Go(func() { s.followLoad(ctx) })
	case <-ctx.Done():
	}
}

// repeat samples until ctx ends.
func repeat(ctx context.Context, every time.Duration, sample func(context.Context)) {
	for ctx.Err() == nil {
		began := time.Now()
		round, cancel := context.WithTimeout(ctx, roundTimeout)
		sample(round)
		cancel()
		took := time.Since(began)
		_ = task.Sleep(ctx, max(every-took, min(restShare*took, maxRest)))
	}
}

func (s *sampler) followStatus(ctx context.Context, fail func(error)) {
	client := s.client()
	var told uint64   // the version of the last event
	var toldOf string // the cluster that it was in
	for ctx.Err() == nil {
		status, err := client.Status(ctx)
		if admin.IsRefusal(err) && s.latestStatus() == nil {
			fail(err)
		}
		s.recordStatus(status, err)
		if err == nil && status.View.Map != nil && (status.View.Map.Version != told || status.View.Map.Cluster != toldOf) {
			told, toldOf = s.fetchEvents(ctx, client), status.View.Map.Cluster
		}
		_ = task.Sleep(ctx, statusEvery)
	}
}

func (s *sampler) recordStatus(status *admin.Status, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && (status.View.Map == nil || status.View.Forgotten != "") && s.status != nil && s.status.Created {
		err = errBlank
	}
	s.away = err
	if err != nil {
		return
	}
	if s.status == nil {
		close(s.known)
	}
	s.status = status
	s.statusAt = time.Now()
	if status.Sentinels.Leader != "" && status.View.Map != nil {
		s.marks.note(status.View.Map, s.statusAt)
	}
}

// fetchEvents returns the version of the last event, or 0.
func (s *sampler) fetchEvents(ctx context.Context, client *admin.Client) uint64 {
	events, err := client.Events(ctx)
	if err != nil || len(events) == 0 {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = events
	return events[len(events)-1].Version
}

func (s *sampler) followTraffic(ctx context.Context) {
	meter := s.client().NewMeter()
	defer meter.Close()
	var held holdings
	repeat(ctx, trafficEvery, func(ctx context.Context) {
		status := s.latestStatus()
		if status.View.Map == nil {
			return
		}
		readings := meter.Read(ctx, status)
		held = held.updated(status.View.Map.Shards, readings)
		p := pointOf(readings, len(status.Shards), time.Now())
		p.Memory, p.MaxMemory = held.memory()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.readings = readings
		s.points = s.points.with(p)
	})
}

// latestStatus returns nil until a sentinel has answered.
func (s *sampler) latestStatus() *admin.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

type eventView struct {
	At      int64  `json:"at"`
	Version uint64 `json:"version"`
	Text    string `json:"text"`
}

// latestEvents returns the newest first.
func (s *sampler) latestEvents() []eventView {
	s.mu.Lock()
	events := s.events
	s.mu.Unlock()
	views := make([]eventView, len(events))
	for i, event := range events {
		views[len(events)-1-i] = eventView{event.Time.UnixMilli(), event.Version, legible(event.Text)}
	}
	return views
}

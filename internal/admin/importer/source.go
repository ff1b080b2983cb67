package importer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A source is one server that we read as its replica would.
type source struct {
	options redis.Options
	timeout time.Duration
	slots   slots.Set
}

// parseSource reads host:port, or a URL that may hold a password.
func parseSource(text string, timeout time.Duration) (source, error) {
	if !strings.Contains(text, "://") {
		text = "redis://" + text
	}
	options, err := redis.ParseURL(text)
	if err != nil || options.Network != "tcp" || options.DB != 0 { // The error would repeat the password.
		return source{}, errors.New("--from needs host:port, or a URL such as rediss://user:password@host:port")
	}
	return source{*options, timeout, slots.Full()}, nil
}

func (s source) client() *redis.Client { return connect(s.options, s.options.Addr, 0, s.timeout) }

// field returns a value of INFO.
func field(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// shards returns the source itself or, if it is part of a cluster, the primary of each shard.
func (s source) shards(ctx context.Context) (all []source, err error) {
	client := s.client()
	defer client.Close()
	info, err := client.Info(ctx, "cluster").Result()
	if err != nil || field(info, "cluster_enabled") != "1" {
		return []source{s}, err
	}
	ranges, err := client.ClusterSlots(ctx).Result() //nolint:staticcheck // Redis 5 and 6 have nothing newer
	if err != nil {
		return nil, err
	}
	slices.SortFunc(ranges, func(a, b redis.ClusterSlot) int { return a.Start - b.Start })
	var covered slots.Set
	for _, r := range ranges {
		if len(r.Nodes) == 0 || r.Start < 0 || r.Start > r.End || r.End >= slots.Count {
			return nil, fmt.Errorf("CLUSTER SLOTS gave %v", r)
		}
		shard := s.at(r.Nodes[0].Addr)
		i := slices.IndexFunc(all, func(other source) bool { return other.options.Addr == shard.options.Addr })
		if i < 0 {
			i, all = len(all), append(all, shard)
		}
		span := slots.Span(slots.Slot(r.Start), slots.Slot(r.End))
		all[i].slots, covered = all[i].slots.Union(span), covered.Union(span)
	}
	if missing := slots.Full().Without(covered); missing.Len() > 0 {
		return nil, fmt.Errorf("no node serves the slots %s", missing)
	}
	return all, nil
}

// at returns another node of the source's cluster, with no slots.
func (s source) at(addr string) source {
	host, port, _ := net.SplitHostPort(addr)
	if host == "" { // the node that was asked
		host, _, _ = net.SplitHostPort(s.options.Addr)
	}
	if s.options.TLSConfig != nil {
		s.options.TLSConfig = s.options.TLSConfig.Clone()
		s.options.TLSConfig.ServerName = host
	}
	s.options.Addr, s.slots = net.JoinHostPort(host, port), slots.Set{}
	return s
}

// A position is the end of what we have of a source's log.
type position struct {
	id     string
	offset int64
}

// attach asks for the log after a position. If full, a snapshot comes first, which stands at next.
// The connection is closed when ctx ends.
func (s source) attach(ctx context.Context, from position) (conn *peers.Conn, next position, full bool, err error) {
	dial := (&net.Dialer{Timeout: s.timeout}).DialContext
	if s.options.TLSConfig != nil {
		dial = (&tls.Dialer{NetDialer: &net.Dialer{Timeout: s.timeout}, Config: s.options.TLSConfig}).DialContext
	} else if s.options.Dialer != nil {
		dial = s.options.Dialer
	}
	dialing, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	raw, err := dial(dialing, "tcp", s.options.Addr)
	if err != nil {
		return nil, next, false, err
	}
	conn = peers.Wrap(ctx, raw, s.timeout)
	if next, full, err = s.greet(conn, from); err != nil {
		conn.Close()
	}
	return conn, next, full, err
}

func (s source) greet(conn *peers.Conn, from position) (next position, full bool, err error) {
	if user, password := s.options.Username, s.options.Password; user != "" {
		_, err = conn.Ask("AUTH", user, password)
	} else if password != "" {
		_, err = conn.Ask("AUTH", password)
	}
	if err == nil {
		_, err = conn.Ask("REPLCONF", "capa", "eof", "capa", "psync2")
	}
	if err != nil {
		return next, false, err
	}
	conn.AskForAnyType()
	request := []string{"PSYNC", "?", "-1"}
	if from.id != "" {
		request[1], request[2] = from.id, strconv.FormatInt(from.offset+1, 10)
	}
	answer, err := conn.Ask(request...)
	if err != nil {
		return next, false, err
	}
	if _, err := fmt.Sscanf(answer, "FULLRESYNC %s %d", &next.id, &next.offset); err == nil {
		return next, true, nil
	}
	if _, err := fmt.Sscanf(answer, "CONTINUE %s", &from.id); err == nil && request[1] != "?" {
		return from, false, nil
	}
	return next, false, fmt.Errorf("it answered PSYNC with %.200q", answer)
}

// readSnapshot passes the snapshot that comes next to use, and leaves conn at the log.
func readSnapshot(conn *peers.Conn, use func(io.Reader) error) error {
	defer conn.KeepAlive()()
	snapshot, err := conn.Snapshot()
	if err == nil {
		err = use(snapshot)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, snapshot)
	}
	return err
}

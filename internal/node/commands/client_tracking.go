package commands

import (
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
)

// CLIENT TRACKING ON|OFF [REDIRECT id] [PREFIX prefix ...] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]
func (h *clientCommands) clientTracking(s *engine.Session, args [][]byte) (err error) {
	var o engine.TrackingOptions
	for rest := args[3:]; len(rest) > 0 && err == nil; rest = rest[1:] {
		switch option := rest[0]; {
		case engine.Is(option, "bcast"):
			o.Broadcast = true
		case engine.Is(option, "optin"):
			o.OptIn = true
		case engine.Is(option, "optout"):
			o.OptOut = true
		case engine.Is(option, "noloop"):
			o.NoLoop = true
		case engine.Is(option, "prefix") && len(rest) > 1:
			o.Prefixes = append(o.Prefixes, string(rest[1]))
			rest = rest[1:]
		case engine.Is(option, "redirect") && len(rest) > 1:
			err, rest = h.redirect(&o, rest[1]), rest[1:]
		default:
			err = engine.ErrSyntax
		}
	}
	s.Reply.OK()
	switch {
	case err != nil:
	case engine.Is(args[2], "on"):
		err = h.engine.Track(s, o)
	case engine.Is(args[2], "off"):
		h.engine.Untrack(s)
	default:
		err = engine.ErrSyntax
	}
	return err
}

func (h *clientCommands) redirect(o *engine.TrackingOptions, arg []byte) error {
	id, ok := resp.ParseInt(arg)
	to := h.clients.WithID(id)
	switch {
	case o.Redirect != nil:
		return engine.Error("ERR A client can only redirect to a single other client")
	case !ok:
		return engine.ErrNotInteger
	case to == nil:
		return engine.Error("ERR The client ID you want redirect to does not exist")
	}
	o.RedirectID, o.Redirect = id, func() *engine.Session {
		// Nothing may be written into a stream of the log, or to a connection that has yet to authenticate.
		return choose(to.Closed() || to.Trusted || to.Unauthenticated(), nil, to.Session)
	}
	return nil
}

// CLIENT CACHING YES|NO
func clientCaching(s *engine.Session, args [][]byte) error {
	yes := engine.Is(args[2], "yes")
	switch {
	case s.Tracking() == nil:
		return engine.Error("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case !yes && !engine.Is(args[2], "no"):
		return engine.ErrSyntax
	}
	s.Reply.OK()
	return s.Cache(yes)
}

func clientGetRedir(s *engine.Session, _ [][]byte) error {
	s.Reply.Int(clients.Of(s).Redirect())
	return nil
}

func clientTrackingInfo(s *engine.Session, _ [][]byte) error {
	flags, prefixes := []string{"off"}, []string(nil)
	if t := s.Tracking(); t != nil {
		prefixes = t.Prefixes
		flags = namesOf([]flag{
			{"on", true}, {"bcast", t.Broadcast}, {"optin", t.OptIn}, {"caching-yes", t.OptIn && t.Caching}, {"optout", t.OptOut},
			{"caching-no", t.OptOut && t.Caching}, {"noloop", t.NoLoop}, {"broken_redirect", t.Broken},
		})
	}
	s.Reply.Map(3)
	writeSet(&s.Reply, "flags", flags)
	writeNumber(&s.Reply, "redirect", clients.Of(s).Redirect())
	s.Reply.String("prefixes")
	s.Reply.Strings(prefixes...)
	return nil
}

type flag struct {
	name  string
	isSet bool
}

func namesOf(flags []flag) (names []string) {
	for _, f := range flags {
		if f.isSet {
			names = append(names, f.name)
		}
	}
	return names
}

package chaos

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/pkg/slots"
)

// An event is a request and its reply.
type event struct {
	request
	reply
}

func answered(r request, texts ...string) event { return event{r, reply{texts: texts}} }

func one(c command, text string) event { return answered(plain.of(c), text) }

func unanswered(r request) event { return event{r, reply{unknown: true}} }

const n name = "subject"

func TestHistories(t *testing.T) {
	get := func(value string) event { return one(n.get(0), value) }
	appendA, maybeB := one(n.append(0, "a,"), "2"), unanswered(plain.of(n.append(0, "b,")))

	twins := func(a, b string) event { return answered(transactions.snapshot(n), a, b) }
	both := multi.of(n.append(0, "a,"), n.append(1, "a,"))
	watched := func(value string) event { return answered(watch.of(n.get(0), n.append(0, "b,")), value, "4") }

	lists := func(a, b string) event { return answered(queues.snapshot(n), a, b) }
	pushA, blpop, blmove := one(n.rpush(0, "a,"), "1"), n.blpop(0, time.Second), n.blmove(0, 1, time.Second)

	const entry = "0-1 token a,"
	stream := func(all, last, pending string) event { return answered(streams.snapshot(n), all, last, pending) }
	addA, take := one(n.xadd("a,"), "0-1"), n.xreadgroup(time.Second)

	hear := func(tokens ...string) event { return one(heard(tokens), "") }
	maybePublished := unanswered(multi.of(n.append(0, "b,"), n.publish("b,")))

	load := func(old, token string) event { return answered(multi.of(n.version(), n.setVersion(token)), old, "") }

	// Each history is linearizable, and stops being so if its last event is replaced by the wrong one.
	for story, test := range map[string]struct {
		events []event
		wrong  event
	}{
		"a write is lost":                 {[]event{appendA, get("a,")}, get("")},
		"a write is lost later":           {[]event{appendA, get("a,"), get("a,")}, get("")},
		"a write is doubled":              {[]event{appendA, get("a,")}, get("a,a,")},
		"a deleted key returns":           {[]event{appendA, one(n.getDel(0), "a,"), get("")}, get("a,")},
		"an unknown write is undone":      {[]event{appendA, maybeB, get("a,b,"), get("a,b,")}, get("a,")},
		"an unknown write runs twice":     {[]event{appendA, maybeB, get("a,"), get("a,b,")}, get("a,b,b,")},
		"a transaction is lost":           {[]event{answered(both, "2", "2"), twins("a,", "a,")}, twins("", "")},
		"half a transaction runs":         {[]event{unanswered(both), twins("", "")}, twins("a,", "")},
		"half a script runs":              {[]event{unanswered(script.of(both.commands...)), twins("a,", "a,")}, twins("", "a,")},
		"WATCH misses a write":            {[]event{appendA, watched("a,")}, watched("")},
		"a library goes back":             {[]event{load("", "a,"), load("a,", "b,"), one(n.version(), "b,")}, one(n.version(), "a,")},
		"a library is lost":               {[]event{load("", "a,"), load("a,", "b,")}, load("", "b,")},
		"an element is popped twice":      {[]event{pushA, one(blpop, "a,"), one(blpop, "")}, one(blpop, "a,")},
		"a nil shows a pop that is lost":  {[]event{pushA, unanswered(plain.of(blpop)), one(blpop, ""), lists("", "")}, lists("a,", "")},
		"a moved element is in both":      {[]event{pushA, one(blmove, "a,"), lists("", "a,")}, lists("a,", "a,")},
		"a moved element is in neither":   {[]event{pushA, unanswered(plain.of(blmove)), lists("a,", "")}, lists("", "")},
		"an id is given twice":            {[]event{addA, one(n.xadd("b,"), "0-2")}, one(n.xadd("b,"), "0-1")},
		"an entry is lost":                {[]event{addA, one(n.xrange(), entry)}, one(n.xrange(), "")},
		"an entry is delivered twice":     {[]event{addA, one(take, entry), one(take, "")}, one(take, entry)},
		"a pending entry is forgotten":    {[]event{addA, one(take, entry), stream(entry, "0-1", "0-1")}, stream(entry, "0-1", "")},
		"an XACK is lost":                 {[]event{addA, one(take, entry), one(n.xack("0-1"), "1"), one(n.xpending(), "")}, one(n.xpending(), "0-1")},
		"a message outlives its write":    {[]event{appendA, maybePublished, hear("b,"), get("a,b,")}, get("a,")},
		"a refused message is heard":      {[]event{appendA, hear("a,")}, hear("a,", "b,")},
		"a message is heard twice":        {[]event{appendA, hear()}, hear("a,", "a,")},
		"a token hides in a longer token": {[]event{one(n.append(0, "12,"), "3"), hear("12,")}, hear("2,")},
	} {
		if !inTurn(test.events).linearizable() {
			t.Errorf("%s: the right history is rejected", story)
		}
		test.events[len(test.events)-1] = test.wrong
		if h := inTurn(test.events); h.linearizable() {
			t.Errorf("%s: the wrong history is accepted", story)
		} else if why := h.explain(); !strings.Contains(why, fmt.Sprintf("got %q", test.wrong.texts)) {
			t.Errorf("%s: the blame goes to %s", story, why)
		}
	}
}

func inTurn(events []event) *history {
	h := new(history)
	for i, e := range events {
		called := time.Duration(i) * time.Minute
		h.add(0, e.request, e.reply, called, called+time.Second)
	}
	return h
}

func TestANilSaysThatTheListWasEmptyWhenTheTimeWasUp(t *testing.T) {
	for pushed, want := range map[time.Duration]bool{100 * time.Millisecond: false, 990 * time.Millisecond: true} {
		h := new(history)
		h.add(0, plain.of(n.blpop(0, time.Second)), reply{texts: []string{""}}, 0, time.Second)
		h.add(1, plain.of(n.rpush(0, "a,")), reply{texts: []string{"1"}}, pushed, pushed+time.Millisecond)
		if h.linearizable() != want {
			t.Errorf("with a push after %v, linearizable is %v", pushed, !want)
		}
	}
}

func TestALaterRoundSeesAnEarlierKeyChange(t *testing.T) {
	for value, want := range map[string]bool{"a,": true, "a,b,": true, "": false, "a,a,": false} {
		read := one(n.get(0), "a,")
		h := inTurn([]event{one(n.append(0, "a,"), "2"), unanswered(plain.of(n.append(0, "b,"))), read})
		h.restart(read.reply)
		h.add(0, read.request, reply{texts: []string{value}}, time.Hour, time.Hour)
		if h.linearizable() != want {
			t.Errorf("with %q, linearizable is %v", value, !want)
		}
	}
}

func TestWhichOutcomesKeepThePromise(t *testing.T) {
	key, library := &subject{name: n}, &subject{name: n, shard: 2}
	here := []report{{Shard: 1, Slots: slots.Span(key.slot(), key.slot())}}
	elsewhere := []report{{Shard: 2, Slots: slots.Full().Without(here[0].Slots)}}
	for story, test := range map[string]struct {
		outcome
		withAOF, withoutAOF bool
	}{
		"nothing is lost":            {outcome{crashed: true}, true, true},
		"a loss is silent":           {outcome{lost: []*subject{key}, crashed: true}, false, false},
		"a loss is reported":         {outcome{lost: []*subject{key}, reported: here, crashed: true}, false, true},
		"other slots are reported":   {outcome{lost: []*subject{key}, reported: elsewhere, crashed: true}, false, false},
		"a library's shard is named": {outcome{lost: []*subject{library}, reported: elsewhere, crashed: true}, false, true},
		"another shard is named":     {outcome{lost: []*subject{library}, reported: here, crashed: true}, false, false},
		"a report finds no loss":     {outcome{reported: here, crashed: true}, false, true},
		"a clean stop loses data":    {outcome{lost: []*subject{key}, reported: here}, false, false},
	} {
		with, without := test.breach(false), test.breach(true)
		if (with == nil) != test.withAOF || (without == nil) != test.withoutAOF {
			t.Errorf("%s: with the AOF: %v; without: %v", story, with, without)
		}
	}
}

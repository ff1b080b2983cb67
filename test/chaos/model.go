package chaos

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A state is all that a subject holds. Each part is the text of the reply to a command that reads it: a
// string as it is, and a list or a stream as words with spaces between.
type state [3]string

// The parts of a stream's state. Other subjects have a part for each key.
const (
	entries       = iota // three words each: id, field and value
	lastDelivered        // an id
	pending              // ids
)

// A command is what is sent, and what a single server does with it.
type command struct {
	words  []string
	writes bool
	// timeout is how long the command blocks before it answers nil.
	timeout time.Duration
	// model changes the state, and returns the text of the reply.
	model func(*state) string
	// digest gives the text of a real reply. If nil, flatten does.
	digest func(reply any) string
}

// flatten returns the strings and numbers of a reply, with spaces between. A nil is empty.
func flatten(reply any) string {
	switch reply := reply.(type) {
	case nil:
		return ""
	case []any:
		words := make([]string, len(reply))
		for i, item := range reply {
			words[i] = flatten(item)
		}
		return strings.Join(words, " ")
	}
	return fmt.Sprint(reply)
}

func ignored(any) string { return "" }

func noEffect(*state) string { return "" }

// withoutKey is for replies that begin with the name of the key.
func withoutKey(reply any) string {
	_, rest, _ := strings.Cut(flatten(reply), " ")
	return rest
}

func push(list *string, words string) { *list = strings.TrimPrefix(*list+" "+words, " ") }

func pop(list *string) (word string) {
	word, *list, _ = strings.Cut(*list, " ")
	return word
}

func length(list string) int {
	if list == "" {
		return 0
	}
	return strings.Count(list, " ") + 1
}

// A name is a subject's hash tag, or the name of its library. Its methods return the subject's commands.
type name string

func (n name) key(part int) string { return fmt.Sprintf("{%s}%d", n, part) }

func (n name) get(part int) command {
	return command{words: []string{"GET", n.key(part)}, model: func(s *state) string { return s[part] }}
}

func (n name) append(part int, token string) command {
	return command{words: []string{"APPEND", n.key(part), token}, writes: true, model: func(s *state) string {
		s[part] += token
		return strconv.Itoa(len(s[part]))
	}}
}

func replace(part int, value string) func(*state) string {
	return func(s *state) string {
		old := s[part]
		s[part] = value
		return old
	}
}

func (n name) getSet(part int, token string) command {
	return command{words: []string{"GETSET", n.key(part), token}, writes: true, model: replace(part, token)}
}

func (n name) getDel(part int) command {
	return command{words: []string{"GETDEL", n.key(part)}, writes: true, model: replace(part, "")}
}

// pad and del are for a key whose history is never checked.
func (n name) pad(size int) command {
	return command{words: []string{"SETRANGE", n.key(0), strconv.Itoa(size), "x"}, writes: true}
}

func (n name) del() command { return command{words: []string{"DEL", n.key(0)}, writes: true} }

func (n name) lrange(part int) command {
	return command{words: []string{"LRANGE", n.key(part), "0", "-1"}, model: func(s *state) string { return s[part] }}
}

func (n name) rpush(part int, token string) command {
	return command{words: []string{"RPUSH", n.key(part), token}, writes: true, model: func(s *state) string {
		push(&s[part], token)
		return strconv.Itoa(length(s[part]))
	}}
}

func (n name) blpop(part int, timeout time.Duration) command {
	words := []string{"BLPOP", n.key(part), fmt.Sprint(timeout.Seconds())}
	return command{words: words, writes: true, timeout: timeout, digest: withoutKey, model: func(s *state) string { return pop(&s[part]) }}
}

func (n name) blmove(from, to int, timeout time.Duration) command {
	words := []string{"BLMOVE", n.key(from), n.key(to), "LEFT", "RIGHT", fmt.Sprint(timeout.Seconds())}
	return command{words: words, writes: true, timeout: timeout, model: func(s *state) string {
		token := pop(&s[from])
		if token != "" {
			push(&s[to], token)
		}
		return token
	}}
}

// A stream's ids are 0-1, 0-2 and so on, so that XADD tells how many entries it found.
const (
	group      = "workers"
	entryWords = 3
)

func entryID(sequence int) string { return fmt.Sprint("0-", sequence) }

func (n name) createGroup() command {
	return command{words: []string{"XGROUP", "CREATE", n.key(0), group, "0", "MKSTREAM"}, writes: true, digest: ignored, model: noEffect}
}

func (n name) xadd(token string) command {
	return command{words: []string{"XADD", n.key(0), "0-*", "token", token}, writes: true, model: func(s *state) string {
		id := entryID(length(s[entries])/entryWords + 1)
		push(&s[entries], id+" token "+token)
		return id
	}}
}

func (n name) xrange() command {
	return command{words: []string{"XRANGE", n.key(0), "-", "+"}, model: func(s *state) string { return s[entries] }}
}

func (n name) xreadgroup(timeout time.Duration) command {
	words := []string{"XREADGROUP", "GROUP", group, "worker", "COUNT", "1", "BLOCK", fmt.Sprint(timeout.Milliseconds()), "STREAMS", n.key(0), ">"}
	return command{words: words, writes: true, timeout: timeout, digest: withoutKey, model: func(s *state) string {
		all := strings.Fields(s[entries])
		next := 0
		if last := slices.Index(all, s[lastDelivered]); last >= 0 {
			next = last + entryWords
		}
		if next+entryWords > len(all) {
			return ""
		}
		s[lastDelivered] = all[next]
		push(&s[pending], all[next])
		return strings.Join(all[next:next+entryWords], " ")
	}}
}

func (n name) xack(id string) command {
	return command{words: []string{"XACK", n.key(0), group, id}, writes: true, model: func(s *state) string {
		ids := strings.Fields(s[pending])
		i := slices.Index(ids, id)
		if i < 0 {
			return "0"
		}
		s[pending] = strings.Join(slices.Delete(ids, i, i+1), " ")
		return "1"
	}}
}

func (n name) xinfoGroups() command {
	digest := func(reply any) string {
		_, rest, _ := strings.Cut(flatten(reply), "last-delivered-id ")
		return pop(&rest)
	}
	return command{words: []string{"XINFO", "GROUPS", n.key(0)}, digest: digest, model: func(s *state) string { return s[lastDelivered] }}
}

func (n name) xpending() command {
	digest := func(reply any) (ids string) {
		for word := range strings.FieldsSeq(flatten(reply)) {
			if strings.HasPrefix(word, "0-") {
				push(&ids, word)
			}
		}
		return ids
	}
	words := []string{"XPENDING", n.key(0), group, "-", "+", "1000000"}
	return command{words: words, digest: digest, model: func(s *state) string { return s[pending] }}
}

// publish sends a token on the channel that has the subject's name.
func (n name) publish(token string) command {
	return command{words: []string{"PUBLISH", string(n), token}, digest: ignored, model: noEffect}
}

// heard is never sent. It stands for the tokens that a subscriber got. Its reply is those that came
// twice, or are not in the string to which they were appended.
func heard(tokens []string) command {
	return command{words: slices.Concat([]string{"heard"}, tokens), model: func(s *state) (wrong string) {
		unheard := map[string]bool{}
		for token := range strings.SplitAfterSeq(s[0], tokenEnd) {
			unheard[token] = true
		}
		for _, token := range tokens {
			if !unheard[token] {
				push(&wrong, token)
			}
			delete(unheard, token)
		}
		return wrong
	}}
}

// loadFunction makes a library of one function, which has the same name.
func loadFunction(library name, body string) command {
	source := fmt.Sprintf("#!lua name=%s\nredis.register_function('%[1]s', function(KEYS, ARGV) %s end)", library, body)
	return command{words: []string{"FUNCTION", "LOAD", "REPLACE", source}, writes: true, digest: ignored, model: noEffect}
}

// setVersion replaces the subject's library by one whose function returns a token.
func (n name) setVersion(token string) command {
	c := loadFunction(n, "return '"+token+"'")
	c.model = func(s *state) string {
		s[0] = token
		return ""
	}
	return c
}

// version calls that function. A missing library counts as empty.
func (n name) version() command {
	digest := func(reply any) string { return strings.TrimPrefix(flatten(reply), "ERR Function not found") }
	return command{words: []string{"FCALL", string(n), "0"}, digest: digest, model: func(s *state) string { return s[0] }}
}

// atPrimary changes nothing, but makes a replica refuse a transaction that has no keys.
func atPrimary() command {
	return command{words: []string{"FUNCTION", "DELETE", "absent"}, digest: ignored, model: noEffect}
}

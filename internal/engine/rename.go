package engine

import (
	"errors"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// A renaming is a command that clients know by another name, or by none. It is kept out of the index's buckets,
// so that the other commands are found at no extra cost. A request for it is rewritten to its own name before
// it runs: the log, ACL rules and the statistics know no other.
type renaming struct {
	command *Command
	name    string // in lower case; empty if it is removed
}

// ErrNoCommand is Rename's error for a name that no command has.
var ErrNoCommand = errors.New("there is no such command")

// Rename gives a command another name for clients, or with an empty one hides it from them. It must come after Extend.
func (e *Engine) Rename(from, to string) error {
	x := &e.commands
	c := x.findForClient([][]byte{[]byte(from)})
	if c == nil || c.Flags&LogOnly != 0 {
		return ErrNoCommand
	}
	if other := x.findForClient([][]byte{[]byte(to)}); other != nil && other != c {
		return errors.New("another command has the new name")
	}
	name := []byte(to)
	for i, letter := range name {
		if 'A' <= letter && letter <= 'Z' {
			name[i] = letter | 0x20
		}
	}
	isIt := func(other *Command) bool { return other == c }
	bucket := &x.buckets[bucketOf(c.Name)]
	*bucket = slices.DeleteFunc(*bucket, isIt)
	x.renamed = slices.DeleteFunc(x.renamed, func(r renaming) bool { return isIt(r.command) })
	x.renamed = append(x.renamed, renaming{c, string(name)})
	if to == "" {
		x.all = slices.DeleteFunc(x.all, isIt)
	}
	return nil
}

// findRenamed looks among the renamed commands, by their own names or by those that they were given.
func (x *index) findRenamed(args [][]byte, own bool) *Command {
	for _, r := range x.renamed {
		if own && Is(args[0], r.command.Name) || !own && r.name != "" && Is(args[0], r.name) {
			return r.command.choose(args)
		}
	}
	return nil
}

// find goes by the commands' own names, as a log has them.
func (x *index) find(args [][]byte) *Command {
	if c := x.findUnchanged(args); c != nil {
		return c
	}
	return x.findRenamed(args, true)
}

// findForClient goes by the names that clients know.
func (x *index) findForClient(args [][]byte) *Command {
	if c := x.findUnchanged(args); c != nil {
		return c
	}
	return x.findRenamed(args, false)
}

// resolveRenamed is for a request that findUnchanged has no command for. A replay takes a given name too,
// which is what Redis logs.
func (x *index) resolveRenamed(r *Request) {
	if r.Session.replays || r.Session.OwnNames {
		r.command = x.findRenamed(r.Args, true)
	}
	if r.command != nil {
		return
	}
	r.command = x.findRenamed(r.Args, false)
	if r.command == nil {
		return
	}
	own, _, _ := strings.Cut(r.command.FullName(), "|")
	r.Args = append([][]byte{[]byte(own)}, r.Args[1:]...)
	if len(r.Frame) > 0 {
		var frame resp.Writer
		frame.Bulks(r.Args...)
		r.Frame = frame.Buf
	}
}

// UnderOwnName returns a session's request with the own name of its command, if that has been renamed.
func (e *Engine) UnderOwnName(s *Session, args [][]byte) [][]byte {
	r := Request{Session: s, Args: args}
	e.resolve(&r)
	return r.Args
}

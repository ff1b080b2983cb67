package commands

import (
	"bytes"
	"errors"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
)

const errUsersInTransaction engine.Error = "ERR the users are the cluster's, and cannot be changed in a transaction"

// A userPlan is the Plan of a clients.UserEdit.
type userPlan = func(users *acl.Users, repeat bool) (acl.Change, error)

// A userEditor runs the commands that change users: at once on a standalone node, and through the sentinels at a member.
type userEditor struct {
	engine  *engine.Engine
	access  *clients.Access
	control Control
}

// edit makes the change that plan returns. reply then writes the reply, or returns the error reply.
func (e userEditor) edit(s *engine.Session, args [][]byte, plan userPlan, reply func(acl.Change, error) error) error {
	c := clients.Of(s)
	if !e.access.Shared() {
		change, err := plan(e.access.Users, false)
		if err == nil {
			e.access.Users.Apply(change)
			defer e.access.Enforce(c)
		}
		return reply(change, err)
	}
	if _, err := plan(e.access.Users, true); err != nil { // A mistake need not wait for the sentinels.
		return reply(acl.Change{}, err)
	}
	if !s.MayBlock() {
		return errUsersInTransaction
	}
	muted := c.Mute != 0
	err := e.control.EditUsers(clients.UserEdit{Client: c, Words: texts(args[2:]), Plan: e.whilePermitted(c.User, args, plan), Done: func(change acl.Change, err error) {
		mark := s.Reply.Mark()
		if err := reply(change, err); err != nil {
			s.Reply.Error(err.Error())
		}
		if muted {
			s.Reply.Rewind(mark)
		}
		c.Resume()
		e.access.Enforce(c)
	}})
	if err != nil {
		return reply(acl.Change{}, err)
	}
	c.Delay()
	return nil
}

// whilePermitted makes a plan fail once its user may no longer send the command, as when another edit has overtaken it.
func (e userEditor) whilePermitted(user *acl.User, args [][]byte, plan userPlan) userPlan {
	if user == nil {
		return plan
	}
	var command [][]byte
	for _, arg := range args {
		command = append(command, bytes.Clone(arg))
	}
	return func(users *acl.Users, repeat bool) (acl.Change, error) {
		request, err := e.engine.Access(0, command) // which uses no database
		if err != nil || users.Get(user.Name) != user || user.Check(request).Reason != acl.Allowed {
			return acl.Change{}, errors.New("this user has lost the right to change users meanwhile")
		}
		return plan(users, repeat)
	}
}

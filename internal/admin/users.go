package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// usersTries is how many nodes are asked for the users before that is given up.
const usersTries = 3

// A User is one of the cluster's, without its passwords or their hashes.
type User struct {
	Name      Text
	On        bool
	NoPass    bool // any password will do
	Passwords int
	Rules     Text
}

// Users asks a node that is up in a status for the cluster's users. It needs no sentinel.
func (c *Client) Users(ctx context.Context, status *Status) ([]User, error) {
	failure := errors.New("no node is up")
	tries := 0
	for _, n := range status.Nodes {
		if n.Report == nil || tries == usersTries {
			continue
		}
		tries++
		users, err := c.usersAt(ctx, &n)
		if err == nil {
			return users, nil
		}
		failure = fmt.Errorf("%s: %w", n.Node.Addr, err)
	}
	return nil, failure
}

func (c *Client) usersAt(ctx context.Context, n *NodeStatus) (users []User, err error) {
	node, err := c.reach(ctx, &n.Node)
	if err != nil {
		return nil, err
	}
	defer node.Close()
	lines, err := node.ACLList(ctx).Result()
	for _, line := range lines {
		users = append(users, parseUser(line))
	}
	return users, err
}

// parseUser reads a line of ACL LIST. No rule starts with "#" but a password's hash.
func parseUser(line string) User {
	name, rules, _ := strings.Cut(strings.TrimPrefix(line, "user "), " ")
	user := User{Name: Text(name)}
	var others []string
	for word := range strings.SplitSeq(rules, " ") {
		switch {
		case word == "on", word == "off":
			user.On = word == "on"
		case word == "nopass":
			user.NoPass = true
		case strings.HasPrefix(word, "#"):
			user.Passwords++
		default:
			others = append(others, word)
		}
	}
	user.Rules = Text(strings.Join(others, " "))
	return user
}

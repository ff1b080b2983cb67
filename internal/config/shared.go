package config

import (
	"errors"
	"fmt"
	"strings"
	"sync"
)

// MaxSharedValue bounds the value of an option that is set for a cluster. A longer one is refused.
const MaxSharedValue = 256

// isShared reports whether a cluster can set the option for all of its nodes.
func (o *option) isShared() bool { return o.change == anyTime || o.change == byCluster }

// shared returns the options that a cluster can set, bound to the fields of c.
func (c *Config) shared() (options table) {
	for _, s := range c.sections() {
		for _, o := range s.options {
			if o.isShared() {
				options = append(options, o)
			}
		}
	}
	return options
}

// findShared returns the option with a name or alias, or why a cluster cannot set it.
func (c *Config) findShared(name string) (*option, error) {
	name = strings.ToLower(name)
	if o := c.shared().find(name); o != nil {
		return o, nil
	}
	switch {
	case name == "requirepass" || name == "user":
		return nil, errors.New("the cluster keeps only hashes of passwords; use `clusterctl config set requirepass`, or ACL LIST and ACL SETUSER at any node")
	case fixedOptions().find(name) != nil, idleOptions().find(name) != nil:
		return nil, fmt.Errorf("%s has one value in slotkv, or no effect", name)
	case c.options().find(name) != nil:
		return nil, fmt.Errorf("%s is each process's own; give it on the command line or in the node's file", name)
	}
	return nil, fmt.Errorf(`slotkv has no option "%s"`, shownName(name))
}

// SharedName returns the first name of an option that a cluster can set.
func SharedName(name string) (string, error) {
	o, err := new(Config).findShared(name)
	if err != nil {
		return "", err
	}
	return o.name(), nil
}

// SharedValue gives a cluster's option some values in turn, since one may change only a part of it, and returns
// the result as CONFIG GET would.
func SharedValue(name string, values ...string) (value string, err error) {
	c := Default()
	for _, value := range values {
		c, err = c.WithShared(name, value)
		if err != nil {
			return "", err
		}
	}
	value = c.Shared(name)
	if len(value) > MaxSharedValue {
		return "", fmt.Errorf("%s: a cluster's value may have up to %d bytes", name, MaxSharedValue)
	}
	return value, nil
}

// WithShared returns c with the value that its cluster gives an option.
func (c Config) WithShared(name, value string) (Config, error) {
	o, err := c.findShared(name)
	if err != nil {
		return c, err
	}
	if err := o.set(value); err != nil {
		return c, fmt.Errorf("%s: %w", o.name(), err)
	}
	return c, nil
}

// Shared returns the value of an option that a cluster can set, or "" for another name.
func (c *Config) Shared(name string) string {
	if o, err := c.findShared(name); err == nil {
		return o.get()
	}
	return ""
}

// MemberDefaults returns what the options that a cluster can set are at a member that was given none.
// The result must not be changed.
var MemberDefaults = sync.OnceValue(func() map[string]string {
	c := Default()
	c.AppendOnly = true
	defaults := map[string]string{}
	for _, o := range c.shared() {
		defaults[o.name()] = o.get()
	}
	return defaults
})

// Departures returns the values that differ from MemberDefaults. One that no cluster could have is cut short.
func (c *Config) Departures() map[string]string {
	departures := map[string]string{}
	for _, o := range c.shared() {
		if value := o.get(); value != MemberDefaults()[o.name()] {
			departures[o.name()] = value[:min(len(value), MaxSharedValue+1)]
		}
	}
	return departures
}

package acl

import (
	"maps"
	"slices"
	"strings"
)

// A ruleError is why a rule is refused, in Valkey's words. It never repeats the rule, which may hold a password.
type ruleError string

func (e ruleError) Error() string { return string(e) }

const (
	errSyntax  ruleError = "Syntax error"
	errUnknown ruleError = "Unknown command or category name in ACL"
	errNested  ruleError = "Allowing first-arg of a subcommand is not supported"
	errAllKeys ruleError = "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any effect. " +
		"Try 'resetkeys' to start with an empty list of patterns"
	errAllChannels ruleError = "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any effect. " +
		"Try 'resetchannels' to start with an empty list of channels"
)

// blanks separate rules, so no name or pattern may hold one.
const blanks = " \t\n\v\f\r\x00"

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(blanks, r) })
}

// A selector is one set of permissions. A request must fit one selector whole.
type selector struct {
	allKeys, allChannels bool
	keys                 []keyPattern
	channels             []string
	dbs                  databases

	fromAll   bool     // the command rules start from +@all, not -@all
	rules     []string // since then, in lower case
	allowed   []bool   // what they come to, by ID
	firstArgs map[int][]string
}

type keyPattern struct {
	glob string
	use  Use
}

func (s selector) clone() selector {
	s.keys, s.channels, s.rules = slices.Clone(s.keys), slices.Clone(s.channels), slices.Clone(s.rules)
	s.allowed, s.firstArgs = slices.Clone(s.allowed), maps.Clone(s.firstArgs)
	return s
}

func (s *selector) size() int {
	return 1 + len(s.keys) + len(s.channels) + len(s.rules) + len(s.dbs.numbers)
}

// apply takes a rule that is not empty.
func (s *selector) apply(catalog Catalog, rule string) error {
	switch lower := lowerASCII(rule); {
	case strings.ContainsAny(rule, blanks):
		return errSyntax
	case lower == "allkeys" || rule == "~*" || lower == "resetkeys":
		s.allKeys = lower != "resetkeys"
		s.keys = nil
	case lower == "allchannels" || rule == "&*" || lower == "resetchannels":
		s.allChannels = lower != "resetchannels"
		s.channels = nil
	case lower == "allcommands" || lower == "+@all" || lower == "nocommands" || lower == "-@all":
		s.fromAll = lower == "allcommands" || lower == "+@all"
		s.rules = nil
		s.firstArgs = nil
		s.allowed = slices.Repeat([]bool{s.fromAll}, len(catalog))
	case lower == "alldbs" || lower == "resetdbs":
		s.dbs = databases{limited: lower == "resetdbs"}
	case strings.HasPrefix(lower, "db="):
		dbs, err := parseDatabases(lower[len("db="):])
		if err != nil {
			return err
		}
		s.dbs = dbs
	case rule[0] == '~' || rule[0] == '%':
		return s.addKeys(rule)
	case rule[0] == '&' && s.allChannels:
		return errAllChannels
	case rule[0] == '&':
		if !slices.Contains(s.channels, rule[1:]) {
			s.channels = append(s.channels, rule[1:])
		}
	case rule[0] == '+' || rule[0] == '-':
		return s.addCommandRule(catalog, lower)
	default:
		return errSyntax
	}
	return nil
}

// lowerASCII leaves other bytes alone, even if they are no UTF-8.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}

func (s *selector) addKeys(rule string) error {
	if s.allKeys {
		return errAllKeys
	}
	prefix, glob, _ := strings.Cut(rule, "~")
	use := map[string]Use{"": Read | Write, "%rw": Read | Write, "%wr": Read | Write, "%r": Read, "%w": Write}[lowerASCII(prefix)]
	if use == 0 {
		return errSyntax
	}
	i := slices.IndexFunc(s.keys, func(k keyPattern) bool { return k.glob == glob })
	if i < 0 {
		i = len(s.keys)
		s.keys = append(s.keys, keyPattern{glob: glob})
	}
	s.keys[i].use |= use
	if s.keys[i] == (keyPattern{"*", Read | Write}) { // which is described as ~*, and must read back so
		s.allKeys, s.keys = true, nil
	}
	return nil
}

func (s *selector) addCommandRule(catalog Catalog, rule string) error {
	allow, name := rule[0] == '+', rule[1:]
	category, isCategory := strings.CutPrefix(name, "@")
	switch command := catalog.find(name); {
	case isCategory && catalog.HasCategory(category):
		for _, c := range catalog {
			if slices.Contains(c.Categories, category) {
				s.set(catalog, c, allow)
			}
		}
	case command != nil:
		s.set(catalog, command, allow)
	case slices.Contains(words(absentCommands), name):
	case allow && strings.Contains(name, "|"):
		if err := s.allowFirstArg(catalog, name); err != nil {
			return err
		}
	default:
		return errUnknown
	}
	s.rules = append(slices.DeleteFunc(s.rules, func(old string) bool {
		return old[1:] == name || strings.HasPrefix(old[1:], name+"|")
	}), rule)
	return nil
}

// set allows or forbids a command with all its subcommands.
func (s *selector) set(catalog Catalog, c *Command, allow bool) {
	s.allowed[c.ID] = allow
	delete(s.firstArgs, c.ID)
	for id := c.ID + 1; id < len(catalog) && catalog[id].Parent == c; id++ {
		s.allowed[id] = allow
	}
}

func (s *selector) allowFirstArg(catalog Catalog, name string) error {
	bar := strings.LastIndexByte(name, '|')
	switch c, arg := catalog.find(name[:bar]), name[bar+1:]; {
	case c == nil:
		return errUnknown
	case c.Parent != nil:
		return errNested
	case arg == "":
		return errSyntax
	case c.Container:
		return errUnknown
	case s.firstArgs == nil:
		s.firstArgs = map[int][]string{c.ID: {arg}}
	case !slices.Contains(s.firstArgs[c.ID], arg):
		s.firstArgs[c.ID] = append(slices.Clip(s.firstArgs[c.ID]), arg)
	}
	return nil
}

// Permissions describe a selector, each field as rules.
type Permissions struct{ Commands, Keys, Channels, Databases string }

func (s *selector) describe() Permissions {
	commands, keys, channels := []string{"-@all"}, []string{}, []string{}
	if s.fromAll {
		commands[0] = "+@all"
	}
	if s.allKeys {
		keys = append(keys, "~*")
	}
	for _, k := range s.keys {
		keys = append(keys, map[Use]string{Read: "%R~", Write: "%W~", Read | Write: "~"}[k.use]+k.glob)
	}
	if s.allChannels {
		channels = append(channels, "&*")
	}
	for _, channel := range s.channels {
		channels = append(channels, "&"+channel)
	}
	return Permissions{strings.Join(append(commands, s.rules...), " "), strings.Join(keys, " "), strings.Join(channels, " "), s.dbs.String()}
}

func (s *selector) String() string {
	p := s.describe()
	if !s.allChannels {
		p.Channels = "resetchannels " + p.Channels
	}
	if !s.dbs.limited { // as a new selector is
		p.Databases = ""
	} else if p.Databases == "" {
		p.Databases = "resetdbs"
	}
	return strings.Join(words(p.Keys+" "+p.Channels+" "+p.Databases+" "+p.Commands), " ")
}

package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// Past these limits Load fails. They catch a file that includes itself, and one that is no redis.conf.
const (
	maxIncludeDepth = 16
	maxFileSize     = 4 << 20
)

// Load reads a command line of the form [redis.conf] [--name value ...], in which a later setting
// wins. It calls warn for each setting that has no effect. An error is one line.
func Load(args []string, warn func(string)) (Config, error) {
	c := Default()
	l := newLoader(&c, warn)
	if err := l.readEnvironment(); err != nil {
		return Config{}, err
	}
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		var err error
		c.File, err = filepath.Abs(args[0])
		if err == nil {
			err = l.readFile(args[0])
		}
		if err != nil {
			return Config{}, err
		}
		args = args[1:]
	}
	if err := l.readFlags(args); err != nil {
		return Config{}, err
	}
	l.deriveDefaults()
	if err := c.finish(); err != nil {
		return Config{}, err
	}
	return c, nil
}

type loader struct {
	config   *Config
	options  table
	warn     func(string)
	depth    int  // of the files being read
	saveSeen bool // the default rules are gone, so further ones add up
	aofSeen  bool // appendonly was given

	prioritySeen bool // replica-priority was given
}

func newLoader(c *Config, warn func(string)) *loader {
	return &loader{config: c, options: append(c.options(), foreignOptions()...), warn: warn}
}

// deriveDefaults sets the options that were not given, and whose default depends on another.
func (l *loader) deriveDefaults() {
	if !l.aofSeen {
		l.config.AppendOnly = len(l.config.Join) > 0
	}
	if !l.prioritySeen && len(l.config.Join) > 0 {
		l.config.ReplicaPriority = memberPriority
	}
}

func isFlag(arg string) bool { return strings.HasPrefix(arg, "--") }

func (l *loader) readFlags(args []string) error {
	for len(args) > 0 {
		if !isFlag(args[0]) {
			return fmt.Errorf(`unexpected argument "%s": give one file first, then options as --name value`, shownName(args[0]))
		}
		end := 1 + slices.IndexFunc(args[1:], isFlag)
		if end == 0 {
			end = len(args)
		}
		words, err := flagWords(args[0][len("--"):], args[1:end])
		if err == nil {
			err = l.apply("--", words)
		}
		if err != nil {
			return err
		}
		args = args[end:]
	}
	return nil
}

// flagWords returns an option's name and values. The flag itself may have values: one after "=", or after a
// space as many as a line of a file.
func flagWords(flag string, values []string) ([]string, error) {
	words := strings.SplitN(flag, "=", 2)
	if strings.IndexAny(words[0], " \t") > 0 {
		var ok bool
		words, ok = splitWords(flag)
		if !ok || len(words) == 0 {
			return nil, fmt.Errorf("--%s: unbalanced quotes", shownName(flag))
		}
	}
	words = append(words, values...)
	// Manifests that no shell reads turn snapshots off with no value, or with quotes that nothing has removed.
	if strings.EqualFold(words[0], "save") && slices.Contains([]string{"", `""`, "''"}, strings.Join(words[1:], " ")) {
		return []string{words[0], ""}, nil
	}
	return words, nil
}

func splitWords(line string) (words []string, ok bool) {
	split, ok := resp.SplitWords([]byte(line), nil)
	for _, word := range split {
		words = append(words, string(word))
	}
	return words, ok
}

func readWhole(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(content) > maxFileSize {
		err = fmt.Errorf("%s: a configuration file may have up to %s", path, formatSize(maxFileSize))
	}
	return content, err
}

const byteOrderMark = "\uFEFF"

func splitLines(content []byte) [][]byte {
	return bytes.Split(bytes.TrimPrefix(content, []byte(byteOrderMark)), []byte("\n"))
}

func (l *loader) readFile(path string) error {
	content, err := readWhole(path)
	if err != nil {
		return err
	}
	for i, line := range splitLines(content) {
		if err := l.readLine(fmt.Sprintf("%s:%d: ", path, i+1), line); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) readLine(where string, line []byte) error {
	line = bytes.TrimSpace(line)
	if bytes.ContainsAny(line, "\x00\r") {
		return fmt.Errorf("%sthis is not UTF-8 text with LF or CRLF line ends", where)
	}
	if len(line) == 0 || line[0] == '#' {
		return nil
	}
	words, ok := splitWords(string(line))
	if !ok {
		return fmt.Errorf("%s%s: unbalanced quotes", where, shownName(string(line)))
	}
	return l.apply(where, words)
}

// apply takes an option's name and its values. In messages, where goes before the name.
func (l *loader) apply(where string, words []string) error {
	name := strings.ToLower(words[0])
	var err error
	switch o := l.options.find(name); {
	case name == "include":
		err = l.include(words[1:])
	case name == "user":
		l.addUser(where, words[1:])
	case name == "rename-command":
		err = l.addRename(where, words[1:])
	case name == "sentinel":
		err = errors.New("a sentinel is started with `slotkv-node sentinel`, and takes flags in place of a file")
	case o == nil:
		name, err = shownName(words[0]), errors.New("slotkv has no such option")
	default:
		err = l.set(o, words[1:])
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s%s: %w", where, name, err)
	if errors.As(err, new(noEffect)) || errors.As(err, new(caution)) {
		l.warn(err.Error())
		return nil
	}
	return err
}

// shownName returns the start of a text that should be an option's name. What follows may be a password.
func shownName(text string) string {
	if end := strings.IndexAny(text, "=:\"' \t\u00a0"); end > 0 {
		text = text[:end]
	}
	return strings.Trim(fmt.Sprintf("%.80q", text), `"`)
}

func (l *loader) set(o *option, values []string) error {
	switch {
	case len(values) == 0:
		return errors.New(`needs a value (an empty one is "")`)
	case len(values) > 1 && !o.list:
		return fmt.Errorf("takes one value, not %d (quote spaces, and put a comment on its own line)", len(values))
	}
	text := strings.Join(values, " ")
	if o.name() == "save" {
		if l.saveSeen && text != "" {
			text = o.get() + " " + text
		}
		l.saveSeen = true
	}
	l.aofSeen = l.aofSeen || o.name() == "appendonly"
	l.prioritySeen = l.prioritySeen || o.name() == "replica-priority"
	return o.set(text)
}

// include reads a file, or in alphabetical order the files that match a pattern, which may be none.
func (l *loader) include(paths []string) (err error) {
	if len(paths) != 1 {
		return errors.New("takes one path")
	}
	if l.depth == maxIncludeDepth {
		return errTooDeep
	}
	if strings.ContainsAny(paths[0], "*?[") {
		if paths, err = filepath.Glob(paths[0]); err != nil {
			return err
		}
	}
	l.depth++
	defer func() { l.depth-- }()
	for _, path := range paths {
		if err := l.readFile(path); errors.Is(err, errTooDeep) {
			return errTooDeep // without the whole chain of files
		} else if err != nil {
			return err
		}
	}
	return nil
}

const errTooDeep = refusal("files are nested too deeply; does one include itself?")

// finish checks the options against each other, and resolves the paths.
func (c *Config) finish() error {
	switch {
	case c.ReplicaOf != "" && len(c.Join) > 0:
		return errors.New("replicaof cannot be used with join: in a cluster, the sentinels choose each node's primary")
	case c.ReplicaPriority != memberPriority && len(c.Join) > 0:
		return errMemberPriority
	case c.OutsideAddr != "" && c.OutsidePort == 0:
		return errors.New("outside-announce needs outside-port")
	case c.OutsidePort != 0 && c.OutsidePort == c.Port:
		return errors.New("outside-port must differ from port")
	}
	return cmp.Or(c.checkTLS(), c.resolvePaths())
}

func (c *Config) resolvePaths() (err error) {
	c.Dir, err = filepath.Abs(c.Dir)
	if err != nil {
		return fmt.Errorf("dir: %w", err)
	}
	if c.LogFile != "" && !filepath.IsAbs(c.LogFile) {
		c.LogFile = filepath.Join(c.Dir, c.LogFile)
	}
	if c.UnixSocket != "" && !filepath.IsAbs(c.UnixSocket) {
		c.UnixSocket = filepath.Join(c.Dir, c.UnixSocket)
	}
	return c.finishAccess(c.Dir)
}

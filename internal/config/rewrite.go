package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/datadir"
)

const rewriteHeading = "# Written by CONFIG REWRITE"

// Rewrite answers CONFIG REWRITE: it makes File give the present values. Only the lines of options that
// have changed are touched, and a crash leaves the old file or the new. Unless users is empty, its lines
// take the place of those that define users; if they are implied by the options, only where there are such.
func (c *Config) Rewrite(users string, implied bool) error {
	path, mode := c.File, fs.FileMode(0o600)
	old, err := readWhole(path)
	if err == nil {
		path, mode, err = resolve(path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	filed := filedIn(old)
	if implied && len(filed.Users) == 0 {
		users = ""
	}
	text := edit(old, c.differences(filed), users)
	text = edit(text, c.differences(filedIn(text)), "") // A new line may have changed another option's default.
	filed = filedIn(text)
	if wrong := c.differences(filed); len(wrong) > 0 {
		return fmt.Errorf("a file cannot hold the present value of %s", wrong[0].name())
	}
	if users != "" && len(filed.Users) != strings.Count(users, "\n") {
		return errors.New("an included file defines users; move them to an aclfile")
	}
	temp, err := datadir.CreateTemp(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer temp.Discard()
	if _, err := temp.Write(text); err != nil {
		return err
	}
	if err := os.Chmod(temp.Name(), mode); err != nil {
		return err
	}
	return temp.Commit(path)
}

// resolve follows links, so that the file is replaced and not a link to it.
func resolve(link string) (path string, mode fs.FileMode, err error) {
	info, err := os.Stat(link)
	if err != nil {
		return link, 0o600, err
	}
	path, err = filepath.EvalSymlinks(link)
	return path, info.Mode().Perm(), err
}

// filedIn returns the options that a file would give. Lines that do not load are passed over: someone
// may be preparing the file for another version.
func filedIn(file []byte) *Config {
	filed := Default()
	l := newLoader(&filed, func(string) {})
	_ = l.readEnvironment() // so that a password from there stays out of the file
	for _, line := range splitLines(file) {
		_ = l.readLine("", line)
	}
	l.deriveDefaults()
	_ = filed.resolvePaths() // which fails only without a working folder, and then they differ
	return &filed
}

// differences returns the options that have another value in other.
func (c *Config) differences(other *Config) (changed table) {
	others := other.options()
	for i, o := range c.options() {
		if o.get != nil && o.get() != others[i].get() {
			changed = append(changed, o)
		}
	}
	return changed
}

// edit puts each changed option in place of its first line, or at the end if an include might undo it there.
func edit(file []byte, changed table, users string) []byte {
	newline := "\n"
	if bytes.Contains(file, []byte("\r\n")) {
		newline = "\r\n"
	}
	lines, lastInclude := slices.Collect(bytes.Lines(bytes.TrimPrefix(file, []byte(byteOrderMark)))), -1
	for i, line := range lines {
		if optionOf(line) == "include" {
			lastInclude = i
		}
	}
	var out []byte
	written := map[string]bool{}
	write := func(o *option) {
		if o.name() == "save" && lastInclude >= 0 { // or the rules would add to an included file's
			out = append(out, `save ""`+newline...)
		}
		out, written[o.name()] = append(out, o.line()+newline...), true
	}
	for i, line := range lines {
		switch o := changed.find(optionOf(line)); {
		case users != "" && optionOf(line) == "user":
		case o == nil:
			out = append(out, line...)
		case i > lastInclude && !written[o.name()]:
			write(o)
		}
	}
	if len(written) < len(changed) || users != "" {
		if len(out) > 0 && !bytes.HasSuffix(out, []byte("\n")) {
			out = append(out, newline...)
		}
		if !bytes.Contains(out, []byte(rewriteHeading)) {
			out = append(out, rewriteHeading+newline...)
		}
	}
	for _, o := range changed {
		if !written[o.name()] {
			write(&o)
		}
	}
	for user := range strings.Lines(users) {
		out = append(out, quoteEach(strings.TrimSuffix(user, "\n"))+newline...)
	}
	return out
}

// optionOf returns the first word of a line, in lower case.
func optionOf(line []byte) string {
	if words, _ := resp.SplitWords(line, nil); len(words) > 0 {
		return strings.ToLower(string(words[0]))
	}
	return ""
}

// line returns the option as a file gives it. Whatever bytes its value has, they stay within that value.
func (o *option) line() string {
	if o.list {
		return o.name() + " " + quoteEach(o.get())
	}
	return o.name() + " " + resp.QuoteWord(o.get())
}

func quoteEach(text string) string {
	words := strings.Split(text, " ")
	for i, word := range words {
		words[i] = resp.QuoteWord(word)
	}
	return strings.Join(words, " ")
}

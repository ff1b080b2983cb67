package acl

import (
	"fmt"
	"io"
	"os"
	"strings"
)

// maxFileSize bounds an ACL file. A larger one is refused.
const maxFileSize = 64 << 20

// ReadFile returns the definitions in an ACL file.
func ReadFile(path string) ([]Definition, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%s: an ACL file may have up to %d MiB", path, maxFileSize>>20)
	}
	return parse(path, string(content))
}

// parse splits lines at blanks alone. As in Redis, a quote is a character like any other.
func parse(path, content string) (definitions []Definition, err error) {
	for i, line := range strings.Split(strings.TrimPrefix(content, "\uFEFF"), "\n") {
		switch where, fields := fmt.Sprintf("%s:%d", path, i+1), words(line); {
		case strings.ContainsAny(strings.TrimRight(line, "\r"), "\x00\r"):
			return nil, fmt.Errorf("%s: this is not UTF-8 text with LF or CRLF line ends", where)
		case len(fields) == 0 || fields[0][0] == '#':
		case lowerASCII(fields[0]) != "user":
			return nil, fmt.Errorf("%s: %w", where, errNotALine)
		default:
			definitions = append(definitions, Definition{where, fields[1:]})
		}
	}
	return definitions, nil
}

// File returns the content of an ACL file with all users.
func (us *Users) File() string {
	var content strings.Builder
	for _, u := range us.All() {
		content.WriteString(u.String() + "\n")
	}
	return content.String()
}

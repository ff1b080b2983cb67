package config

import (
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// A value converts between an option's text and its field.
type value struct {
	accepts string // for the manual
	set     func(text string) error
	get     func() string // nil if CONFIG GET does not show the option
	list    bool          // a file or a command line may give it as several words
}

// A refusal is a reason in Valkey's words, which do not follow Go's style for errors.
type refusal string

func (r refusal) Error() string { return string(r) }

func integer[T int | int64](field *T, least, most int64) value {
	return value{
		accepts: span(least, most, formatInt),
		get:     func() string { return formatInt(int64(*field)) },
		set: func(text string) error {
			n, ok := resp.ParseInt([]byte(text))
			if !ok {
				return refusal("argument couldn't be parsed into an integer")
			}
			if n < least || n > most {
				return outOfRange(least, most)
			}
			*field = T(n)
			return nil
		},
	}
}

func memory[T int | int64](field *T, least, most int64) value {
	v := integer(field, least, most)
	v.accepts = "a size, " + span(least, most, formatSize)
	v.set = func(text string) error {
		n, ok := parseSize(text)
		if !ok {
			return refusal("argument must be a memory value")
		}
		if n < uint64(least) || n > uint64(most) {
			return outOfRange(least, most)
		}
		*field = T(n)
		return nil
	}
	return v
}

func seconds(field *time.Duration, least int64) value {
	var n int64
	number := integer(&n, least, math.MaxInt32)
	return value{
		accepts: "seconds, " + number.accepts,
		get:     func() string { return formatSeconds(*field) },
		set: func(text string) error {
			if err := number.set(text); err != nil {
				return err
			}
			*field = time.Duration(n) * time.Second
			return nil
		},
	}
}

func permissions(field *fs.FileMode) value {
	return value{
		accepts: "octal, 0 to 777",
		get:     func() string { return strconv.FormatUint(uint64(*field), 8) },
		set: func(text string) error {
			bits, err := strconv.ParseUint(text, 8, 9)
			if err != nil {
				return refusal("argument must be an octal number between 0 and 777")
			}
			*field = fs.FileMode(bits)
			return nil
		},
	}
}

// clamped moves a number that v accepts into a narrower range, as Valkey does for a few options.
func clamped[T int | int64](v value, field *T, least, most T) value {
	set := v.set
	v.accepts += fmt.Sprintf("; taken as no less than %d", least)
	if most < maxPlainNumber {
		v.accepts += fmt.Sprintf(" and no more than %d", most)
	}
	v.set = func(text string) error {
		err := set(text)
		*field = min(max(*field, least), most)
		return err
	}
	return v
}

func boolean(field *bool) value {
	v := named(field, []bool{true, false}, "yes", "no")
	set := v.set
	v.set = func(text string) error {
		if set(text) != nil {
			return refusal("argument must be 'yes' or 'no'")
		}
		return nil
	}
	return v
}

func oneOf[T ~string](field *T, values ...T) value {
	var names []string
	for _, v := range values {
		names = append(names, string(v))
	}
	return named(field, values, names...)
}

// named is a choice among values, each of which has the name at its index.
func named[T comparable](field *T, values []T, names ...string) value {
	choices := strings.Join(names, ", ")
	return value{
		accepts: choices,
		get:     func() string { return names[slices.Index(values, *field)] },
		set: func(text string) error {
			i := slices.Index(names, strings.ToLower(text))
			if i < 0 {
				return refusal("argument(s) must be one of the following: " + choices)
			}
			*field = values[i]
			return nil
		},
	}
}

// text is any string that passes check, which may be nil.
func text(field *string, accepts string, check func(string) error) value {
	return value{
		accepts: accepts,
		get:     func() string { return *field },
		set: func(text string) error {
			if check != nil {
				if err := check(text); err != nil {
					return err
				}
			}
			*field = text
			return nil
		},
	}
}

func fileName(field *string) value {
	return text(field, "a file name", func(name string) error {
		if name == "." || name == ".." || strings.ContainsAny(name, "/\\\x00\r\n") {
			return refusal("argument must be a file name, not a path")
		}
		return checkNotEmpty(name)
	})
}

func checkNotEmpty(text string) error {
	if text == "" {
		return refusal("argument must not be empty")
	}
	return nil
}

func outOfRange(least, most int64) error {
	return fmt.Errorf("argument must be between %d and %d inclusive", least, most)
}

// parseSize reads a number of bytes with an optional unit. It saturates instead of overflowing.
func parseSize(text string) (uint64, bool) {
	units := map[string]uint64{"": 1, "b": 1, "k": 1e3, "kb": 1 << 10, "m": 1e6, "mb": 1 << 20, "g": 1e9, "gb": 1 << 30}
	suffix := strings.TrimLeft(text, "0123456789")
	unit, known := units[strings.ToLower(suffix)]
	if !known || suffix == text {
		return 0, false
	}
	n, err := strconv.ParseUint(strings.TrimSuffix(text, suffix), 10, 64)
	if err != nil || n > math.MaxUint64/unit {
		return math.MaxUint64, true
	}
	return n * unit, true
}

// maxPlainNumber is where the manual stops naming a limit, because only the type sets it.
const maxPlainNumber = math.MaxInt32

func span(least, most int64, format func(int64) string) string {
	switch {
	case least == math.MinInt32:
		return "an integer"
	case most == maxPlainNumber || most == math.MaxUint32 || most == math.MaxInt64:
		return format(least) + " or more"
	}
	return format(least) + " to " + format(most)
}

func formatInt(n int64) string { return strconv.FormatInt(n, 10) }

func formatSeconds(d time.Duration) string { return formatInt(int64(d / time.Second)) }

func formatSize(n int64) string {
	unit := ""
	for _, larger := range []string{"kb", "mb", "gb"} {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, unit = n/1024, larger
	}
	return formatInt(n) + unit
}

package acl

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

const errDatabaseRange ruleError = "The provided database ID is out of range"

// databases are those that a selector allows. The zero value allows all.
type databases struct {
	limited bool
	numbers []int // in order; replaced, and never changed
}

// parseDatabases reads what follows "db=". A number need not be that of a database which exists.
func parseDatabases(list string) (databases, error) {
	if strings.Count(list, ",") >= maxUserSize {
		return databases{}, errUserSize
	}
	var numbers []int
	for text := range strings.SplitSeq(list, ",") {
		n, err := strconv.ParseInt(text, 10, 32)
		switch {
		case errors.Is(err, strconv.ErrSyntax):
			return databases{}, errSyntax
		case err != nil || n < 0:
			return databases{}, errDatabaseRange
		}
		numbers = append(numbers, int(n))
	}
	slices.Sort(numbers)
	return databases{limited: true, numbers: slices.Compact(numbers)}, nil
}

func (d databases) has(db int) bool {
	_, found := slices.BinarySearch(d.numbers, db)
	return found
}

// denies reports whether a request uses a database that is not allowed, and which argument names it, or 0.
func (d databases) denies(r *Request) (denied bool, place int) {
	if !d.limited {
		return false, 0
	}
	for _, named := range r.NamedDBs {
		if !d.has(named.Number) {
			return true, named.Place
		}
	}
	for db := range r.AllDBs {
		if !d.has(db) {
			return true, 0
		}
	}
	return r.Command.UsesDB && !d.has(r.DB), 0
}

// String returns the rule that allows them, or "" for none.
func (d databases) String() string {
	if !d.limited {
		return "alldbs"
	}
	if len(d.numbers) == 0 {
		return ""
	}
	texts := make([]string, len(d.numbers))
	for i, n := range d.numbers {
		texts[i] = strconv.Itoa(n)
	}
	return "db=" + strings.Join(texts, ",")
}

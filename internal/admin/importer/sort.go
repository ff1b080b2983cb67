package importer

import (
	"bytes"
	"slices"
)

// sortPatterns returns the BY and GET patterns of a SORT. They read keys that the command does not declare.
func sortPatterns(args [][]byte) (patterns [][]byte) {
	if lower(args[0]) != "sort" {
		return nil
	}
	for at := 2; at < len(args)-1; at++ {
		switch lower(args[at]) {
		case "limit":
			at += 2
		case "store":
			at++
		case "by", "get":
			at++
			patterns = append(patterns, args[at])
		}
	}
	return patterns
}

// sortedKeys returns the keys that patterns lead to from the elements of a key.
func (w *workshop) sortedKeys(key []byte, patterns [][]byte) (keys [][]byte, err error) {
	elements, err := w.askList("SORT", key, []byte("BY"), []byte("nosort"))
	for _, pattern := range patterns {
		prefix, suffix, varies := bytes.Cut(pattern, []byte("*"))
		if name, field, _ := bytes.Cut(suffix, []byte("->")); len(field) > 0 {
			suffix = name
		}
		for i := 0; varies && i < len(elements); i++ {
			keys = append(keys, slices.Concat(prefix, elements[i], suffix))
		}
	}
	return keys, err
}

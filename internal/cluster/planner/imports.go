package planner

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	maxImports = 64   // that are unfinished; another is refused
	maxSource  = 1024 // bytes that describe an import's source
)

// Import records that an import begins, or has finished.
type Import topology.ImportState

func (i *Import) check(m *topology.Map) error {
	switch {
	case !isWord(i.ID, maxID) || len(i.Source) > maxSource || strings.ContainsFunc(i.Source, unicode.IsControl):
		return fmt.Errorf("an import needs an id of 1 to %d printable characters, and a source of one line of at most %d bytes", maxID, maxSource)
	case !i.Finished && len(m.Imports) >= maxImports:
		return errors.New("too many imports have not finished; look at `clusterctl check`, and then use `clusterctl acknowledge`")
	}
	return nil
}

func (i *Import) apply(m *topology.Map) {
	at := slices.IndexFunc(m.Imports, func(other topology.Import) bool { return other.ID == i.ID })
	switch {
	case i.Finished && at >= 0:
		own := m.Imports[at]
		m.Imports = slices.DeleteFunc(m.Imports, func(other topology.Import) bool { return other.Source == own.Source && other.Version <= own.Version })
	case !i.Finished && at < 0:
		m.Imports = append(m.Imports, topology.Import{ID: i.ID, Source: i.Source, Version: m.Version + 1})
	}
}

func (i *Import) describe(*topology.Map) string {
	if i.Finished {
		return "the import of " + i.Source + " has finished"
	}
	return "an import of " + i.Source + " has begun"
}

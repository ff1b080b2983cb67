package keyspace_test

import (
	"testing"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

func TestATypeNeedsNumbersOfItsOwn(t *testing.T) {
	for _, bad := range []*keyspace.ValueType{
		{Name: "taken", Type: keyspace.String},
		{Name: "too high", Type: 16},
		{Name: "foreign form", Type: 1, Encodings: keyspace.Encodings{keyspace.PlainString: {}}},
	} {
		if _, err := keyspace.New(1, keyspace.StringType, bad); err == nil {
			t.Errorf("the type %q was accepted", bad.Name)
		}
	}
}

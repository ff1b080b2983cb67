package place

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
)

const (
	// documentFormat is the version of a backup's or an archive's layout, and of every document in it.
	documentFormat = 1
	maxDocument    = 256 << 20
)

type document struct {
	Format  int             `json:"format"`
	SHA256  string          `json:"sha256"` // of Content, without white space
	Content json.RawMessage `json:"content"`
}

func digestOf(content []byte) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, content) // It has been parsed.
	return fmt.Sprintf("%x", sha256.Sum256(compact.Bytes()))
}

// Encode returns the document that holds a value.
func Encode(value any) ([]byte, error) {
	content, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(document{documentFormat, digestOf(content), content}, "", "  ")
	return append(text, '\n'), err
}

// Store writes a document.
func Store(ctx context.Context, p Place, name string, value any) error {
	text, err := Encode(value)
	if err != nil {
		return err
	}
	return Put(ctx, p, name, text)
}

// Load reads a document. It fails with fs.ErrNotExist if there is none.
func Load(ctx context.Context, p Place, name string, value any) error {
	text, err := Get(ctx, p, name, maxDocument)
	if err != nil {
		return err
	}
	var d document
	err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &d)
	switch {
	case err != nil:
	case d.Format > documentFormat:
		return fmt.Errorf("%s has format %d, and this clusterctl reads up to %d; use a newer one", name, d.Format, documentFormat)
	case d.Format < 1:
		err = errors.New("slotkv has not written it")
	case d.SHA256 != digestOf(d.Content):
		err = errors.New("its checksum does not match")
	default:
		err = json.Unmarshal(d.Content, value)
	}
	if err != nil {
		return Damaged(name, err)
	}
	return nil
}

package keyspace

// Dump returns the key's value as a payload of DUMP.
func (e *Entry) Dump() []byte {
	saver := Saver{View: e.Heap().View(), ref: e.ref, layout: layoutOf(e.block()), valueOnly: true}
	e.Encoding().Save(&saver)
	saver.Out.EndPayload()
	return saver.Out.Buf
}

// NewScratch returns a database that no client, snapshot or background job sees. It must be empty between commands.
func (s *Space) NewScratch() *DB {
	return &DB{Index: -1, space: s, contents: contents{tables: s.none}}
}

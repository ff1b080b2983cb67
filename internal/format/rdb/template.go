package rdb

import (
	"bytes"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// Since 8.10, Redis's hashes may share their fields' names, which are then a template. A file has each template once,
// before the keys, and a payload has its own.
//
//	opTemplate = id length name*
//	names      = 0 listpack | 1 length name*
const (
	opTemplate = 242

	ownTemplateListpack Type = 29 // names, then a listpack of an id that means nothing and the values
	templateListpack    Type = 30 // a listpack of the id and the values
	ownTemplateArray    Type = 31 // names value*
	templateArray       Type = 32 // id value*

	// maxTemplateBytes bounds the memory for a file's templates, in which each name and each template counts for itemCost more.
	maxTemplateBytes = 1 << 30
	// maxOwnTemplateBytes is the same for the one of a payload.
	maxOwnTemplateBytes = 16 << 20
	itemCost            = 32
)

type templates struct {
	byID  map[uint64][][]byte
	bytes int
}

func (d *decoder) countTemplate(size int) {
	d.templates.bytes += size + itemCost
	if d.templates.bytes > maxTemplateBytes || d.r == nil && d.templates.bytes > maxOwnTemplateBytes {
		d.fail("the shared names of hashes' fields take too much memory")
	}
}

func (d *decoder) appendName(names [][]byte, name []byte) [][]byte {
	d.countTemplate(len(name))
	if d.err != nil {
		return nil
	}
	return append(names, bytes.Clone(name))
}

func (d *decoder) plainNames() (names [][]byte) {
	for left := d.length(); left > 0 && d.err == nil; left-- {
		names = d.appendName(names, d.string())
	}
	return names
}

func (d *decoder) defineTemplate() {
	if d.templates.byID == nil {
		d.templates.byID = map[uint64][][]byte{}
	}
	id := d.length()
	d.countTemplate(0)
	d.templates.byID[id] = d.plainNames()
}

func (d *decoder) template(id uint64) [][]byte {
	names, known := d.templates.byID[id]
	if !known {
		d.fail("the key %.100q refers to shared names that the file does not have", d.key)
	}
	return names
}

func (d *decoder) ownTemplate() (names [][]byte) {
	const packedNames, plainNames = 0, 1
	defer func(kept int) { d.templates.bytes = kept }(d.templates.bytes)
	switch kind := d.length(); kind {
	case plainNames:
		return d.plainNames()
	case packedNames:
		c := &cursor{rest: d.string()}
		listpack(c, func(name []byte) { names = d.appendName(names, name) })
		if !c.damaged {
			return names
		}
	}
	d.fail("the names of the fields of the key %.100q are damaged", d.key)
	return nil
}

func (d *decoder) templateArray(names [][]byte) {
	d.collect(Hash, uint64(len(names)), func() {
		d.add(names[0])
		d.plain()
		names = names[1:]
	})
}

// templateListpack takes the names from the file's template unless the value has its own.
func (d *decoder) templateListpack(own bool) {
	var names [][]byte
	if own {
		names = d.ownTemplate()
	}
	d.collect(Hash, 1, func() {
		c, first := &cursor{rest: d.string()}, true
		listpack(c, func(element []byte) {
			switch {
			case first && !own:
				id, isNumber := resp.ParseInt(element)
				c.require(isNumber)
				names = d.template(uint64(id))
			case first:
			case len(names) == 0:
				c.require(false)
			default:
				d.add(names[0])
				d.add(element)
				names = names[1:]
			}
			first = false
		})
		if c.damaged || len(names) > 0 {
			d.fail("the packed value of the key %.100q is damaged", d.key)
		}
	})
}

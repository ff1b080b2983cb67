package engine

import (
	"bytes"
	"strings"
)

// A Lack is some commands of Redis 8 that neither Valkey nor slotkv has.
type Lack struct {
	What  string
	Names []string // one that ends in * stands for all that start so
}

// Lacks is for the error that these commands get, and for the reference.
var Lacks = []Lack{
	{"vector sets", strings.Fields("VADD VCARD VDIM VEMB VGETATTR VINFO VISMEMBER VLINKS VRANDMEMBER VRANGE VREM VSETATTR VSIM")},
	{"arrays", strings.Fields("ARCOUNT ARDEL ARDELRANGE ARGET ARGETRANGE ARGREP ARINFO ARINSERT ARLASTITEMS ARLEN ARMGET ARMSET " +
		"ARNEXT AROP ARRING ARSCAN ARSEEK ARSET")},
	{"JSON documents", []string{"JSON.*"}},
	{"search indexes", []string{"FT.*"}},
	{"time series", []string{"TS.*"}},
	{"sketches other than filters", []string{"CMS.*", "TDIGEST.*", "TOPK.*"}},
	{"tools for filters", []string{"BF.DEBUG", "CF.COMPACT", "CF.DEBUG"}},
	{"idempotent producers of streams", []string{"XCFGSET", "XIDMPRECORD"}},
	{"deadlines on members of sets", strings.Fields("SADDEX SEXPIRE SEXPIREAT SEXPIRETIME SPERSIST SPEXPIRE SPEXPIREAT SPEXPIRETIME SPTTL STTL")},
	{"compressed bitmaps", strings.Fields("BITCONVERT BITRANGEINTARRAY BITROAROP")},
	{"newest commands on data", strings.Fields("BLMOVEM BZMOVE GCRA HIMPORT INCREX LMOVEM SDIFFCARD SUNIONCARD ZMOVE ZMOVEMEMBER")},
	{"newest commands for operators", strings.Fields("BACKUP BLESS SFLUSH TRIMSLOTS")},
}

// explainLack returns what to add to the error for an unknown command, if it is one of Redis 8's.
func explainLack(command []byte) string {
	upper := string(bytes.ToUpper(command))
	for _, lack := range Lacks {
		for _, name := range lack.Names {
			if prefix, open := strings.CutSuffix(name, "*"); upper == name || open && strings.HasPrefix(upper, prefix) {
				return "(slotkv lacks Redis 8's " + lack.What + ")"
			}
		}
	}
	return ""
}

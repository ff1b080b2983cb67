package config

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

func saveRules(field *[]SaveRule) value {
	const invalid = refusal("Invalid save parameters")
	return value{
		accepts: "pairs of seconds and changes",
		list:    true,
		get: func() string {
			var words []string
			for _, rule := range *field {
				words = append(words, formatSeconds(rule.After), formatInt(rule.Changes))
			}
			return strings.Join(words, " ")
		},
		set: func(text string) error {
			words := strings.Fields(text)
			if len(words)%2 != 0 {
				return invalid
			}
			var rules []SaveRule
			for pair := range slices.Chunk(words, 2) {
				var rule SaveRule
				if seconds(&rule.After, 1).set(pair[0]) != nil || integer(&rule.Changes, 0, math.MaxInt64).set(pair[1]) != nil {
					return invalid
				}
				rules = append(rules, rule)
			}
			*field = rules
			return nil
		},
	}
}

func outputLimits(field *OutputLimits) value {
	return value{
		accepts: "normal or pubsub, a hard size, a soft size and seconds; repeated at will",
		list:    true,
		get: func() string {
			return fmt.Sprintf("normal %s slave 0 0 0 pubsub %s", field.Normal.format(), field.PubSub.format())
		},
		set: func(text string) error {
			words := strings.Fields(text)
			if len(words)%4 != 0 {
				return refusal("Wrong number of arguments in buffer limit configuration.")
			}
			var replica OutputLimit
			classes := map[string]*OutputLimit{"normal": &field.Normal, "pubsub": &field.PubSub, "replica": &replica, "slave": &replica}
			for group := range slices.Chunk(words, 4) {
				limit := classes[strings.ToLower(group[0])]
				if limit == nil {
					return refusal("Invalid client class specified in buffer limit configuration.")
				}
				if !limit.parse(group[1:]) {
					return refusal("Error in hard, soft or soft_seconds setting in buffer limit configuration.")
				}
			}
			if replica != (OutputLimit{}) {
				return noEffect("a replica's output waits on disk, up to repl-spool-limit")
			}
			return nil
		},
	}
}

func (l *OutputLimit) format() string {
	return fmt.Sprintf("%d %d %s", l.Hard, l.Soft, formatSeconds(l.SoftFor))
}

func (l *OutputLimit) parse(words []string) bool {
	return memory(&l.Hard, 0, math.MaxInt64).set(words[0]) == nil &&
		memory(&l.Soft, 0, math.MaxInt64).set(words[1]) == nil &&
		seconds(&l.SoftFor, 0).set(words[2]) == nil
}

// eventClasses keeps each letter once, in Valkey's order, with A for the classes that A stands for.
func eventClasses(field *string) value {
	const all, others = "g$lshzxetd", "nKEm"
	v := text(field, "letters of A"+all+others, nil)
	v.set = func(text string) error {
		if strings.Trim(text, "A"+all+others) != "" {
			return refusal("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.")
		}
		text = strings.Replace(text, "A", all, 1)
		letters := slices.DeleteFunc([]rune(all+others), func(r rune) bool { return !strings.ContainsRune(text, r) })
		*field = strings.Replace(string(letters), all, "A", 1)
		return nil
	}
	return v
}

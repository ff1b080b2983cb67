package commands

import (
	"reflect"
	"strings"
)

// A docArgument is part of a command's syntax, in the terms of COMMAND DOCS. Clients make their hints of it.
type docArgument struct {
	name, kind, token  string
	optional, multiple bool
	parts              []docArgument // of a "block" or a "oneof"
}

// syntaxWords is what is left to read of a Doc.Syntax, in which:
//
//	WORD  stands for itself    [a]  is optional    a b | c  is a choice      [a b ...]  repeats
//	word  is a value           <a>  is a group     A|B      binds tighter
type syntaxWords []string

var spaceBrackets = strings.NewReplacer("[", " [ ", "]", " ] ", "<", " < ", ">", " > ")

func parseSyntax(syntax string) []docArgument {
	words := syntaxWords(strings.Fields(spaceBrackets.Replace(syntax)))
	arguments, _ := words.group()
	return arguments
}

// group reads up to and including a closing bracket.
func (s *syntaxWords) group() (sequence []docArgument, repeats bool) {
	var choices []docArgument
	for len(*s) > 0 {
		word := (*s)[0]
		*s = (*s)[1:]
		if word == "]" || word == ">" {
			break
		}
		switch word {
		case "...":
			repeats = true
		case "|":
			choices, sequence = append(choices, joinArguments("block", sequence)), nil
		case "[", "<":
			inner, again := s.group()
			sequence = appendGroup(sequence, inner, word == "[", again)
		default:
			sequence = append(sequence, wordArgument(word))
		}
	}
	if choices != nil {
		sequence = []docArgument{joinArguments("oneof", append(choices, joinArguments("block", sequence)))}
	}
	return sequence, repeats
}

// appendGroup adds what stood in brackets. It makes one repeated argument of "a b [a b ...]".
func appendGroup(sequence, inner []docArgument, optional, repeats bool) []docArgument {
	if start := len(sequence) - len(inner); repeats && start >= 0 && reflect.DeepEqual(sequence[start:], inner) {
		sequence, optional = sequence[:start], false
	}
	group := joinArguments("block", inner)
	group.optional = group.optional || optional
	group.multiple = group.multiple || repeats
	return append(sequence, group)
}

func joinArguments(kind string, parts []docArgument) docArgument {
	if len(parts) == 1 {
		return parts[0]
	}
	names := make([]string, len(parts))
	for i, part := range parts {
		names[i] = part.name
	}
	return docArgument{name: strings.Join(names, "-"), kind: kind, parts: parts}
}

func wordArgument(word string) docArgument {
	var choices []docArgument
	for name := range strings.SplitSeq(word, "|") {
		if name == strings.ToUpper(name) {
			choices = append(choices, docArgument{name: name, kind: "pure-token", token: name})
		} else {
			choices = append(choices, docArgument{name: name, kind: "string"})
		}
	}
	return joinArguments("oneof", choices)
}

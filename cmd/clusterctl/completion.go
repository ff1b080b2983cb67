package main

import (
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Each shell runs clusterctl with the line so far in this variable, and offers the words that it prints.
const completionLine = "COMP_LINE"

var completionScripts = map[string]string{
	"bash": "complete -o default -C clusterctl clusterctl",
	"zsh":  "autoload -U +X compinit bashcompinit && compinit && bashcompinit\ncomplete -o default -C clusterctl clusterctl",
	"fish": "complete -c clusterctl -a '(" + completionLine + "=(commandline -cp) clusterctl)'",
}

// complete returns the commands and flags that the last word of a line may become.
func complete(model *kong.Application, line string) []string {
	words := strings.Split(line, " ")
	last, command := words[len(words)-1], model.Node
	for _, word := range words[:len(words)-1] {
		if i := slices.IndexFunc(command.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 {
			command = command.Children[i]
		}
	}
	var offers []string
	for _, child := range command.Children {
		offers = append(offers, child.Name)
	}
	if strings.HasPrefix(last, "-") {
		for _, flag := range slices.Concat(command.AllFlags(true)...) {
			offers = append(offers, "--"+flag.Name)
		}
	}
	return slices.DeleteFunc(offers, func(offer string) bool { return !strings.HasPrefix(offer, last) })
}

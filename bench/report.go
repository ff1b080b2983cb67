package main

import (
	"bytes"
	"errors"
	"fmt"
	"html"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// The part of the page between these lines is rewritten.
const (
	resultsBegin = "<!-- make bench writes from here -->\n"
	resultsEnd   = "<!-- to here -->\n"
	chartFile    = "performance.svg"
)

// A table prints each row as it comes, and adds it to the results.
type table struct {
	bench *bench
	head  string // until the first row
}

func (b *bench) table(title string, columns ...string) *table {
	return &table{b, fmt.Sprintf("\n### %s\n\n%s|---%s|\n", title, row(columns), strings.Repeat("|--:", len(columns)-1))}
}

func row(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func (t *table) add(cells ...string) {
	if t.bench.err == nil {
		fmt.Print(t.head + row(cells))
		t.bench.results.WriteString(t.head + row(cells))
		t.head = ""
	}
}

// A bar is how many times each rival's operations per CPU second slotkv reaches on one work.
type bar struct {
	name  string
	gains []float64
}

func chart(bars []bar, rivals []string) []byte {
	const left, unit, thick, gap, top, longest = 240, 160, 11, 6, 34, 3
	line := thick*len(rivals) + gap
	height := top + line*len(bars) + 10
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="white"/>
<text x="20" y="20" font-weight="bold">Operations per CPU second, against %s; the line is the rival</text>
`, left+longest*unit+60, height, html.EscapeString(strings.Join(rivals, " and, below it, ")))
	for i, b := range bars {
		y := top + i*line
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+line/2, html.EscapeString(b.name))
		for rival, gain := range b.gains {
			width, colour := min(gain, longest)*unit, []string{"#2b7bba", "#8fbbdc"}[rival%2]
			if math.IsNaN(gain) {
				width = 0
			} else if gain < 1 {
				colour = "#d9782d"
			}
			svg = fmt.Appendf(svg, `<rect x="%d" y="%d" width="%.0f" height="%d" fill="%s"/><text x="%.0f" y="%d" font-size="10">%s</text>`,
				left, y, width, thick-1, colour, left+max(width, unit)+5, y+thick-2, times(gain))
			y += thick
		}
		svg = append(svg, '\n')
	}
	return fmt.Appendf(svg, `<path d="M%d %dV%d" stroke="black"/>`+"\n</svg>\n", left+unit, top-4, height-8)
}

// verdict is what follows the tables.
func (b *bench) verdict() string {
	text := "\n### Where slotkv loses\n\n" + b.losses()
	if len(b.failures) > 0 {
		text += "\n### Not measured\n\n- " + strings.Join(b.failures, "\n- ") + "\n"
	}
	return text
}

func (b *bench) setting() string {
	defer b.strike()
	for _, program := range b.programs {
		b.versions = append(b.versions, version(b.node(program)))
	}
	processors, _ := os.ReadFile("/proc/cpuinfo")
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	model := bytes.TrimSpace(regexp.MustCompile(`model name\s*:(.*)|$`).FindSubmatch(processors)[1])
	return fmt.Sprintf("%s beside %s, on %d cores of %s (%s), Linux %s, built with %s.\n%d keys; the median of %d rounds of %v.\n",
		b.versions[0], strings.Join(b.versions[1:], " and "), runtime.NumCPU(), model, runtime.GOARCH,
		regexp.MustCompile(`^\d+\.\d+`).Find(kernel), runtime.Version(), b.keys, b.rounds, b.round)
}

// publish rewrites the results in a page, and the chart beside it.
func (b *bench) publish(page, setting string) error {
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(old), resultsBegin)
	_, after, marked := strings.Cut(rest, resultsEnd)
	if !marked {
		return fmt.Errorf("%s lacks the lines %q and %q", page, resultsBegin, resultsEnd)
	}
	text := fmt.Sprintf("%s%s\n%s\n![Operations per CPU second, against the rivals](%s)\n%s%s\n%s%s",
		before, resultsBegin, setting, chartFile, b.results.String(), b.verdict(), resultsEnd, after)
	return errors.Join(os.WriteFile(page, []byte(text), 0o644), os.WriteFile(filepath.Join(filepath.Dir(page), chartFile), chart(b.bars, b.versions[1:]), 0o644))
}

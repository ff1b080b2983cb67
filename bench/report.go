package main

import (
	"bytes"
	"errors"
	"fmt"
	"html"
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

// A bar is how many times the rival's figure slotkv reaches on one work.
type bar struct {
	name                     string
	perCPUSecond, throughput float64
}

func chart(bars []bar) []byte {
	const left, unit, line, top, longest = 240, 160, 20, 34, 3
	height := top + line*len(bars) + 10
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="white"/>
<text x="%d" y="20" font-weight="bold">Operations per CPU second; the line is the rival</text>
`, left+longest*unit+60, height, left)
	for i, b := range bars {
		y, width, colour := top+i*line, min(b.perCPUSecond, longest)*unit, "#2b7bba"
		if b.perCPUSecond < 1 {
			colour = "#d9782d"
		}
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="14" fill="%s"/><text x="%.0f" y="%d">%s</text>`+"\n",
			left-8, y+11, html.EscapeString(b.name), left, y, width, colour, left+max(width, unit)+5, y+11, times(b.perCPUSecond))
	}
	return fmt.Appendf(svg, `<path d="M%d %dV%d" stroke="black"/>`+"\n</svg>\n", left+unit, top-4, height-8)
}

func (b *bench) losses() string {
	var lost []string
	for _, bar := range b.bars {
		if min(bar.perCPUSecond, bar.throughput) < 1 {
			lost = append(lost, fmt.Sprintf("- %s: %s per CPU second, %s in throughput\n", bar.name, times(bar.perCPUSecond), times(bar.throughput)))
		}
	}
	if lost == nil {
		return "On no line of the table of speeds.\n"
	}
	return strings.Join(lost, "")
}

func (b *bench) setting() string {
	defer b.strike()
	processors, _ := os.ReadFile("/proc/cpuinfo")
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	model := bytes.TrimSpace(regexp.MustCompile(`model name\s*:(.*)|$`).FindSubmatch(processors)[1])
	return fmt.Sprintf("%s beside %s, on %d cores of %s (%s), Linux %s, built with %s.\n%d keys; the median of %d rounds of %v.\n",
		version(b.node(b.ours)), version(b.node(b.rival)), runtime.NumCPU(), model, runtime.GOARCH,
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
	text := fmt.Sprintf("%s%s\n%s\n![Operations per CPU second, against the rival](%s)\n%s\n### Where slotkv loses\n\n%s\n%s%s",
		before, resultsBegin, setting, chartFile, b.results.String(), b.losses(), resultsEnd, after)
	return errors.Join(os.WriteFile(page, []byte(text), 0o644), os.WriteFile(filepath.Join(filepath.Dir(page), chartFile), chart(b.bars), 0o644))
}

package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// missing is the figure of a rival that lacks a command. So is whatever is computed from it.
var missing = math.NaN()

// What a ratio measures.
const (
	perCPU       = "per CPU second"
	perByte      = "items per byte"
	inThroughput = "in throughput"
)

// A loss is a ratio below 1.
type loss struct {
	work, measure, rival string
	ratio                float64
}

func figure(format string, value float64) string {
	if math.IsNaN(value) {
		return "–"
	}
	return fmt.Sprintf(format, value)
}

func times(ratio float64) string { return figure("%.2fx", ratio) }

func together(cells []string) string { return strings.Join(cells, " / ") }

// figures puts a figure of each server in one cell.
func figures(format string, values []float64) string {
	var cells []string
	for _, value := range values {
		cells = append(cells, figure(format, value))
	}
	return together(cells)
}

// against returns the heads of a column for each rival.
func (b *bench) against(measure string) (heads []string) {
	for _, version := range b.versions[1:] {
		heads = append(heads, measure+", to "+version)
	}
	return heads
}

// ratios returns the cells for slotkv's ratio to each rival, and notes the losses.
func (b *bench) ratios(work, measure string, ratios []float64) (cells []string) {
	for i, ratio := range ratios {
		cells = append(cells, times(ratio))
		if math.Round(100*ratio) < 100 && b.err == nil {
			b.lost = append(b.lost, loss{work, measure, b.versions[1+i], ratio})
		}
	}
	return cells
}

// gains is ratios for the cost at each server.
func (b *bench) gains(work, measure string, costs []float64) []string {
	var ratios []float64
	for _, cost := range costs[1:] {
		ratios = append(ratios, cost/costs[0])
	}
	return b.ratios(work, measure, ratios)
}

// losses has a line for each work that loses, the worst first.
func (b *bench) losses() string {
	var works []string
	phrases := map[string][]string{}
	for _, l := range slices.SortedStableFunc(slices.Values(b.lost), func(a, b loss) int { return cmp.Compare(a.ratio, b.ratio) }) {
		if phrases[l.work] == nil {
			works = append(works, l.work)
		}
		phrases[l.work] = append(phrases[l.work], fmt.Sprintf("%s %s to %s", times(l.ratio), l.measure, l.rival))
	}
	var text strings.Builder
	for _, work := range works {
		fmt.Fprintf(&text, "- %s: %s\n", work, strings.Join(phrases[work], "; "))
	}
	return cmp.Or(text.String(), "On no ratio of these tables.\n")
}

//go:build unix

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// line is a row with its figures. What does not apply, or was not measured, is null.
type line struct {
	Row  string   `json:"row"`
	Ours *float64 `json:"ours"`
	// Stock is the figure of the baseline, which Against names.
	Stock *float64 `json:"stock"`
	// Ratio is above 1 if ours is better: than Limit if there is one, or else than Stock.
	Ratio *float64 `json:"ratio"`
	// Target is the least Ratio that counts as Met.
	Target *float64 `json:"target"`
	Met    *bool    `json:"met"`

	Unit    unit     `json:"unit"`
	Against side     `json:"against,omitempty"`
	Limit   *float64 `json:"limit,omitempty"`
	// A spread is the samples' interquartile range over their median.
	OursSpread  *float64 `json:"oursSpread,omitempty"`
	StockSpread *float64 `json:"stockSpread,omitempty"`
	Samples     int      `json:"samples"`
	Error       string   `json:"error,omitempty"`

	// broken says that the row lacks a figure that it needs.
	broken bool
}

// quantile interpolates between the two nearest values.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	position := q * float64(len(sorted)-1)
	below, above := sorted[int(position)], sorted[int(math.Ceil(position))]
	return below + (above-below)*(position-math.Floor(position))
}

func (o *outcome) summary(r row) (figure, spread *float64) {
	values := o.samples[r.name]
	if o.err != nil || len(values) == 0 {
		return nil, nil
	}
	if median := quantile(values, 0.5); len(values) > 1 && median > 0 {
		spread = new((quantile(values, 0.75) - quantile(values, 0.25)) / median)
	}
	return new(quantile(values, cmp.Or(r.quantile, 0.5))), spread
}

// judgeAll returns the lines of a scenario, given the outcomes of measure.
func judgeAll(s scenario, outcomes []*outcome) (lines []line) {
	mine, baseline, rivals := outcomes[0], &outcome{}, outcomes[1:]
	if len(rivals) > 0 && rivals[0].side == s.baseline {
		baseline, rivals = rivals[0], rivals[1:]
	}
	for _, r := range s.rows {
		lines = append(lines, judge(r, mine, baseline))
		for _, rival := range rivals {
			if r.rivals {
				l := judge(row{name: r.name, unit: r.unit, target: 1}, mine, rival)
				l.Row += " vs " + string(rival.side)
				l.broken = mine.err != nil // Not every system can run a rival.
				lines = append(lines, l)
			}
		}
	}
	return lines
}

func judge(r row, mine, baseline *outcome) line {
	l := line{Row: r.name, Unit: r.unit, Against: baseline.side, Samples: len(mine.samples[r.name])}
	l.Ours, l.OursSpread = mine.summary(r)
	l.Stock, l.StockSpread = baseline.summary(r)
	var failures []string
	for _, o := range []*outcome{mine, baseline} {
		if o.err != nil {
			failures = append(failures, fmt.Sprintf("%s: %v", o.side, o.err))
		}
	}
	l.Error = strings.Join(failures, "; ")
	l.broken = l.Ours == nil || baseline.err != nil && r.target+r.allowance > 0

	if r.limit > 0 {
		l.Limit = &r.limit
	} else if r.allowance > 0 && l.Stock != nil {
		l.Limit = new(*l.Stock + r.allowance)
	}
	if r.limit+r.allowance > 0 {
		l.Target = new(1.0)
	} else if r.target > 0 {
		l.Target = &r.target
	}
	bar := cmp.Or(l.Limit, l.Stock)
	if l.Ours == nil || bar == nil {
		if l.Ours == nil && l.Target != nil {
			l.Met = new(false)
		}
		return l
	}
	ratio := *bar / *l.Ours
	if r.unit.moreIsBetter() {
		ratio = *l.Ours / *bar
	}
	if !math.IsInf(ratio, 0) && !math.IsNaN(ratio) { // JSON has neither.
		l.Ratio = &ratio
	}
	if l.Target != nil {
		l.Met = new(ratio >= *l.Target)
	}
	return l
}

// printer writes each line as soon as it is known, so the columns are fixed.
type printer struct {
	out    io.Writer
	json   bool
	headed bool
}

func (p *printer) print(l line) error {
	if p.json {
		return json.NewEncoder(p.out).Encode(l)
	}
	const columns = "%-62s %9s %6s %9s %6s  %-11s %7s %8s  %s"
	var text string
	if !p.headed {
		p.headed, text = true, fmt.Sprintf(columns+"\n", "row", "ours", "spread", "stock", "spread", "unit", "ratio", "target", "met")
	}
	target, notes := number(l.Target, "x"), []string{"-"}
	if l.Limit != nil {
		target = "≤" + number(l.Limit, "")
	}
	if l.Met != nil {
		notes[0] = map[bool]string{true: "yes", false: "NO"}[*l.Met]
	}
	if l.Against != "" && l.Against != stock && !strings.HasSuffix(l.Row, string(l.Against)) {
		notes = append(notes, "against "+string(l.Against))
	}
	if l.Error != "" {
		notes = append(notes, l.Error)
	}
	text += fmt.Sprintf(columns, l.Row, number(l.Ours, ""), percent(l.OursSpread), number(l.Stock, ""), percent(l.StockSpread),
		l.Unit, number(l.Ratio, "x"), target, strings.Join(notes, "  "))
	_, err := fmt.Fprintln(p.out, text)
	return err
}

// number keeps three significant digits, and every digit before the point.
func number(value *float64, suffix string) string {
	if value == nil {
		return "-"
	}
	if math.Abs(*value) >= 100 {
		return strconv.FormatFloat(*value, 'f', 0, 64) + suffix
	}
	return strconv.FormatFloat(*value, 'g', 3, 64) + suffix
}

func percent(fraction *float64) string {
	if fraction == nil {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100**fraction)
}

//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	serveJob()
	goleak.VerifyTestMain(m)
}

func bench(t *testing.T, wantStatus int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, complaints bytes.Buffer
	if status := run(t.Context(), args, &out, &complaints); status != wantStatus {
		t.Fatalf("%q: status %d, want %d\n%s%s", args, status, wantStatus, &out, &complaints)
	}
	return out.String(), complaints.String()
}

// smoke runs rows at tiny sizes, and checks each line's fields and arithmetic.
func smoke(t *testing.T, args ...string) (lines []line) {
	t.Helper()
	output, _ := bench(t, 0, append(args, "--json", "-smoke")...)
	for text := range strings.Lines(output) {
		var l line
		var fields map[string]json.RawMessage
		if err := errors.Join(json.Unmarshal([]byte(text), &l), json.Unmarshal([]byte(text), &fields)); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if slices.ContainsFunc([]string{"row", "ours", "stock", "ratio", "target", "met"}, func(name string) bool { return fields[name] == nil }) {
			t.Errorf("a field is missing: %s", text)
		}
		if l.Error != "" || l.Ours == nil || (l.Against == "") != (l.Stock == nil) {
			t.Fatalf("a figure is missing: %s", text)
		}
		if l.Ratio != nil && l.Limit == nil {
			want := *l.Stock / *l.Ours
			if l.Unit.moreIsBetter() {
				want = 1 / want
			}
			if math.Abs(*l.Ratio-want) > 1e-9*math.Abs(want) || l.Target != nil && *l.Met != (*l.Ratio >= *l.Target) {
				t.Errorf("wrong arithmetic: %s", text)
			}
		}
		lines = append(lines, l)
	}
	return lines
}

func TestEachGroupRuns(t *testing.T) {
	for group, filter := range map[string]string{
		"join": "/5 ms RTT, direct", "mesh": "32", "throughput": "lone", "memory": "rooms of two",
		"server": "relayed", "game": "2% loss, transfer", "features": "room of 2,",
	} {
		t.Run(group, func(t *testing.T) {
			t.Parallel()
			names, _ := bench(t, 0, "-list", group, "-row", filter)
			var printed string
			for _, l := range smoke(t, group, "-row", filter) {
				printed += l.Row + "\n"
			}
			if printed != names || !strings.HasPrefix(printed, group+"/") {
				t.Errorf("got rows\n%swant\n%s", printed, names)
			}
		})
	}
}

func TestRepetitionsAndProfiles(t *testing.T) {
	cpu, heap := filepath.Join(t.TempDir(), "cpu"), filepath.Join(t.TempDir(), "heap")
	lines := smoke(t, "-row", "LONE message", "-reps", "2", "-ours", "-cpuprofile", cpu, "-memprofile", heap)
	if l := lines[0]; len(lines) != 1 || l.Samples != 2 || l.OursSpread == nil || l.Stock != nil {
		t.Errorf("got %+v", lines)
	}
	for _, name := range []string{cpu, heap} {
		if info, err := os.Stat(name); err != nil || info.Size() == 0 {
			t.Errorf("no profile in %s: %v", name, err)
		}
	}
}

func TestFailedChildIsReported(t *testing.T) {
	output, _ := bench(t, 1, "-smoke", "-ours", "-row", "lone message", "-cpuprofile", filepath.Join(t.TempDir(), "missing", "cpu"))
	if !strings.Contains(output, "NO  roomlink: open ") {
		t.Errorf("got %s", output)
	}
}

func TestWrongUsage(t *testing.T) {
	for says, args := range map[string][]string{
		`no group "jion"`: {"jion"},
		"no row matches":  {"mesh", "-row", "lone"},
		"missing closing": {"-row", "("},
		"negative":        {"-reps", "-1"},
		"narrow them":     {"mesh", "-cpuprofile", "cpu.pprof"},
	} {
		if _, complaint := bench(t, 2, args...); !strings.Contains(complaint, says) {
			t.Errorf("%q: got %q, want %q", args, complaint, says)
		}
	}
}

func TestRowNamesAreDistinct(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range catalogue() {
		for _, r := range s.rows {
			if seen[r.name] || !slices.Contains(groups, s.group()) {
				t.Errorf("%q is repeated, or in no group", r.name)
			}
			seen[r.name] = true
		}
	}
}

func TestJudgement(t *testing.T) {
	for _, c := range []struct {
		row        row
		mine, base []float64 // no samples stand for a failure
		want       string
		broken     bool
	}{
		{row{unit: milliseconds, target: 2}, []float64{400, 200, 300}, []float64{600}, "300 33% 600 - ms 2x 2x yes", false},
		{row{unit: perSecond, target: 5}, []float64{4000}, []float64{900, 1100}, "4000 - 1000 10% /s 4x 5x NO", false},
		{row{unit: milliseconds, quantile: 0.95}, []float64{0, 100}, []float64{190}, "95 100% 190 - ms 2x - -", false},
		{row{unit: milliseconds, allowance: 100}, []float64{500}, []float64{300}, "500 - 300 - ms 0.8x ≤400 NO", false},
		{row{unit: allocations, limit: 0.01}, []float64{0}, []float64{3}, "0 - 3 - allocs - ≤0.01 yes", false},
		{row{unit: mebibytes, limit: 700}, []float64{350}, nil, "350 - - - MiB 2x ≤700 yes stock pion: failed", false},
		{row{unit: milliseconds, target: 2}, []float64{1}, nil, "1 - - - ms - 2x - stock pion: failed", true},
		{row{unit: milliseconds, target: 2}, nil, []float64{1}, "- - 1 - ms - 2x NO roomlink: failed", true},
	} {
		outcomeOf := func(side side, values []float64) *outcome {
			if values == nil {
				return &outcome{side: side, err: errors.New("failed")}
			}
			return &outcome{side: side, samples: samples{"": values}}
		}
		l := judge(c.row, outcomeOf(ours, c.mine), outcomeOf(stock, c.base))
		var table bytes.Buffer
		_, jsonErr := json.Marshal(l)
		err := errors.Join(jsonErr, (&printer{out: &table, headed: true}).print(l))
		if got := strings.Join(strings.Fields(table.String()), " "); got != c.want || l.broken != c.broken || err != nil {
			t.Errorf("got %q, broken %t, error %v; want %q, broken %t", got, l.broken, err, c.want, c.broken)
		}
	}
}

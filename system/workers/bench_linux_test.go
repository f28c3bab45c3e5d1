//go:build system

package workers

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// stopwatch reports the median of each thing that it has timed.
type stopwatch map[string][]time.Duration

func (s stopwatch) time(name string, work func()) {
	began := time.Now()
	work()
	s[name] = append(s[name], time.Since(began))
}

func (s stopwatch) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for name, times := range s {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, name+"-ms")
	}
}

func BenchmarkColdStart(b *testing.B) {
	watch := stopwatch{}
	for b.Loop() {
		w := startWorkerd(b, options{Probe: true})
		w.kill()
		watch.time("start", func() {
			w.start()
			w.expectStatus(w.request("GET", "/", nil, ""), http.StatusNotFound)
		})
		watch.time("first-room", func() { w.newRoom().join() })
		watch.time("next-room", func() { w.newRoom().join() })
		r := w.newRoom()
		sender, target := r.pair()
		relay := func() {
			signal := sender.offer(target, strings.Repeat("s", 500))
			sender.send(signal)
			target.expect(signal)
		}
		for range 50 {
			watch.time("signal", relay)
		}
		w.hibernate(r)
		watch.time("waking-signal", relay)
		w.kill()
	}
	watch.report(b)

	var raw, packed bytes.Buffer
	for _, name := range must(filepath.Glob(bundle + "/*")) {
		raw.Write(must(os.ReadFile(name)))
	}
	packer := gzip.NewWriter(&packed)
	must(packer.Write(raw.Bytes()))
	check(b, packer.Close())
	b.ReportMetric(float64(raw.Len())/(1<<20), "raw-MiB")
	b.ReportMetric(float64(packed.Len())/(1<<20), "gzip-MiB")
}

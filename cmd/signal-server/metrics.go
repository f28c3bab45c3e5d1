package main

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics has a registry of its own, since libp2p fills the default one.
func (p *process) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), prometheus.CollectorFunc(p.collect))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (p *process) collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value int) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("roomlink_"+name, help, nil, nil), prometheus.GaugeValue, float64(value))
	}
	counter := func(name, help string, value uint64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("roomlink_"+name+"_total", help, nil, labels), prometheus.CounterValue, float64(value))
	}
	stats := p.handler.Stats()
	gauge("sockets", "Open WebSockets.", stats.Sockets)
	gauge("rooms", "Rooms, counting those emptied in the last minute.", stats.Rooms)
	counter("signals", "Signals verified and relayed.", stats.Signals, nil)
	counter("turnaways", "Connections over a cap, closed before any request.", stats.Turnaways, nil)
	for status, count := range stats.Responses {
		counter("responses", "HTTP responses. Status 101 is a new WebSocket.", count, prometheus.Labels{"status": strconv.Itoa(status)})
	}
	for reason, count := range stats.Closes {
		counter("closes", "WebSockets that the server closed.", count, prometheus.Labels{"reason": reason})
	}
	if p.relay != nil {
		relayed := p.relay.Stats()
		gauge("turn_allocations", "Relay ports in use.", relayed.Allocations)
		counter("turn_bytes", "Bytes through relay ports, both directions together.", relayed.Bytes, nil)
		counter("turn_throttled_packets", "Packets dropped by a bandwidth cap.", relayed.Throttled, nil)
	}
}

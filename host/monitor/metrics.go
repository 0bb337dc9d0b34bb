package monitor

import (
	"io"
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"github.com/holdfast/holdfast/actors/backup"
	"github.com/holdfast/holdfast/actors/job"
	"github.com/holdfast/holdfast/actors/prune"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/projections"
)

// MetricsType is the media type of what Metrics writes.
const MetricsType = "text/plain; version=0.0.4; charset=utf-8"

// Metrics count what a daemon has done since it started.
type Metrics struct {
	registry  *prometheus.Registry
	ended     *prometheus.CounterVec
	durations *prometheus.HistogramVec
	stored    *prometheus.CounterVec
	freed     prometheus.Counter
}

// NewMetrics returns metrics at zero.
func NewMetrics() *Metrics {
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		ended: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "holdfast_jobs_ended_total", Help: "Jobs that have ended."},
			[]string{"kind", "status"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "holdfast_job_duration_seconds", Help: "Time from a job's first step to its end.", Buckets: prometheus.ExponentialBuckets(0.05, 4, 11),
		}, []string{"kind"}),
		stored: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "holdfast_stored_bytes_total", Help: "Bytes that backups have added to the store."},
			[]string{"dataset"}),
		freed: prometheus.NewCounter(prometheus.CounterOpts{Name: "holdfast_freed_bytes_total", Help: "Bytes that pruning has given back."}),
	}
	m.registry.MustRegister(m.ended, m.durations, m.stored, m.freed,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *Metrics) observe(j projections.Job, status projections.Status) {
	m.ended.WithLabelValues(j.Kind, string(status)).Inc()
	m.durations.WithLabelValues(j.Kind).Observe(max(j.Took(), 0).Seconds())
	switch j.Kind {
	case backup.Kind:
		if data, err := job.Decode[backup.Job](j); err == nil {
			m.stored.WithLabelValues(j.Dataset).Add(float64(data.Result.StoredBytes))
		}
	case prune.Kind:
		if data, err := job.Decode[prune.Job](j); err == nil {
			m.freed.Add(float64(data.Result.Space.FreedBytes()))
		}
	}
}

// Write writes the counts, and the gauges that a status holds, in Prometheus's text format.
func (m *Metrics) Write(out io.Writer, status api.Status, now time.Time) error {
	gauges := prometheus.NewRegistry()
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		vector := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "holdfast_" + name, Help: help}, labels)
		gauges.MustRegister(vector)
		return vector
	}
	gauge("attention", "Things that need a person.").WithLabelValues().Set(float64(len(status.Attention)))
	if status.StoreFreeBytes != nil {
		gauge("store_free_bytes", "Room on the store's disk.").WithLabelValues().Set(float64(*status.StoreFreeBytes))
	}
	if status.EventStore != nil {
		gauge("eventstore_lag_events", "Events that EventStoreDB does not have yet.").WithLabelValues().Set(float64(status.EventStore.Lag))
	}
	depth := gauge("queue_depth", "Jobs that have not ended.", "status")
	queue := status.Queue
	for name, count := range map[string]int{"queued": queue.Queued, "running": queue.Running, "waiting": queue.Waiting, "paused": queue.Paused} {
		depth.WithLabelValues(name).Set(float64(count))
	}
	var (
		age   = gauge("last_success_age_seconds", "Age of the newest snapshot; infinite if there is none.", "dataset")
		next  = gauge("next_run_timestamp_seconds", "When the next backup is due.", "dataset")
		count = gauge("snapshots", "Snapshots in the store.", "dataset")
		size  = gauge("dataset_bytes", "Size of the files in the newest snapshot.", "dataset")
	)
	for _, d := range status.Datasets {
		if age.WithLabelValues(d.Dataset).Set(min(now.Sub(d.LastSuccess), now.Sub(d.CurrentAsOf)).Seconds()); d.LastSuccess.IsZero() {
			age.WithLabelValues(d.Dataset).Set(math.Inf(1))
		}
		if !d.NextRun.IsZero() {
			next.WithLabelValues(d.Dataset).Set(float64(d.NextRun.Unix()))
		}
		count.WithLabelValues(d.Dataset).Set(float64(d.Snapshots))
		size.WithLabelValues(d.Dataset).Set(float64(d.Bytes))
	}
	lag := gauge("index_lag_seconds", "How long the index has been owed a snapshot.", "dataset")
	rejected := gauge("index_rejected_documents", "Documents that the index has refused.", "dataset")
	for _, index := range status.Indexes {
		lag.WithLabelValues(index.Dataset).Set(index.LagSeconds)
		rejected.WithLabelValues(index.Dataset).Set(float64(index.Rejected))
	}
	measureReplicas(status.Replicas, gauges, gauge)
	gaugeVaults(gauge, status.Vaults)
	families, err := prometheus.Gatherers{gauges, m.registry}.Gather()
	for _, family := range families {
		if err == nil {
			_, err = expfmt.MetricFamilyToText(out, family)
		}
	}
	return err
}

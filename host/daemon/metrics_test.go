package daemon_test

import (
	"math"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/holdfast/holdfast/host/api"
)

// metrics returns the value of each series, by its name and labels.
func (s *site) metrics() map[string]float64 {
	s.t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(s.Get("/metrics")))
	must(s.t, err)
	values := map[string]float64{}
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		must(s.t, err)
		for _, sample := range samples {
			values[strings.TrimPrefix(sample.Metric.String(), "holdfast_")] = float64(sample.Value)
		}
	}
	return values
}

func TestHealthAndMetrics(t *testing.T) {
	s := newSite(t)
	s.configure("0 0 29 2 *", "")
	if health := s.serve().Get("/health"); !strings.Contains(health, `"ok":true`) {
		t.Error(health)
	}
	const age = `last_success_age_seconds{dataset="data"}`
	if got := s.metrics()[age]; !math.IsInf(got, 1) {
		t.Errorf("with no snapshot the age is %v", got)
	}
	type result struct {
		StoredBytes float64 `json:"stored_bytes"`
	}
	backup := list[result](s, "backup data")[0]
	s.failBackup()
	s.AwaitLog("job failed", 1)
	s.startSlowBackup()
	got := s.metrics()
	for series, want := range map[string]float64{
		`jobs_ended_total{kind="backup", status="done"}`:   1,
		`jobs_ended_total{kind="backup", status="failed"}`: 1,
		`job_duration_seconds_count{kind="backup"}`:        2,
		`stored_bytes_total{dataset="data"}`:               backup.StoredBytes,
		`dataset_bytes{dataset="data"}`:                    float64(len("contents")),
		`snapshots{dataset="data"}`:                        1,
		`next_run_timestamp_seconds{dataset="data"}`:       float64(list[api.Schedule](s, "schedules")[0].NextRun.Unix()),
		`queue_depth{status="running"}`:                    1,
		`attention`:                                        1,
	} {
		if got[series] != want || want == 0 {
			t.Errorf("%s is %v, want %v", series, got[series], want)
		}
	}
	if got[age] <= 0 || got[age] > 3600 {
		t.Errorf("the age is %v", got[age])
	}
}

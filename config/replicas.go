package config

import (
	"errors"
	"fmt"
	"strings"
)

// Replication says how a dataset with "replicate" reaches its standby.
type Replication struct {
	ScanEvery Duration `json:"scan_every,omitempty" unset:"by how long a scan takes" doc:"The pause between scans for what the watcher misses; at least 1s."`
	Compress  *bool    `json:"compress,omitempty" unset:"while the link is slow, or has a limit" doc:"Compress on the wire always, or never."`
	// Limit is for the bytes on the wire. It is zero where there is none.
	Limit Rate `json:"limit,omitempty" unset:"no limit" doc:"Bytes a second on the wire; at least 16KiB/s."`
}

// Compressed says whether data may be compressed on the wire.
func (r Replication) Compressed() bool { return r.Compress == nil || *r.Compress }

// A Replica is a dataset that a standby host accepts, and where it keeps the copy.
type Replica struct {
	Dataset   string   `json:"dataset" required:"true" check:"name" doc:"The primary's name for it."`
	Path      string   `json:"path" required:"true" check:"path" doc:"Where the copy is kept; no two overlap."`
	ScanEvery Duration `json:"scan_every,omitempty" unset:"by how long a scan takes" doc:"The pause between scans of the copy, which undo changes made there."`
}

// Replica returns the replica of that dataset, if there is one.
func (c *Config) Replica(dataset string) (Replica, bool) {
	return find(c.Replicas, func(r Replica) bool { return r.Dataset == dataset })
}

// replicationLimitMin lets a connection carry its signs of life in time.
const replicationLimitMin = 16 << 10

func checkScanEvery(interval Duration, key string, r *report) {
	if r.lines[key] != 0 && interval < Duration(intervalMin) {
		r.at(key, fmt.Errorf("is too often; the shortest interval is %v", intervalMin))
	}
}

func checkReplication(catalog *Catalog, r *report) {
	catalog.EachSettings(func(section string, settings Settings) {
		if settings.Replication == nil {
			return
		}
		checkScanEvery(settings.Replication.ScanEvery, section+".replication.scan_every", r)
		if key, limit := section+".replication.limit", settings.Replication.Limit; limit > 0 && limit < replicationLimitMin {
			r.at(key, errors.New("is too low; the lowest is 16KiB/s, and 0 means no limit"))
		}
	})
}

// checkReplicas refuses replicas that would overwrite each other, or lie among the host's own files.
func checkReplicas(config *Config, r *report) {
	for i, replica := range config.Replicas {
		fail := func(field string, format string, arguments ...any) {
			key := fmt.Sprintf("replicas[%d].%s", i, field)
			r.at(key, fmt.Errorf(format, arguments...))
		}
		checkScanEvery(replica.ScanEvery, fmt.Sprintf("replicas[%d].scan_every", i), r)
		for _, earlier := range config.Replicas[:i] {
			if earlier.Dataset == replica.Dataset && replica.Dataset != "" {
				fail("dataset", "%q has a replica on this host already; remove one", replica.Dataset)
			} else if overlap(earlier.Path, replica.Path) {
				fail("path", "overlaps %q, the replica of %q; give each a directory of its own", earlier.Path, earlier.Dataset)
			}
		}
		if replica.Path == "/" {
			fail("path", "cannot be the root directory: all that is not in the dataset would be deleted")
			continue
		}
		for _, own := range []string{config.State, config.Store} {
			if overlap(own, replica.Path) {
				fail("path", "overlaps %q, where Holdfast keeps its own files; choose a directory apart from it", own)
				break
			}
		}
	}
}

// overlap says that one directory is the other, or lies inside it. An empty path has been reported already.
func overlap(a, b string) bool {
	return a != "" && b != "" && (strings.HasPrefix(a+"/", b+"/") || strings.HasPrefix(b+"/", a+"/"))
}

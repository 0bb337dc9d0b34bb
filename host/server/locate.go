package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/actors/topology"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/peer"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/snapshot"
)

// locateTimeout is how long satellites have to say whether a job is theirs.
const locateTimeout = 5 * time.Second

// destination returns the satellite that a request names, or that has the dataset or job which it is about. What this
// host has itself is never looked for elsewhere. No key means this host.
func (s *Server) destination(request *http.Request, caller access.Principal, named string) (peer.Peer, error) {
	switch {
	case named == s.Repository.Current().Config.Host.Name:
		return peer.Peer{}, nil
	case s.Topology == nil && named != "":
		return peer.Peer{}, fmt.Errorf("%q %w", named, topology.ErrNoHost)
	case s.Topology == nil:
		return peer.Peer{}, nil
	case named != "":
		return s.Topology.View().Find(named, topology.Satellite)
	}
	satellites := s.Topology.View().Peers(topology.Satellite)
	// A list of jobs is that of one host, whatever its filter, and an agent's session names a dataset of its caller's.
	if len(satellites) == 0 || request.URL.Path == "/v1/jobs" || request.URL.Path == "/v1/board" || request.PathValue("session") != "" {
		return peer.Peer{}, nil
	}
	dataset, job := subjectOfRequest(request)
	if job != "" {
		return s.hostOfJob(request.Context(), caller, satellites, job)
	}
	return s.hostOfDataset(caller, satellites, dataset)
}

// subjectOfRequest leaves the body, which the gate has read into memory, for the route to read again.
func subjectOfRequest(request *http.Request) (dataset, job string) {
	var named struct {
		Dataset, Snapshot string
		Directory         json.RawMessage
		Jobs              []string
	}
	if request.ContentLength != 0 {
		text, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(text))
		_ = json.Unmarshal(text, &named) // the route says what is wrong with it
	}
	if len(named.Jobs) > 0 {
		return "", named.Jobs[0]
	}
	if named.Directory != nil {
		return "", "" // which is one of this host's
	}
	reference, _ := snapshot.ParseReference(cmp.Or(request.PathValue("snapshot"), named.Snapshot))
	return cmp.Or(request.PathValue("dataset"), reference.Dataset, request.URL.Query().Get("dataset"), named.Dataset), request.PathValue("job")
}

func hasDataset(view *topology.View, key, dataset string) bool {
	_, replicated := view.ReplicaOn(key, dataset)
	return replicated || slices.Contains(view.Report(key).Datasets, dataset)
}

// isOnSatellite says that a dataset of this name here would get the requests that now go to a satellite.
func (s *Server) isOnSatellite(dataset string) bool {
	if s.Topology == nil {
		return false
	}
	view := s.Topology.View()
	return slices.ContainsFunc(view.Peers(topology.Satellite), func(p peer.Peer) bool { return hasDataset(view, p.Key, dataset) })
}

func (s *Server) hostOfDataset(caller access.Principal, satellites []peer.Peer, dataset string) (peer.Peer, error) {
	view := s.Topology.View()
	satellites = slices.DeleteFunc(satellites, func(p peer.Peer) bool { return !hasDataset(view, p.Key, dataset) })
	if _, configured := s.Repository.Current().Datasets[dataset]; len(satellites) == 0 || configured || hasDataset(view, view.Key(), dataset) {
		return peer.Peer{}, nil
	}
	if _, stored, _ := s.storedDatasets(dataset); len(stored) > 0 && len(stored[0].Numbers) > 0 {
		return peer.Peer{}, nil
	}
	switch failure := s.Topology.ReachOf(satellites[0].Key).Err; {
	case len(satellites) == 1 && failure == nil:
		return satellites[0], nil
	case !caller.Can(access.View, access.Everywhere):
		return peer.Peer{}, nil // the errors below would tell that the dataset exists
	case len(satellites) == 1:
		return peer.Peer{}, badGateway(fmt.Errorf("dataset %q is on a satellite: %w", dataset, failure))
	default:
		var names []string
		for _, satellite := range satellites {
			names = append(names, satellite.Name)
		}
		return peer.Peer{}, invalid(fmt.Errorf("dataset %q is on %s; name one with --on", dataset, strings.Join(names, " and ")))
	}
}

// hostOfJob asks all the satellites at once, and takes the first that has the job.
func (s *Server) hostOfJob(ctx context.Context, caller access.Principal, satellites []peer.Peer, id string) (peer.Peer, error) {
	if _, err := s.Jobs.Get(id); !errors.Is(err, projections.ErrNoJob) {
		return peer.Peer{}, nil // the route reports any other error
	}
	ctx, cancel := context.WithTimeout(ctx, locateTimeout)
	defer cancel()
	type finding struct {
		holder peer.Peer
		err    error
	}
	findings := make(chan finding, len(satellites))
	for _, satellite := range satellites {
		go func() {
			has, err := s.hasJob(ctx, caller, satellite, id)
			if !has {
				satellite = peer.Peer{}
			}
			findings <- finding{satellite, err}
		}()
	}
	var failures error
	for range satellites {
		found := <-findings
		if found.holder.Key != "" {
			return found.holder, nil
		}
		failures = errors.Join(failures, found.err)
	}
	if failures != nil && caller.Can(access.View, access.Everywhere) {
		return peer.Peer{}, badGateway(fmt.Errorf("job %q is on no host that answers: %w", id, failures))
	}
	return peer.Peer{}, nil
}

func (s *Server) hasJob(ctx context.Context, caller access.Principal, satellite peer.Peer, id string) (bool, error) {
	if err := s.Topology.ReachOf(satellite.Key).Err; err != nil {
		return false, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, peer.URL+"/v1/jobs/"+url.PathEscape(id), nil)
	if err != nil {
		return false, err
	}
	answer, err := s.Peers.Client(satellite.ID, topology.Satellite).Transport.RoundTrip(ask(request, caller))
	if err != nil {
		return false, err
	}
	return answer.StatusCode == http.StatusOK, answer.Body.Close()
}

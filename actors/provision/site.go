package provision

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"
	"time"

	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/projections"
	"github.com/holdfast/holdfast/storage/home"
	"github.com/holdfast/holdfast/storage/store"
)

// A Site is the homes of one host. It keeps no record of them.
type Site interface {
	// Do fails with a *home.Obstacle where there is one, and with ErrUnreachable if the host has not answered.
	Do(ctx context.Context, request Request) (Reply, error)
	// Pack and Unpack are those of home.Homes.
	Pack(ctx context.Context, request Request) (io.ReadCloser, error)
	Unpack(ctx context.Context, request Request, parcel io.Reader) error
}

// ErrUnreachable means that it is not known how much of a request has been carried out.
var ErrUnreachable = errors.New("cannot be reached")

// An Operation is named after the method of home.Homes that does it, where there is one.
type Operation string

// The operations.
const (
	OpPing           Operation = "ping"
	OpFindAccounts   Operation = "find accounts"
	OpSurvey         Operation = "survey"
	OpInspect        Operation = "inspect"
	OpLocate         Operation = "locate"
	OpApply          Operation = "apply"
	OpSettle         Operation = "settle"
	OpSetAside       Operation = "set aside"
	OpPutBack        Operation = "put back"
	OpStamp          Operation = "stamp"
	OpPlace          Operation = "place"
	OpRemoveOriginal Operation = "remove original"
	OpLock           Operation = "lock"
	OpArchive        Operation = "archive"
	OpRemove         Operation = "remove"
)

// A Request is safe to repeat.
type Request struct {
	Operation Operation
	Order     home.Order
	// Archives says that OpRemove first makes sure of a sound archive.
	Archives bool
	Accounts []home.Who
	// Position, in the sender's Journal, keeps a request that was given up on from overtaking a later one.
	Journal  string
	Position uint64
}

// A Reply is what a site has found.
type Reply struct {
	Report  home.Report
	Archive string
	Known   []home.Who
}

// answerPatience is how long a host has to answer a ping.
const answerPatience = 10 * time.Second

// links keep a host that does not answer from holding the workers. Its calls may rightly take hours, so they have no
// deadline: the lookout pings a host that has calls under way, and cuts them off if that fails.
type links struct {
	mu     sync.Mutex
	byHost map[string]*link
}

type link struct {
	calls    list.List // of context.CancelFunc
	answered bool      // since the lookout last looked
	// down is why nothing is sent, until a ping is answered.
	down error
}

// over runs a call to a host.
func (s *Service) over(ctx context.Context, host string, call func(context.Context, Site) error) error {
	if host == "" {
		return call(ctx, s.Site(host))
	}
	s.links.mu.Lock()
	l := s.links.byHost[host]
	if l == nil {
		l = &link{}
		s.links.byHost[host] = l
	}
	during, cancel := context.WithCancel(ctx)
	defer cancel()
	place := l.calls.PushBack(cancel)
	err := l.down
	s.links.mu.Unlock()
	if err == nil {
		err = call(during, s.Site(host))
	}
	s.links.mu.Lock()
	defer s.links.mu.Unlock()
	l.calls.Remove(place)
	switch {
	case err != nil && l.down != nil:
		return l.down
	case errors.Is(err, ErrUnreachable) && ctx.Err() == nil:
		l.down = &hostError{host, err}
		return l.down
	}
	l.answered = true
	return err
}

// A hostError says which host an error is from.
type hostError struct {
	host string
	error
}

func (e *hostError) Error() string {
	if e.host == "" {
		return e.error.Error()
	}
	return fmt.Sprintf("host %s: %v", e.host, e.error)
}

func (e *hostError) Unwrap() error { return e.error }

// ping finds out whether a host answers, and tells its link.
func (s *Service) ping(ctx context.Context, host string) (answers bool) {
	patience, cancel := s.Runtime.WithTimeout(ctx, answerPatience, nil)
	defer cancel()
	_, err := s.Site(host).Do(patience, Request{Operation: OpPing})
	s.links.mu.Lock()
	defer s.links.mu.Unlock()
	l := s.links.byHost[host]
	switch {
	case l == nil || ctx.Err() != nil:
	case err == nil && l.down != nil:
		delete(s.links.byHost, host)
	case err != nil:
		if patience.Err() != nil {
			err = fmt.Errorf("%w: no answer within %v", ErrUnreachable, answerPatience)
		}
		l.down = &hostError{host, err}
		for call := l.calls.Front(); call != nil; call = call.Next() {
			call.Value.(context.CancelFunc)()
		}
	}
	return err == nil
}

// doubtfulHosts returns those that are down, and those that have calls under way and have answered none lately.
func (s *Service) doubtfulHosts() (hosts []string) {
	s.links.mu.Lock()
	defer s.links.mu.Unlock()
	for host, l := range s.links.byHost {
		if l.down != nil || l.calls.Len() > 0 && !l.answered {
			hosts = append(hosts, host)
		}
		l.answered = false
	}
	return hosts
}

// A callError keeps the request that met an error, which the lookout can then try in place of the job.
type callError struct {
	hostError
	order home.Order
}

func (s *Service) stamped(request Request) Request {
	request.Journal, request.Position = s.Runtime.Journal.ID().String(), s.Runtime.Journal.Head()
	return request
}

func (s *Service) call(ctx context.Context, host string, request Request) (reply Reply, err error) {
	err = s.over(ctx, host, func(ctx context.Context, site Site) (err error) {
		reply, err = site.Do(ctx, s.stamped(request))
		return err
	})
	if err != nil && !errors.As(err, new(*hostError)) {
		err = &callError{hostError{host, err}, request.Order}
	}
	return reply, err
}

// placeFor returns a place as its host is told of it.
func (s *Service) placeFor(at events.HomePlace) home.Place {
	if at.Base == "" {
		return home.Place{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	base := projections.BaseOf(at)
	seen := s.roster.Bases[base].Event
	return home.Place{
		Base: at.Base, Path: at.Path, Inhabited: s.roster.Inhabitants[base] > 0,
		Volume: store.Root{Path: at.Base, MountPoint: seen.MountPoint, VolumeID: seen.VolumeID, VolumeType: uint32(seen.VolumeType)},
	}
}

// noteVolume records the file system that a host has found a base on, and has accepted.
func (s *Service) noteVolume(base projections.Base, root store.Root) error {
	seen := events.BaseSeen{Host: base.Host, Base: base.Path, MountPoint: root.MountPoint, VolumeID: root.VolumeID, VolumeType: int64(root.VolumeType)}
	var known bool
	if s.read(func(r *projections.Roster) { known = r.Bases[base].Event == seen }); known {
		return nil
	}
	return s.record(&seen)
}

// orderOf returns the order for a home as the host of a place is given it.
func (s *Service) orderOf(of Standing, from, to events.HomePlace) home.Order {
	ids := func(wide []int64) (narrow []uint32) {
		for _, id := range wide {
			narrow = append(narrow, uint32(id))
		}
		return narrow
	}
	order := home.Order{
		ID: of.Identity.ID, Name: of.Identity.Name, Shared: of.Identity.IsGroup, UID: uint32(of.Identity.UID), GID: uint32(of.Identity.GID),
		FormerUIDs: ids(of.Home.UIDs), FormerGIDs: ids(of.Home.GIDs), Stamp: of.Home.Stamp, To: s.placeFor(to),
	}
	if to.Base == "" || from.Host == to.Host {
		order.From = s.placeFor(from)
	}
	if to.Base == "" || to != of.To {
		return order
	}
	policy := of.Policy
	order.Template, order.Mode, order.Adopt = policy.Template, policy.ModeBits(), of.permit.Adopt
	order.Quota, order.HadQuota, order.QuotaCommand = uint64(policy.Quota), of.Home.HasQuota, policy.QuotaCommand
	for _, entry := range policy.ACL {
		grant := entry.Grant()
		order.ACL = append(order.ACL, home.Grant{Default: grant.Default, Who: home.Who{IsGroup: grant.IsGroup, Name: grant.Name}, Rights: grant.Rights})
	}
	return order
}

// forgive has the next call to each host that is down find that out anew. It is for when a person asks for something.
func (s *Service) forgive() {
	s.links.mu.Lock()
	defer s.links.mu.Unlock()
	maps.DeleteFunc(s.links.byHost, func(_ string, l *link) bool { return l.down != nil })
}

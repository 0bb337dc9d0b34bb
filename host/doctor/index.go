package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"slices"

	"github.com/holdfast/holdfast/bridge/elastic"
	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/api"
)

func (e *examination) checkIndexes(ctx context.Context) {
	if len(e.settings.Indexes) == 0 {
		e.ok("none is configured")
	}
	for _, index := range e.settings.Indexes {
		id, err := identify(ctx, index)
		filled := slices.ContainsFunc(e.status.Indexes, func(s api.IndexStatus) bool { return s.Index == index.Name && s.Documents > 0 })
		switch {
		case err != nil:
			e.fail(indexRemedy(err), "index %q: %v", index.Name, err)
		case id == "" && filled:
			e.fail(`run "holdfast index rebuild"`, "index %q: the server no longer has %q", index.Name, index.IndexName)
		case id == "":
			e.ok("index %q: the server answers, and the first backup will create %q", index.Name, index.IndexName)
		default:
			e.ok("index %q: the server answers, and has %q", index.Name, index.IndexName)
		}
	}
}

func identify(ctx context.Context, index config.Index) (string, error) {
	server, err := elastic.Connect(index, nil)
	if err != nil {
		return "", err
	}
	defer server.Close()
	return server.Identify(ctx, index.IndexName)
}

func indexRemedy(err error) string {
	refusal, refused := errors.AsType[*elastic.Error](err)
	switch {
	case refused && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden):
		return "give the index credentials that may manage, read and write it: api_key_file, or username and password_file"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "name the authority of the server's certificate in the index's ca_file"
	default:
		return "start the server, or mend the index's url; backups go on meanwhile, and the index catches up"
	}
}

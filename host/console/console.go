// Package console serves the web console: one page, and the ES modules and style sheets in assets/, as they are written.
//
// It serves only these files, which hold nothing of the host's, and so asks for no credentials. All that the console shows
// or does goes through the API. Its policy lets a browser load nothing from elsewhere, run no inline script or style, and
// turn no string into markup.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
)

const (
	pagePath   = "/console/"
	assetsPath = pagePath + "assets/"
)

// Address returns what to open in a browser, for the URL that the API listens on.
func Address(api string) string {
	// Browsers refuse the address that stands for every interface.
	return strings.NewReplacer("//[::]:", "//localhost:", "//0.0.0.0:", "//localhost:").Replace(api) + pagePath
}

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var (
	//go:embed assets
	embedded embed.FS
	//go:embed index.html
	pageTemplate string
)

// mediaTypes does not depend on the machine's own table: a browser refuses a module of the wrong type.
var mediaTypes = map[string]string{".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}

// site is the console as it is served.
type site struct {
	// Base has a digest of all the files in it, so that they can be cached for good and two versions never mix.
	Base string
	// The page names every file, so that a browser fetches them all at once.
	Styles, Modules []string

	files map[string][]byte
	page  []byte
}

// load runs at the first request, so that commands do not pay for it.
var load = sync.OnceValues(func() (*site, error) {
	s, digest := &site{files: map[string][]byte{}}, sha256.New()
	err := fs.WalkDir(embedded, "assets", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := embedded.ReadFile(name)
		name = strings.TrimPrefix(name, "assets/")
		s.files[name] = content
		fmt.Fprintf(digest, "%s %d %s", name, len(content), content)
		switch path.Ext(name) {
		case ".css":
			s.Styles = append(s.Styles, name)
		case ".js":
			s.Modules = append(s.Modules, name)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.Base = fmt.Sprintf("%s%x/", assetsPath, digest.Sum(nil)[:8])
	var page bytes.Buffer
	err = template.Must(template.New("page").Parse(pageTemplate)).Execute(&page, s)
	s.page = page.Bytes()
	return s, err
})

// Mount adds the console to the API's routes.
func Mount(mux *http.ServeMux) {
	mux.Handle("GET /{$}", http.RedirectHandler(pagePath, http.StatusFound))
	mux.HandleFunc("GET "+pagePath, serve)
}

func serve(reply http.ResponseWriter, request *http.Request) {
	header := reply.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	s, err := load()
	if err != nil {
		http.Error(reply, err.Error(), http.StatusInternalServerError)
		return
	}
	// Every other address is one of the page's own, which its router reads.
	content, mediaType, caching := s.page, "text/html; charset=utf-8", "no-cache"
	if strings.HasPrefix(request.URL.Path, assetsPath) {
		name := strings.TrimPrefix(request.URL.Path, s.Base)
		if content = s.files[name]; content == nil {
			http.NotFound(reply, request)
			return
		}
		mediaType, caching = mediaTypes[path.Ext(name)], "max-age=31536000, immutable"
	}
	header.Set("Content-Type", mediaType)
	header.Set("Cache-Control", caching)
	_, _ = reply.Write(content) // the browser has gone
}

package inspect

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"html"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect/internal/bundle"
)

//go:embed assets
var assets embed.FS

// A site is the page's files as they are served.
type site struct {
	files   map[string][]byte
	version string // changes whenever any file does
}

// loadSite adds to the sources the one script and the one style sheet that the page loads.
// A request for each source would take most of the time until the page is drawn.
var loadSite = sync.OnceValues(func() (site, error) {
	s := site{files: map[string][]byte{}}
	entries, err := fs.ReadDir(assets, "assets")
	if err != nil {
		return s, err
	}
	for _, entry := range entries {
		s.files[entry.Name()], err = assets.ReadFile("assets/" + entry.Name())
		if err != nil {
			return s, err
		}
	}
	s.files["page.css"] = slices.Concat(s.files["base.css"], s.files["views.css"], s.files["graph.css"], s.files["run.css"])
	s.files["page.js"], err = bundle.Join(s.files, "app.js")
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		digest.Write(s.files[name])
	}
	s.version = fmt.Sprintf("%.8x", digest.Sum(nil))
	return s, err
})

// servePage writes the user into the page, which then need not ask before it draws.
func servePage(w http.ResponseWriter, r *request) error {
	// StripPrefix can hide that the browser's address lacks the final slash.
	asked, _, _ := strings.Cut(r.RequestURI, "?")
	if asked != "" && !strings.HasSuffix(asked, "/") {
		w.Header().Set("Location", "./"+path.Base(asked)+"/")
		w.WriteHeader(http.StatusFound)
		return nil
	}
	s, err := loadSite()
	if err != nil {
		return err
	}
	user, err := json.Marshal(r.user)
	if err != nil {
		return err
	}
	blanks := strings.NewReplacer("{{version}}", s.version, "{{user}}", html.EscapeString(string(user)))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = blanks.WriteString(w, string(s.files["index.html"])) // a client that has gone cannot be told
	return nil
}

// mediaTypes is fixed because package mime asks the system, which may be wrong.
var mediaTypes = map[string]string{".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

func serveAsset(w http.ResponseWriter, r *request, name string) error {
	s, err := loadSite()
	if err != nil {
		return err
	}
	data, found := s.files[name]
	if !found {
		return fmt.Errorf("file %.64q: %w", name, checkpoint.ErrNotFound)
	}
	// During an upgrade a page may ask a server of another version, whose answer must not be kept.
	if r.URL.Query().Get("v") == s.version {
		w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	}
	w.Header().Set("Content-Type", cmp.Or(mediaTypes[path.Ext(name)], "text/plain")+"; charset=utf-8")
	_, _ = w.Write(data) // a client that has gone cannot be told
	return nil
}

package mcp

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superstep/superstep/agent/internal/provider"
)

// inherited names what a program needs to start, on Unix and on Windows.
const inherited = `PATH HOME USER LOGNAME SHELL TERM LANG LC_ALL TZ TMPDIR
	APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE`

func (c Config) transport() (sdk.Transport, error) {
	if (len(c.Command) == 0) == (c.URL == "") {
		return nil, errors.New("set either Command or URL")
	}
	if c.URL == "" {
		return &sdk.CommandTransport{Command: c.command()}, nil
	}
	// The URL is not quoted, since a malformed one may hold a secret.
	if u, err := url.Parse(c.URL); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return nil, errors.New("URL must be an http or https URL without a user: put credentials in Header")
	}
	client := provider.WithoutRedirects(c.HTTPClient)
	client.Transport = withHeader{c.Header.Clone(), cmp.Or(client.Transport, http.DefaultTransport)}
	return &sdk.StreamableClientTransport{Endpoint: c.URL, HTTPClient: client, DisableStandaloneSSE: true}, nil
}

func (c Config) command() *exec.Cmd {
	cmd := exec.Command(c.Command[0], c.Command[1:]...)
	cmd.Env = []string{} // nil would pass on everything, API keys included
	for name := range strings.FieldsSeq(inherited) {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, c.Env...)
	cmd.Dir, cmd.Stderr = c.Dir, c.Stderr
	cmd.WaitDelay = time.Second // a child of the server may hold Stderr open
	return cmd
}

type withHeader struct {
	header http.Header
	next   http.RoundTripper
}

func (t withHeader) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	maps.Copy(req.Header, t.header)
	return t.next.RoundTrip(req)
}

// redactor returns a func that removes header values and the URL's query from text.
func (c Config) redactor() func(string) string {
	_, query, _ := strings.Cut(c.URL, "?")
	secrets := []string{query}
	for _, values := range c.Header {
		for _, value := range values {
			_, token, _ := strings.Cut(value, " ") // as in "Bearer token"
			secrets = append(secrets, value, token)
		}
	}
	return func(text string) string { return provider.Redact(text, secrets...) }
}

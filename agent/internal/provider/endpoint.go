// Package provider holds what the model adapters share: where a key may go, how a
// stored history is made acceptable, how calls are put together from a stream,
// what to change when a server refuses a request, and the sorting and redaction
// of errors. An adapter is left with translating to and from its wire format.
package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/superstep/superstep/agent"
)

// Config is the settings of every adapter. Their own Config types document it.
type Config struct {
	Model         string
	APIKey        string
	BaseURL       string
	HTTPClient    *http.Client
	Timeout       time.Duration
	Extra         map[string]any
	MaxTokens     int
	ContextTokens int
	// HasOptions says that the SDK's own options may supply the address and credentials.
	HasOptions bool
}

// API describes one wire format.
type API struct {
	// Provider is the name in replies and errors.
	Provider string
	// Home is the vendor's base URL, and Env the prefix of its environment
	// variables. Both are empty for a format without a vendor.
	Home, Env string
	// Reserved lists the body fields that Extra may not set.
	Reserved []string
	// Refusals are those of this format, besides the ones that all have.
	Refusals []Refusal
	// CheckFile says why the format cannot carry a file that is not text, or "".
	CheckFile func(agent.File) (reason string)
	// Enforceable, if set, says whether the vendor takes an output schema.
	Enforceable func(schema json.RawMessage) bool
	// AnyCallID says that call IDs go back as they came, whatever they hold.
	AnyCallID bool
}

// Endpoint is a checked [Config] with its defaults filled in.
type Endpoint struct {
	Config
	api API
	// owner marks the reasoning that may be sent here.
	owner string
	// direct is what [Request.Direct] says.
	direct bool
	// learned holds the lasting quirks that this server has shown.
	learned atomic.Uint32
}

// NewEndpoint checks c. It takes a key from the environment only for the
// vendor's own URL.
func NewEndpoint(api API, c Config) (*Endpoint, error) {
	if err := cmp.Or(c.check(api), c.locate(api)); err != nil {
		return nil, fmt.Errorf("%s: %w", api.Provider, err)
	}
	c.Timeout = cmp.Or(c.Timeout, 10*time.Minute)
	c.HTTPClient = WithoutRedirects(c.HTTPClient)
	c.Extra = maps.Clone(c.Extra)
	e := &Endpoint{Config: c, api: api, owner: api.Provider, direct: api.Home != "" && c.BaseURL == api.Home}
	if api.Home == "" {
		e.owner += "/" + c.Model // such servers share a format, but not their signatures
	}
	return e, nil
}

func (c *Config) check(api API) error {
	if c.Model == "" {
		return errors.New("no model is named: set Model")
	}
	if c.Timeout < 0 {
		return errors.New("the Timeout is negative")
	}
	if c.MaxTokens < 0 {
		return errors.New("MaxTokens is negative")
	}
	if c.ContextTokens < 0 {
		return errors.New("ContextTokens is negative")
	}
	return api.checkExtra(c.Extra)
}

func (api API) checkExtra(extra map[string]any) error {
	for path, value := range extra {
		if _, err := json.Marshal(value); err != nil {
			return fmt.Errorf("the Extra field %q is not JSON: %w", path, err)
		}
		for _, reserved := range api.Reserved {
			if overlap(path, reserved) {
				return fmt.Errorf("the Extra field %q would replace %q, which the adapter sets: remove it, or name a field inside it with a dotted path", path, reserved)
			}
		}
	}
	return nil
}

// overlap reports whether two dotted paths are the same, or one is inside the other.
func overlap(a, b string) bool {
	return strings.HasPrefix(a+".", b+".") || strings.HasPrefix(b+".", a+".")
}

func (c *Config) locate(api API) error {
	c.APIKey = strings.TrimSpace(c.APIKey)
	atHome := func(base string) bool { return base == "" || strings.TrimRight(base, "/") == api.Home }
	if api.Home != "" && atHome(c.BaseURL) {
		c.BaseURL = api.Home
		if c.APIKey == "" && !c.HasOptions {
			// The key beside such a URL is that server's, not the vendor's.
			if !atHome(os.Getenv(api.Env + "_BASE_URL")) {
				return fmt.Errorf("%s_BASE_URL names another server, so %[1]s_API_KEY is not used: set BaseURL and APIKey", api.Env)
			}
			c.APIKey = strings.TrimSpace(os.Getenv(api.Env + "_API_KEY"))
			if c.APIKey == "" {
				return fmt.Errorf("there is no API key: set %s_API_KEY or APIKey", api.Env)
			}
		}
	}
	// The URL is not quoted, since a malformed one may hold a secret.
	leftToOptions := c.BaseURL == "" && c.HasOptions
	if !leftToOptions && !plainURL(c.BaseURL) {
		return errors.New("BaseURL must be an http or https URL without user or query")
	}
	if strings.ContainsFunc(c.APIKey, func(r rune) bool { return r < ' ' || r > '~' }) {
		return errors.New("the API key holds a character that is not printable ASCII")
	}
	return nil
}

func plainURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && isWeb(u) && u.User == nil && u.RawQuery == ""
}

func isWeb(u *url.URL) bool { return (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" }

// ExtraOptions returns the SDK options, made by set, that add fields to a body,
// each layer over the last. They are sorted, so that a field is set before the
// paths inside it.
func ExtraOptions[Option any](set func(path string, value any) Option, layers ...map[string]any) []Option {
	var options []Option
	for _, extra := range layers {
		for _, path := range slices.Sorted(maps.Keys(extra)) {
			options = append(options, set(path, extra[path]))
		}
	}
	return options
}

// WithoutRedirects copies client, which may be nil. A redirect would take the
// request's credentials to wherever it points.
func WithoutRedirects(client *http.Client) *http.Client {
	c := *cmp.Or(client, &http.Client{})
	c.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &c
}

// Redact removes secrets from text.
func Redact(text string, secrets ...string) string {
	for _, secret := range secrets {
		// Shorter ones are placeholders, such as "x", that occur in any text.
		if len(secret) >= 4 {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}

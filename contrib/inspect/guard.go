package inspect

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// policy lets the page load its own files and call its own API, and makes the
// browser refuse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

func protect(header http.Header) {
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
}

// A guard decides whether a request is served at all, before it is routed.
type guard struct {
	authorize func(*http.Request) (User, error)
	hosts     []string
	origins   http.CrossOriginProtection
	log       *slog.Logger
}

func (g *guard) admit(r *http.Request) (User, error) {
	if host := hostname(r.Host); !isLoopback(host) && !slices.Contains(g.hosts, host) {
		return User{}, fmt.Errorf("%w: this page is not served as %.255q; if it should be, name that host in inspect.WithHosts", errForbidden, host)
	}
	if g.origins.Check(r) != nil {
		return User{}, fmt.Errorf("%w: the request came from another site", errForbidden)
	}
	user, err := g.authorize(r)
	if err != nil {
		g.log.DebugContext(r.Context(), "inspect: request refused", "error", err)
		if errors.Is(err, errOldAddress) {
			return User{}, fmt.Errorf("%w: %w", errForbidden, errOldAddress)
		}
		return User{}, fmt.Errorf("%w: you are not signed in, or may not see this page", errForbidden)
	}
	if user.Name == "" {
		return User{}, fmt.Errorf("%w: the server's authorise func named no user", errForbidden)
	}
	// The prefix "acme" would admit another tenant's "acme-corp/1".
	last, _ := utf8.DecodeLastRuneInString(user.Prefix)
	if unicode.In(last, unicode.Letter, unicode.Number, unicode.Mark) {
		return User{}, fmt.Errorf("%w: the server's authorise func gave the prefix %q, which must end in a separator such as /", errForbidden, user.Prefix)
	}
	return user, nil
}

func hostname(hostport string) string {
	if addr, err := netip.ParseAddr(hostport); err == nil {
		return addr.String()
	}
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostport}).Hostname(), "."))
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

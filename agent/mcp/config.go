package mcp

import (
	"errors"
	"net/url"
	"strings"

	"github.com/superstep/superstep/agent/internal/provider"
)

// maxMessage is the most that one message from a server may take.
const maxMessage = 64 << 20

func (c Config) check() error {
	if (len(c.Command) == 0) == (c.URL == "") {
		return errors.New("set either Command or URL")
	}
	if c.Timeout < 0 {
		return errors.New("the Timeout is negative")
	}
	if c.URL == "" {
		return nil
	}
	// The URL is not quoted, since a malformed one may hold a secret.
	u, err := url.Parse(c.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return errors.New("URL must be an http or https URL without a user: put credentials in Header")
	}
	return nil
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

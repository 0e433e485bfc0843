package settings

import (
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
)

const tailSize = 4 << 10

// A tail keeps the last that a server wrote to its standard error, to explain
// why it did not start.
type tail struct {
	mu   sync.Mutex
	text []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text = append(t.text, p...); len(t.text) > tailSize {
		t.text, t.cut = t.text[len(t.text)-tailSize:], true
	}
	return len(p), nil
}

// without returns the whole lines of the text, less the secrets.
func (t *tail) without(secrets []string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(t.text)
	if t.cut { // the first line may begin with the end of a secret
		_, text, _ = strings.Cut(text, "\n")
	}
	for _, secret := range secrets {
		if len(secret) >= 4 { // a shorter value occurs in any text
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return strings.TrimSpace(text)
}

// secrets returns the values of the variables that a server's program is given.
func (s Server) secrets() []string {
	values := slices.Collect(maps.Values(s.Env))
	for _, key := range s.PassEnv {
		values = append(values, os.Getenv(key))
	}
	return values
}

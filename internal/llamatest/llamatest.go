// Package llamatest runs llama.cpp's real server on loopback, with a tiny model that
// it writes itself. A token is about a byte, and replies are random letters. About
// one in five calls a tool, if there is one.
package llamatest

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/superstep/superstep/internal/testenv"
)

// Window is the size of the server's context, in tokens.
const Window = 8192

// A Kind is what a server is for.
type Kind int

// The kinds of server.
const (
	Chat     Kind = iota
	Thinking      // its replies open with a think block
	Embedding
)

// Start starts a server that lasts as long as the test, and returns its URL, without /v1.
func Start(tb testing.TB, kind Kind) string {
	tb.Helper()
	program := testenv.Program(tb, "llama-server")
	model := filepath.Join(tb.TempDir(), "tiny.gguf")
	if err := os.WriteFile(model, tinyModel(kind == Thinking), 0o600); err != nil {
		tb.Fatal(err)
	}
	port := strconv.Itoa(testenv.FreePort(tb))
	args := []string{
		"--model", model, "--host", "127.0.0.1", "--port", port, "--ctx-size", strconv.Itoa(Window), "--parallel", "1", "--threads", "1",
		"--jinja", "--no-webui", "--offline", "--top-k", "0", "--top-p", "1", "--min-p", "0", "--temp", "1",
	}
	if kind == Embedding {
		args = append(args, "--embeddings", "--pooling", "mean")
	}
	var log bytes.Buffer
	cmd := exec.CommandContext(tb.Context(), program, args...)
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it ends by being killed
		close(exited)
	}()
	tb.Cleanup(func() {
		<-exited
		http.DefaultClient.CloseIdleConnections()
	})

	url := "http://127.0.0.1:" + port
	deadline := time.After(2 * time.Minute)
	for !healthy(url) {
		select {
		case <-exited:
			tb.Fatalf("llama-server ended:\n%s", &log)
		case <-deadline:
			tb.Fatal("llama-server did not become ready")
		case <-time.After(20 * time.Millisecond):
		}
	}
	return url
}

func healthy(url string) bool {
	res, err := http.Get(url + "/health")
	if err != nil {
		return false
	}
	defer res.Body.Close()
	return res.StatusCode == http.StatusOK
}

package mcp_test

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/superstep/superstep/agent/mcp"
	"github.com/superstep/superstep/internal/testenv"
)

// These tests run the protocol's reference servers, which are written in TypeScript.

func testEverything(t *testing.T, config mcp.Config) (echo func() error) {
	client, tools := connect(t, config)
	wantError(t, errors.Join(client.Skipped()...), nil, "only as a task")
	if len(client.Skipped()) != 1 {
		t.Errorf("left out: %v", client.Skipped())
	}
	wantResult(t, tools["echo"], `{"message":"世界"}`, "Echo: 世界")

	image, err := tools["get-tiny-image"].RunContent(t.Context(), "{}")
	if err != nil || len(image.Files) != 1 || !bytes.HasPrefix(image.Files[0].Data, []byte("\x89PNG")) {
		t.Errorf("got %+v, %v", image, err)
	}
	weather, err := tools["get-structured-content"].Run(t.Context(), `{"location":"Chicago"}`)
	if err != nil || strings.Count(weather, "temperature") != 1 {
		t.Errorf("got %q, %v", weather, err)
	}
	_, err = tools["get-resource-reference"].Run(t.Context(), `{"resourceId":-1}`)
	wantError(t, err, mcp.ErrToolFailed, "resourceId")
	return func() error {
		_, err := tools["echo"].Run(t.Context(), `{"message":"again"}`)
		return err
	}
}

func TestEverythingServerOverStdio(t *testing.T) {
	testEverything(t, mcp.Config{Command: []string{testenv.Program(t, "mcp-server-everything"), "stdio"}})
}

func TestEverythingServerOverHTTPAndARestart(t *testing.T) {
	program := testenv.Program(t, "mcp-server-everything")
	port := testenv.FreePort(t)
	address := fmt.Sprint("127.0.0.1:", port)
	preload, err := filepath.Abs("testdata/loopback.cjs")
	if err != nil {
		t.Fatal(err)
	}
	start := func() (stop func()) {
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "node"), "--require", preload, program, "streamableHttp")
		cmd.Env = []string{fmt.Sprint("PORT=", port)}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		stop = func() {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
		t.Cleanup(stop)
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			if conn, err := net.Dial("tcp", address); err == nil {
				conn.Close()
				return stop
			}
		}
		t.Fatal("the server did not start")
		return nil
	}
	stop := start()
	echo := testEverything(t, mcp.Config{URL: "http://" + address + "/mcp"})
	stop()
	start()
	if err := echo(); err != nil {
		t.Errorf("after a restart: %v", err)
	}
}

func TestFilesystemServer(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	client, tools := connect(t, mcp.Config{Command: []string{testenv.Program(t, "mcp-server-filesystem"), dir}})
	if len(client.Skipped()) > 0 {
		t.Errorf("left out: %v", client.Skipped())
	}
	file := func(name string, data []byte) (arguments string) {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf(`{"path":%q}`, filepath.Join(dir, name))
	}

	photo := bytes.Repeat([]byte{0xff, 1}, 250_000)
	got, err := tools["read_media_file"].RunContent(t.Context(), file("photo.png", photo))
	if err != nil || len(got.Text) > 100 || len(got.Files) != 1 || !bytes.Equal(got.Files[0].Data, photo) {
		t.Errorf("got %d files and the text %.200q, %v", len(got.Files), got.Text, err)
	}

	long := bytes.Repeat([]byte("line\n"), 9<<20/5)
	got, err = tools["read_text_file"].RunContent(t.Context(), file("long.txt", long))
	if err != nil || got.Text != string(long) {
		t.Errorf("got %d of %d bytes, %v", len(got.Text), len(long), err)
	}

	_, err = tools["read_text_file"].Run(t.Context(), fmt.Sprintf(`{"path":%q}`, filepath.Join(dir, "absent")))
	wantError(t, err, mcp.ErrToolFailed, "ENOENT")
	wantResult(t, tools["read_text_file"], file("short.txt", []byte("Hi")), "Hi")
}

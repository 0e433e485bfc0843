package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// inherited names what a program needs to start, on Unix and on Windows.
const inherited = `PATH HOME USER LOGNAME SHELL TERM LANG LC_ALL TZ TMPDIR
	APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE`

const (
	exitGrace = 5 * time.Second // from the end of a server's input until it is terminated
	killGrace = 2 * time.Second // from then until it is killed, or from its exit until its pipes close
)

// commandTransport runs a server. The SDK's own ends the session at the first line
// of output that is not a message, or at one long result.
type commandTransport struct{ config Config }

// A process is a running server.
type process struct {
	writing sync.Mutex
	stdin   io.WriteCloser
	stdout  *io.PipeReader
	lines   *bufio.Reader

	terminate context.CancelFunc
	exited    chan struct{}
	exitErr   error // may be read once exited is closed
}

func (t commandTransport) Connect(context.Context) (sdk.Connection, error) {
	running, terminate := context.WithCancel(context.Background())
	cmd := exec.CommandContext(running, t.config.Command[0], t.config.Command[1:]...)
	cmd.Env = []string{} // nil would pass on everything, API keys included
	for name := range strings.FieldsSeq(inherited) {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, t.config.Env...)
	stdout, output := io.Pipe()
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.config.Dir, lossyWriter{output}, t.config.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = killGrace
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		terminate()
		return nil, err
	}
	p := &process{stdin: stdin, stdout: stdout, lines: bufio.NewReaderSize(stdout, 64<<10), terminate: terminate, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		p.exitErr = cmd.Wait()
		output.CloseWithError(fmt.Errorf("the server has ended (%v)", cmd.ProcessState))
	}()
	return p, nil
}

func (*process) SessionID() string { return "" }

func (p *process) Write(ctx context.Context, msg jsonrpc.Message) error {
	err := p.write(ctx, msg)
	markSent(ctx, err == nil) // a part of a line is no message
	return err
}

func (p *process) write(ctx context.Context, msg jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	// Only closing the pipe frees a write to a server that has stopped reading.
	written := make(chan struct{})
	defer close(written)
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-written:
		case <-time.After(killGrace):
			_ = p.stdin.Close() // the write reports it
		}
	})
	defer stop()
	p.writing.Lock()
	defer p.writing.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	_, err = p.stdin.Write(append(data, '\n'))
	return err
}

// Read returns the next message. It passes over what a server prints by mistake.
func (p *process) Read(context.Context) (jsonrpc.Message, error) {
	for {
		line, err := p.readLine()
		if long, ok := errors.AsType[*longLineError](err); ok {
			return long.response()
		}
		if err != nil {
			return nil, err
		}
		// Text that was printed without a line break comes before a message.
		if start := bytes.Index(line, []byte(`{"`)); start > 0 && !bytes.HasPrefix(line, []byte("{")) {
			line = line[start:]
		}
		if msg, err := jsonrpc.DecodeMessage(line); err == nil {
			return msg, nil
		}
	}
}

func (p *process) readLine() ([]byte, error) {
	const kept = 100 // at each end of a line that is too long
	var line []byte
	var long *longLineError
	for {
		piece, err := p.lines.ReadSlice('\n')
		line = append(line, piece...)
		if long == nil && len(line) > maxMessage {
			long = &longLineError{head: string(line[:kept])}
		}
		if long != nil {
			line = bytes.Clone(line[len(line)-kept:])
			long.tail = string(line)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err == nil && long != nil:
			return nil, long
		default:
			return line, err
		}
	}
}

// A longLineError holds the ends of a line that was too long to keep.
type longLineError struct{ head, tail string }

func (*longLineError) Error() string {
	return fmt.Sprintf("a message from the server is larger than the limit of %d MiB", maxMessage>>20)
}

// Servers write the ID of a response first or last.
var (
	leadingID  = regexp.MustCompile(`^\{\s*(?:"jsonrpc":\s*"2.0",\s*)?"id":\s*(\d+),\s*"result"`)
	trailingID = regexp.MustCompile(`"id":\s*(\d+)(?:,\s*"jsonrpc":\s*"2.0")?\}\s*$`)
)

// response fails only the call that the line answered, if that can be told.
func (e *longLineError) response() (jsonrpc.Message, error) {
	match := leadingID.FindStringSubmatch(e.head)
	if match == nil {
		match = trailingID.FindStringSubmatch(e.tail)
	}
	if match == nil {
		return nil, e
	}
	const failure = `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"it ran, but its result is larger than the limit of %d MiB"}}`
	return jsonrpc.DecodeMessage(fmt.Appendf(nil, failure, match[1], jsonrpc.CodeInternalError, maxMessage>>20))
}

// Close may be called more than once.
func (p *process) Close() error {
	defer p.terminate()
	_ = p.stdin.Close() // the server may have gone already
	_ = p.stdout.Close()
	defer time.AfterFunc(exitGrace, p.terminate).Stop()
	<-p.exited
	if errors.Is(p.exitErr, exec.ErrWaitDelay) {
		return nil // a child of the server held a pipe open
	}
	return p.exitErr
}

// A lossyWriter discards what comes after its reader has left, so that a server can end in peace.
type lossyWriter struct{ w io.Writer }

func (l lossyWriter) Write(p []byte) (int, error) {
	_, _ = l.w.Write(p)
	return len(p), nil
}

// A sharedWriter lets a server that is ending write beside the one that replaces it.
type sharedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (s *sharedWriter) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(p)
}

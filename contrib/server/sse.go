package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"
)

const (
	// heartbeat keeps proxies from closing a quiet stream. The JavaScript client gives
	// up on one after 30 seconds.
	heartbeat = 8 * time.Second
	// maxStreamAge ends a stream, so that its client, which then rejoins, is authorized again.
	maxStreamAge = time.Hour
)

// A streamCounter counts the open streams and waits.
type streamCounter struct {
	mu     sync.Mutex
	total  int
	byUser map[string]int
}

// admit takes one of the places for a request that stays open.
func (s *streamCounter) admit(user string, limits Limits) (release func(), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.total >= limits.Streams || s.byUser[user] >= limits.StreamsPerUser {
		return nil, refuse(http.StatusTooManyRequests, "too many streams are open")
	}
	if s.byUser == nil {
		s.byUser = map[string]int{}
	}
	s.total++
	s.byUser[user]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.total--
		s.byUser[user]--
		if s.byUser[user] == 0 {
			delete(s.byUser, user)
		}
	}, nil
}

// An eventStream writes server-sent events. Its first error ends its context.
type eventStream struct {
	ctx           context.Context
	cancel        context.CancelFunc
	w             http.ResponseWriter
	control       *http.ResponseController
	warnUnflushed func()

	mu    sync.Mutex // guards w and what follows against the timer
	timer *time.Timer
	dirty bool // frames are waiting for a flush
	err   error
}

// flushDelay lets the frames of one moment share a write. Nobody can see so short a wait.
const flushDelay = 200 * time.Microsecond

// openStream sends the headers. After it, errors can no longer be sent as a status.
func (x *exchange) openStream(warnUnflushed func()) *eventStream {
	x.w.Header().Set("Content-Type", "text/event-stream")
	x.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds tokens back
	x.w.WriteHeader(http.StatusOK)
	s := &eventStream{w: x.w, control: http.NewResponseController(x.w), warnUnflushed: warnUnflushed, dirty: true}
	s.ctx, s.cancel = context.WithTimeout(x.r.Context(), maxStreamAge)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.extendDeadline()
	s.timer = time.AfterFunc(flushDelay, s.tick)
	return s
}

func (s *eventStream) extendDeadline() { _ = s.control.SetWriteDeadline(time.Now().Add(patience)) }

// tick flushes the waiting frames, or a heartbeat if there are none.
func (s *eventStream) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return
	}
	if !s.dirty {
		s.extendDeadline()
		s.write([]byte(": heartbeat\n\n"))
	}
	s.flush()
	s.dirty = false
	s.timer.Reset(heartbeat)
}

// flush goes on if the writer cannot flush, since late frames are better than none.
func (s *eventStream) flush() {
	err := s.control.Flush()
	if errors.Is(err, http.ErrNotSupported) {
		s.warnUnflushed()
		return
	}
	s.fail(err)
}

func (s *eventStream) write(data []byte) {
	_, err := s.w.Write(data)
	s.fail(err)
}

func (s *eventStream) fail(err error) {
	if err != nil && s.err == nil {
		s.err = err
		s.cancel()
	}
}

var frames = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// send writes a frame. The event and id must hold no line break; compact JSON has none.
func (s *eventStream) send(event, id string, data any) {
	frame := frames.Get().(*bytes.Buffer)
	defer frames.Put(frame)
	frame.Reset()
	frame.WriteString("event: " + event + "\ndata: ")
	err := json.NewEncoder(frame).Encode(data)
	if id != "" {
		frame.WriteString("id: " + id + "\n")
	}
	frame.WriteByte('\n')

	s.mu.Lock()
	defer s.mu.Unlock()
	s.fail(err)
	if s.err != nil {
		return
	}
	if !s.dirty {
		s.dirty = true
		s.extendDeadline()
		s.timer.Reset(flushDelay)
	}
	s.write(frame.Bytes())
}

// close sends what is waiting. Nothing touches the response after it.
func (s *eventStream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer.Stop()
	if s.err == nil && s.dirty {
		s.flush()
	}
	s.fail(http.ErrAbortHandler)
}

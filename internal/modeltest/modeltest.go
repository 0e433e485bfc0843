// Package modeltest runs a loopback server that stands in for model providers.
//
// It speaks OpenAI's Responses and Chat Completions APIs and Anthropic's
// Messages API, and turns down what their documentation says they turn down. It
// shares no code with the adapters or the SDKs. It keeps no conversation state,
// so it serves a process that resumes a run as well as the one that began it.
package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// Key is the API key that the server accepts. Chat also accepts none, as local servers do.
const Key = "sk-modeltest-0123456789"

// RequestID is the ID that the server gives every request.
const RequestID = "req_modeltest"

// Format is a wire format, named by its path.
type Format string

// The formats.
const (
	Responses Format = "/v1/responses"
	Chat      Format = "/v1/chat/completions"
	Anthropic Format = "/v1/messages"
)

// Request is a request that has passed the provider's rules. Tool names are
// those on the wire: the adapters send "web.search" as "web__search".
type Request struct {
	Format       Format
	Model        string
	System       string
	Messages     []Message
	Tools        []Tool
	ForceTool    string
	OutputSchema json.RawMessage
	MaxTokens    int
	Header       http.Header
	Body         string

	resumed bool // the last message is a turn that paused for the provider's own tools
}

// Last returns the last message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// Message is a user or assistant message, or, with the role "tool", one result.
type Message struct {
	Role, Text string
	// Reasoning is what came back with a valid signature.
	Reasoning string
	Calls     []Call
	// Files holds the URL of each file, which for one sent whole is a data URL.
	Files []string
	// CallID is the call that a result answers. Only Anthropic has IsError.
	CallID  string
	IsError bool
}

// Call is a tool call. In a reply, a missing ID is filled in.
type Call struct{ ID, Name, Arguments string }

// Tool is a tool on offer.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// Reply is what a script wants sent.
type Reply struct {
	Reasoning, Text string
	Calls           []Call
	Stop            Stop
	// Usage defaults to 10 tokens in and 5 out.
	Usage Usage

	// Status, if set, turns the request down with Error as the message. Error
	// alone is a transient failure that follows the text in the stream.
	Status int
	Error  string
	Header http.Header

	// Rewrite edits the event stream before it is sent.
	Rewrite func(stream string) string
	// End is what happens once it is sent.
	End End
}

// Usage counts tokens. Input includes those read from and written to a cache.
type Usage struct{ Input, Output, Cached, Written int }

// Stop is why a reply ends.
type Stop int

// The reasons.
const (
	Finished Stop = iota
	Truncated
	Refused
)

// End is how a response ends.
type End int

// The endings.
const (
	Close End = iota // cleanly
	Abort            // the connection is dropped
	Stall            // nothing more comes until the client gives up
)

// Server is a running server.
type Server struct {
	http   *httptest.Server
	script func(Request) Reply

	mu       sync.Mutex
	requests []Request
}

// Start starts a server that answers with script, which may be called concurrently.
func Start(script func(Request) Reply) *Server {
	s := &Server{script: script}
	mux := http.NewServeMux()
	for format, d := range map[Format]dialect{Responses: responses{}, Chat: chat{}, Anthropic: anthropic{}} {
		mux.HandleFunc("POST "+string(format), func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, format, d) })
	}
	s.http = httptest.NewServer(mux)
	return s
}

// BaseURL returns the base URL for a client of the format.
func (s *Server) BaseURL(format Format) string {
	if format == Anthropic {
		return s.http.URL
	}
	return s.http.URL + "/v1"
}

// Requests returns the requests that reached the script, in order of arrival.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Close drops the open connections and stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

type dialect interface {
	authorized(http.Header) bool
	// parse fills in req from its Body, or says which rule that breaks.
	parse(req *Request) error
	stream(*events, Request, Reply)
	failure(status int, message string) object
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, format Format, d dialect) {
	w.Header().Set("X-Request-Id", RequestID)
	fail := func(status int, message string) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, encode(d.failure(status, message)))
	}
	if !d.authorized(r.Header) {
		fail(http.StatusUnauthorized, "Incorrect API key provided: "+r.Header.Get("Authorization")+r.Header.Get("X-Api-Key"))
		return
	}
	body, err := io.ReadAll(r.Body)
	req := Request{Format: format, Header: r.Header, Body: string(body)}
	if err := cmp.Or(errors.Join(err, d.parse(&req)), req.check()); err != nil {
		fail(http.StatusBadRequest, err.Error())
		return
	}
	s.mu.Lock()
	s.requests = append(s.requests, req)
	s.mu.Unlock()

	reply := s.script(req).complete(req)
	maps.Copy(w.Header(), reply.Header)
	if reply.Status != 0 {
		fail(reply.Status, cmp.Or(reply.Error, http.StatusText(reply.Status)))
		return
	}
	var e events
	d.stream(&e, req, reply)
	stream := e.String()
	if reply.Rewrite != nil {
		stream = reply.Rewrite(stream)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, stream) // the client may have left
	_ = http.NewResponseController(w).Flush()
	switch reply.End {
	case Abort:
		panic(http.ErrAbortHandler)
	case Stall:
		<-r.Context().Done()
	}
}

func (r Reply) complete(req Request) Reply {
	r.Usage = cmp.Or(r.Usage, Usage{Input: 10, Output: 5})
	if req.MaxTokens > 0 && r.Usage.Output > req.MaxTokens {
		r.Stop, r.Usage.Output = Truncated, req.MaxTokens
	}
	r.Calls = slices.Clone(r.Calls)
	for i, c := range r.Calls {
		r.Calls[i].ID = cmp.Or(c.ID, "call_"+digest(req.Body, i))
	}
	return r
}

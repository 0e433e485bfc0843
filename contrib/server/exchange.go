package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/runner"
)

// patience is how long a client may take to send a body, or to accept one write.
const patience = time.Minute

// An exchange reads one request and writes its answer. It knows nothing of users.
type exchange struct {
	w       http.ResponseWriter
	r       *http.Request
	maxBody int64
}

// decode reads the body, which may be empty. Unknown members are ignored.
func (x *exchange) decode(into any) error {
	control := http.NewResponseController(x.w)
	_ = control.SetReadDeadline(time.Now().Add(patience)) // a writer with no deadlines has no slow client
	body, err := io.ReadAll(http.MaxBytesReader(x.w, x.r.Body, x.maxBody))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "the body is over %d bytes", x.maxBody)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "the body was cut off")
	}
	_ = control.SetReadDeadline(time.Time{})
	return parse(bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))), into)
}

func parse(data []byte, into any) error {
	if len(data) == 0 {
		return nil
	}
	err := json.Unmarshal(data, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return invalid("a JSON object is needed, not %s", wrong.Value)
		}
		return invalid("%s cannot be a JSON %.40s", wrong.Field, wrong.Value)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "the body cannot be read: %v", err)
	}
	return nil
}

func (x *exchange) reply(value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	sendJSON(x.w, http.StatusOK, data)
	return nil
}

func (x *exchange) replyEmpty(status int) error {
	x.w.WriteHeader(status)
	return nil
}

func sendJSON(w http.ResponseWriter, status int, data []byte) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(patience))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(data) // there is nobody left to tell
}

// flag reads a parameter of the query that is true or false.
func (x *exchange) flag(name string) bool {
	set, _ := strconv.ParseBool(x.r.URL.Query().Get(name))
	return set
}

// locate tells the client where a run is, and where to pick it up after a break.
func (x *exchange) locate(run runner.Run, rejoin string) {
	path := "/threads/" + url.PathEscape(run.Thread) + "/runs/" + wire.RunID(run.Thread, run.ID)
	x.w.Header().Set("Content-Location", path)
	if rejoin != "" {
		x.w.Header().Set("Location", path+rejoin)
	}
}

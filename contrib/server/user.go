package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/superstep/superstep/memory"
	"github.com/superstep/superstep/runner"
)

// OwnerLabel is the label that holds the [User.ID] of a thread's owner. Set it on a
// thread that Go code starts, to let that user see it.
const OwnerLabel = "server/owner"

// A Right is something that a user may be allowed to do. Combine them with |.
type Right uint

// Read is reading one's own threads, runs and streams, and the list of assistants.
// Every user who is let in has it.
const Read Right = 0

// The rights that have to be granted. Runs store their numbers, so those never change.
const (
	// Chat is making, naming and deleting threads, sending input, cancelling runs,
	// regenerating a reply and editing an earlier message.
	Chat Right = 1 << iota
	// Answer is answering a node's question, other than an approval.
	Answer
	// Approve is deciding on a proposed call, and going past the graph's breakpoints.
	Approve
	// EditState is writing to a thread's state outside a run.
	EditState
	// ReadMemory and WriteMemory are for the store's routes, within [User.Memory].
	ReadMemory
	WriteMemory
	// Schedule is making, listing, changing and deleting crons.
	Schedule
	// AllThreads extends the user's other rights to everybody's threads and crons.
	AllThreads

	// Everything is all of the rights.
	Everything = Chat | Answer | Approve | EditState | ReadMemory | WriteMemory | Schedule | AllThreads
)

var rightNames = map[Right]string{
	Read: "Read", Chat: "Chat", Answer: "Answer", Approve: "Approve", EditState: "EditState",
	ReadMemory: "ReadMemory", WriteMemory: "WriteMemory", Schedule: "Schedule", AllThreads: "AllThreads",
}

// A User is who a request is from. It is stored with each run that they start, so it
// should hold no secret.
type User struct {
	// ID owns the user's threads, memory and crons, and is recorded with their decisions.
	ID     string `json:"id"`
	Rights Right  `json:"rights,omitzero"`
	// Claims are for the program's own use, such as a tenant or a plan.
	Claims map[string]string `json:"claims,omitzero"`
}

func (u User) has(r Right) bool { return u.Rights&r == r }

func (u User) reaches(owner string) bool { return owner == u.ID || u.has(AllThreads) }

// Memory returns the part of store that the user's client can reach, which is the
// namespace "users", ID. Keep anything that they must not see or change elsewhere.
func (u User) Memory(store *memory.Store) *memory.Store { return store.In("users", u.ID) }

// An Action is what a request is about to do. Fields that do not apply are empty.
type Action struct {
	Right  Right
	Thread string
	Graph  string
	// Name is that of the question to answer, or of the tool to decide on.
	Name string
}

// An AuthorizeFunc says who a request is from. It is called before the body is read,
// and again for each further action that the body asks for. The handler then checks
// that the user has the action's right and owns the thread, so the func need look at
// the action only to be stricter.
//
// An error refuses the request: with 403 if it is [ErrForbidden], and otherwise with
// 401. Its text is not sent.
type AuthorizeFunc func(*http.Request, Action) (User, error)

// ErrForbidden is how an [AuthorizeFunc] refuses an action to a user whom it knows.
var ErrForbidden = errors.New("forbidden")

// A Caller is who a run is for, and what their client sent with it.
type Caller struct {
	User User `json:"user"`
	// Configurable and Context are the request's config.configurable and context.
	// They are the client's word, so never take a right or an identity from them.
	Configurable json.RawMessage `json:"configurable,omitzero"`
	Context      json.RawMessage `json:"context,omitzero"`
}

// CallerOf returns the caller of the run that a node's or tool's context belongs to,
// in whichever process it runs. It reports false if no handler started the run.
// When someone else resumes a run, as an approver does, the caller stays the same.
func CallerOf(ctx context.Context) (Caller, bool) {
	run, _ := runner.Current(ctx)
	caller := settingsOf(run.Settings).Caller
	return caller, caller.User.ID != ""
}

// settings is all that the handler has to know of a run, or of a cron's runs, beyond
// what the runner does. The runner stores it.
type settings struct {
	Caller
	Metadata    metadata `json:"metadata,omitzero"`
	Modes       []string `json:"modes,omitzero"`
	Subgraphs   bool     `json:"subgraphs,omitzero"`
	Strategy    string   `json:"strategy,omitzero"`
	PauseBefore []string `json:"pause_before,omitzero"` // the client's own breakpoints
	PauseAfter  []string `json:"pause_after,omitzero"`
	StepLimit   int      `json:"step_limit,omitzero"` // the client's, if it is below the graph's
	Answered    []string `json:"answered,omitzero"`   // by the IDs that clients know

	CronInput json.RawMessage `json:"cron_input,omitzero"` // as clients are shown it

	// Host is all the settings of the run that this one resumes.
	Host json.RawMessage `json:"-"`
}

// settingsKey is the member of a run's settings that is the handler's. The others belong
// to a host that started the run itself.
const settingsKey = "server"

func (s settings) encode() (json.RawMessage, error) {
	own, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	members := map[string]json.RawMessage{}
	if len(s.Host) > 0 && (json.Unmarshal(s.Host, &members) != nil || members == nil) {
		return s.Host, nil // the host needs them as they are, and they have no room for more
	}
	members[settingsKey] = own
	return json.Marshal(members)
}

// settingsOf returns zero for settings that the handler did not write.
func settingsOf(data json.RawMessage) settings {
	var stored struct {
		Server settings `json:"server"`
	}
	if json.Unmarshal(data, &stored) != nil {
		return settings{}
	}
	return stored.Server
}

package wire

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
)

// ErrNotPending means that a resume is for an interrupt that is not there.
var ErrNotPending = errors.New("no such interrupt is pending")

// An Interrupt is a question, or all the approvals that one node waits for.
type Interrupt struct {
	// ID depends on every approval in it, so decisions reach only the list that was shown.
	ID    string          `json:"id"`
	Value json.RawMessage `json:"value"`

	Asked []graph.Interrupt `json:"-"`
}

// IsApproval reports whether it asks about calls.
func (in Interrupt) IsApproval() bool { return in.Asked[0].Question == hitl.ApprovalQuestion }

// Node returns the node of the thread's own graph that it is in.
func (in Interrupt) Node() string {
	if len(in.Asked[0].Path) > 0 {
		return in.Asked[0].Path[0]
	}
	return in.Asked[0].Node
}

// Interrupts converts those that a person can answer. It never returns nil.
func Interrupts(pending []graph.Interrupt) []Interrupt {
	shown := []Interrupt{}
	approvalsOf := map[string]int{}
	for _, in := range pending {
		if in.Wait != graph.ForAnswer {
			continue
		}
		if in.Question == hitl.ApprovalQuestion {
			node := fmt.Sprintf("%q %q", in.Path, in.Node)
			if at, ok := approvalsOf[node]; ok {
				shown[at].Asked = append(shown[at].Asked, in)
				continue
			}
			approvalsOf[node] = len(shown)
		}
		shown = append(shown, Interrupt{Value: in.Prompt, Asked: []graph.Interrupt{in}})
	}
	for i := range shown {
		shown[i].complete()
	}
	return shown
}

func (in *Interrupt) complete() {
	digest := sha256.New()
	for _, asked := range in.Asked {
		fmt.Fprintf(digest, "%q", asked.ID)
	}
	in.ID = hex.EncodeToString(digest.Sum(nil)[:16])
	if in.IsApproval() {
		in.Value = card(hitl.Requests(in.Asked))
	}
}

type action struct {
	Name        string          `json:"name"`
	Args        json.RawMessage `json:"args"`
	Description string          `json:"description,omitzero"`
}

// card returns approvals in the shape that front ends draw.
func card(requests []hitl.Request) json.RawMessage {
	type review struct {
		Name    string   `json:"action_name"`
		Allowed []string `json:"allowed_decisions"`
	}
	var value struct {
		Actions []action `json:"action_requests"`
		Reviews []review `json:"review_configs"`
	}
	for _, r := range requests {
		shown := action{Name: r.Call.Name, Args: r.Call.Args, Description: "Allow this call of " + r.Call.Name + "?"}
		if len(shown.Args) == 0 {
			shown.Args = json.RawMessage("{}")
		}
		allowed := []string{"approve", "edit", "reject"}
		if r.Attempts > 0 {
			shown.Description = "This call was cut off, and may have had its effect. Approving runs it again."
			allowed = []string{"approve", "reject"}
		}
		if r.Refusal != "" {
			shown.Description += " The last decision was refused: " + r.Refusal
		}
		value.Actions = append(value.Actions, shown)
		value.Reviews = append(value.Reviews, review{r.Call.Name, allowed})
	}
	data, _ := json.Marshal(value) // the arguments were decoded from JSON
	return data
}

// An Answer is the value that a client gave for an interrupt.
type Answer struct {
	Interrupt
	Given json.RawMessage
}

var interruptID = regexp.MustCompile(`^[0-9a-f]{32}$`)

// Match pairs a resume with what is pending. It is either an object whose keys are
// interrupt IDs, or the bare answer to the only interrupt.
func Match(pending []Interrupt, resume json.RawMessage) ([]Answer, error) {
	var byID map[string]json.RawMessage
	keyed := json.Unmarshal(resume, &byID) == nil && len(byID) > 0
	for key := range byID {
		keyed = keyed && interruptID.MatchString(key)
	}
	switch {
	case keyed:
		return MatchByID(pending, byID)
	case len(pending) == 0:
		return nil, ErrNotPending
	case len(pending) > 1:
		return nil, fmt.Errorf("%d interrupts are pending, so resume with an object whose keys are their IDs", len(pending))
	}
	return []Answer{{pending[0], resume}}, nil
}

// MatchByID pairs values with the interrupts that their keys name.
func MatchByID(pending []Interrupt, byID map[string]json.RawMessage) ([]Answer, error) {
	places := make(map[string]int, len(pending))
	for i, in := range pending {
		places[in.ID] = i
	}
	var answers []Answer
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		at, ok := places[id]
		if !ok {
			return nil, fmt.Errorf("%w: %.40q", ErrNotPending, id)
		}
		answers = append(answers, Answer{pending[at], byID[id]})
	}
	return answers, nil
}

type decision struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Edited  action `json:"edited_action"`
}

// Split returns the answer to each of the graph's interrupts that a stands for.
func (a Answer) Split(by string) ([]graph.Answer, error) {
	if !a.IsApproval() {
		return []graph.Answer{{ID: a.Asked[0].ID, Question: a.Asked[0].Question, Value: a.Given, By: by}}, nil
	}
	var given struct {
		Decisions []decision `json:"decisions"`
	}
	requests := hitl.Requests(a.Asked)
	if json.Unmarshal(a.Given, &given) != nil || len(given.Decisions) != len(requests) {
		return nil, fmt.Errorf(`the answer must be {"decisions": [...]}, with one for each of the %d actions`, len(requests))
	}
	answers := make([]graph.Answer, len(requests))
	for i, d := range given.Decisions {
		var err error
		answers[i], err = d.answer(requests[i], by)
		if err != nil {
			return nil, fmt.Errorf("decision %d: %w", i+1, err)
		}
	}
	return answers, nil
}

func (d decision) answer(r hitl.Request, by string) (graph.Answer, error) {
	switch {
	case d.Type == "approve":
		return r.Accept(by, d.Message), nil
	case d.Type == "reject":
		return r.Reject(by, d.Message), nil
	case d.Type != "edit":
		return graph.Answer{}, fmt.Errorf("its type is %.40q, and must be approve, edit or reject", d.Type)
	case cmp.Or(d.Edited.Name, r.Call.Name) != r.Call.Name:
		return graph.Answer{}, fmt.Errorf("an edit may change the arguments of %s, but not the tool", r.Call.Name)
	case IsNull(d.Edited.Args):
		return graph.Answer{}, errors.New("an edit needs edited_action.args")
	}
	return r.Edit(d.Edited.Args, by, d.Message), nil
}

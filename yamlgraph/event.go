package yamlgraph

import (
	"encoding/json"
	"time"
)

// An EventName says what an [Event] reports.
type EventName string

// The events of a run. docs/yaml.md lists the fields of each.
const (
	EventRunStart        EventName = "run.start"
	EventRunPause        EventName = "run.pause"
	EventRunResume       EventName = "run.resume"
	EventRunEnd          EventName = "run.end"
	EventNodeStart       EventName = "node.start"
	EventNodeComplete    EventName = "node.complete"
	EventNodeSkip        EventName = "node.skip"
	EventNodeError       EventName = "node.error"
	EventJudgeResult     EventName = "judge.result"
	EventLoopLimit       EventName = "loop.limit"
	EventApprovalRequest EventName = "approval.request"
	EventApprovalAccept  EventName = "approval.accept"
	EventApprovalEdit    EventName = "approval.edit"
	EventApprovalReject  EventName = "approval.reject"
	EventToolCall        EventName = "tool.call"
	EventToolResult      EventName = "tool.result"
	EventToolRefused     EventName = "tool.refused"
	EventToolDedupe      EventName = "tool.dedupe"
	EventParallelStart   EventName = "parallel.start"
	EventParallelJoin    EventName = "parallel.join"
	EventInterruptBefore EventName = "interrupt.before"
	EventInterruptAfter  EventName = "interrupt.after"
	EventArtifactKept    EventName = "artifact.kept"
)

// An Event is one line of a run's log, in the format's own terms. Its text may
// come from a model or a tool, so escape it before showing it.
type Event struct {
	Time  time.Time `json:"ts"`
	Name  EventName `json:"event"`
	Run   string    `json:"run,omitzero"` // the thread's ID
	Node  string    `json:"node,omitzero"`
	Group string    `json:"group,omitzero"`
	Visit int       `json:"visit,omitzero"`

	Tool     string          `json:"tool,omitzero"`
	Item     int             `json:"item,omitzero"` // the number of a call that needed a person
	Args     json.RawMessage `json:"args,omitzero"`
	Original json.RawMessage `json:"original,omitzero"` // the arguments before an edit
	Query    string          `json:"query,omitzero"`
	Skipped  bool            `json:"skipped,omitzero"`
	By       string          `json:"by,omitzero"`

	Score       *float64 `json:"score,omitzero"`
	Route       string   `json:"route,omitzero"`
	Suggestions []string `json:"suggestions,omitzero"`

	Status       string `json:"status,omitzero"`
	Reason       string `json:"reason,omitzero"`
	Error        string `json:"error,omitzero"`
	Artifact     string `json:"artifact,omitzero"`
	LimitReached bool   `json:"limit_reached,omitzero"`
}

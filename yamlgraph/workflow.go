package yamlgraph

import (
	"maps"
	"math"
	"slices"

	"github.com/superstep/superstep/budget"
)

// Finalize is the edge target that ends a run. No node may have it as its id.
const Finalize = "finalize"

// Unlimited is the value of a limit that the file does not set. It is the
// largest int, so it can be compared with a count but not added to.
const Unlimited = math.MaxInt

// Workflow is a file that has passed validation, with every default filled in
// and every list in file order. Only [Load] and [LoadFS] make one. Treat it as
// read-only; it is then safe for concurrent use.
type Workflow struct {
	ID          string
	Version     int
	Category    string
	Description string
	Defaults    Defaults
	// Checkpointer is "true", "memory" or "sqlite", or empty if there is none.
	// All three only permit interrupts: the host supplies the store.
	Checkpointer string
	State        []StateKey
	Groups       []Group
	Nodes        []Node
	Edges        []Edge
	// Entry is the id of the one node that no edge points to.
	Entry string
	// Artifact is the run's result file, as a clean relative path with slashes.
	Artifact string

	// Report holds the file's name and its warnings.
	Report Report

	text string // the file as UTF-8
	root *value // where each field stands
	// underWay says that a run has begun on this text, which can then no longer be mended.
	underWay bool
	channels *channelSet // shared by every graph that is compiled from it
}

// Defaults are the limits of a whole run. An int that is not set is [Unlimited].
type Defaults struct {
	MaxIterations     int // verdicts for each judge
	MaxTotalToolCalls int
	MaxWebSearchCalls int
	PassThreshold     float64 // a hint to judges, which never overrides a route
	DedupeWebSearch   bool
}

// StateKey is one entry of state_schema.
type StateKey struct {
	Name  string
	Type  string // string, integer, float, list or dict
	Merge string // append_list, sum_int, concat_str, last_write or first_write
}

// The types of state.
const (
	typeString  = "string"
	typeInteger = "integer"
	typeFloat   = "float"
	typeList    = "list"
	typeDict    = "dict"
)

// The merges. The first three need a list, an integer and a string in turn.
const (
	mergeAppendList = "append_list"
	mergeSumInt     = "sum_int"
	mergeConcatStr  = "concat_str"
	mergeLastWrite  = "last_write"
	mergeFirstWrite = "first_write"
)

// typeNeededBy returns the one type that a merge works on, or "" if it takes any.
func typeNeededBy(merge string) string {
	switch merge {
	case mergeAppendList:
		return typeList
	case mergeSumInt:
		return typeInteger
	case mergeConcatStr:
		return typeString
	default:
		return ""
	}
}

// Group is a set of nodes that run side by side.
type Group struct {
	ID       string
	Source   string // the node whose edges start the branches
	Branches []string
	Join     string // the node that runs once all branches are done
}

// Kind says what does a node's work.
type Kind string

// The kinds of node.
const (
	KindLLM   Kind = "llm"   // a model, which may call tools
	KindJudge Kind = "judge" // a model that scores the work and picks a route
	KindFunc  Kind = "func"  // Go code that the host has registered
)

// Mode says how an llm node treats tool calls.
type Mode string

// The modes.
const (
	ModeExecute Mode = "execute" // calls that need no approval run at once
	ModePlan    Mode = "plan"    // every call waits for approval
)

// Node is one step of a workflow. Its lists hold no repeats.
type Node struct {
	ID   string
	Kind Kind
	// Func is the registered name of a func node; by default its ID.
	Func string
	// Routes are the routes that a judge may choose.
	Routes []string

	Mode         Mode
	ForceTool    string // the one tool that the node must propose, if any
	MinProposals int
	MaxLoops     int // runs of this node in one run, or Unlimited
	MaxTokens    int // in one reply, or 0 to leave that to the model
	CacheSeconds int // how long its result is kept, or 0
	ExcludeTools []string
	// ToolBudgets caps calls by tool. A tool that it lacks has no cap of its own.
	ToolBudgets  map[string]int
	SystemAppend string
	// Artifact receives the node's output: a clean relative path with slashes, or empty.
	Artifact string

	// ReadsOutputs names the other nodes whose outputs it is given. If it is nil, and not
	// merely empty, the node is given all.
	ReadsOutputs []string

	Reads, Writes                   []string // names of state keys
	InterruptBefore, InterruptAfter bool
	// Group is the ID of the group that has this node as a branch, or empty.
	Group string
}

// isGate reports whether the run ends if a person rejects all that n proposes.
func (n Node) isGate() bool { return hasSideEffect(n.ForceTool) }

// Edge is one transition.
type Edge struct {
	From string
	To   string // a node's ID, or Finalize
	When Condition
	// OnCycle reports whether From can be reached again after taking this edge.
	OnCycle bool
}

// Tools returns, sorted, the tools that some node forces or has a budget above 0 for.
func (w *Workflow) Tools() []string {
	used := map[string]bool{}
	for _, n := range w.Nodes {
		// A forced tool always has such a budget.
		for tool, budget := range n.ToolBudgets {
			if budget > 0 {
				used[tool] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(used))
}

const webSearch = "web.search"

// hasSideEffect reports whether the format counts tool as changing the world.
func hasSideEffect(tool string) bool {
	switch tool {
	case "file.write", "file.delete", "shell.exec", "git.commit", "git.push", "email.send", "payment.charge":
		return true
	default:
		return false
	}
}

// Caps returns the run-wide limits, in the units of package budget.
func (w *Workflow) Caps() budget.Amounts {
	caps := budget.Amounts{}
	if limit := w.Defaults.MaxTotalToolCalls; limit != Unlimited {
		caps[budget.Calls] = int64(limit)
	}
	if limit := w.Defaults.MaxWebSearchCalls; limit != Unlimited {
		caps[budget.CallsTo(webSearch)] = int64(limit)
	}
	return caps
}

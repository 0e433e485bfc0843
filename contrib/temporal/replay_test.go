package temporal_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/internal/temporaltest"
)

var record = flag.Bool("record", false, "add the histories that testdata lacks")

// histories returns the thread's latest execution, after those that it continues.
func (r *rig) histories(t *temporal.Thread) (all []*history.History) {
	r.Helper()
	for id := ""; id != "" || all == nil; {
		h := &history.History{}
		for events := r.conn.GetWorkflowHistory(r.ctx, t.WorkflowID(), id, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			e, err := events.Next()
			r.ok(err)
			h.Events = append(h.Events, e)
		}
		all = slices.Insert(all, 0, h)
		id = h.Events[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId()
	}
	return all
}

func count(h *history.History, kind enums.EventType) (n int) {
	for _, e := range h.Events {
		if e.GetEventType() == kind {
			n++
		}
	}
	return n
}

// ended waits for the thread's workflow to end, and returns its histories. With
// -record it keeps them for TestReplay. One that is kept is never replaced, since
// it stands for workflows that are running somewhere.
func (r *rig) ended(t *temporal.Thread, name string) []*history.History {
	r.Helper()
	r.reaches(t, unscheduled)
	all := r.histories(t)
	for i, h := range all {
		file := filepath.Join("testdata", fmt.Sprintf("%s-%d.json", name, i+1))
		if _, err := os.Stat(file); *record && err != nil {
			data, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(h)
			r.ok(err)
			host, err := os.Hostname()
			r.ok(err)
			for _, mark := range []string{"@%s@", `"%s:`} {
				data = bytes.ReplaceAll(data, fmt.Appendf(nil, mark, host), fmt.Appendf(nil, mark, "host"))
			}
			r.ok(os.WriteFile(file, append(data, '\n'), 0o644))
		}
	}
	return all
}

func replay(code any, file string) error {
	replayer := worker.NewWorkflowReplayer()
	replayer.RegisterWorkflowWithOptions(code, workflow.RegisterOptions{Name: temporal.WorkflowType})
	return replayer.ReplayWorkflowHistoryFromJSONFile(temporaltest.Options("").Logger, file)
}

func TestReplay(t *testing.T) {
	changed := func(ctx workflow.Context, _ map[string]any) error {
		return workflow.ExecuteChildWorkflow(ctx, "other").Get(ctx, nil)
	}
	files, err := filepath.Glob(filepath.Join("testdata", "*.json"))
	if err != nil || len(files) < 10 {
		t.Fatalf("found %d histories: %v", len(files), err)
	}
	for _, file := range files {
		if err := replay(temporal.Drive, file); err != nil {
			t.Errorf("%s: a running workflow would break; use workflow.GetVersion: %v", file, err)
		}
		if replay(changed, file) == nil {
			t.Errorf("%s replays on other code, so it guards nothing", file)
		}
	}
}

func TestLongHistoryContinuesAsNewAndKeepsItsWork(t *testing.T) {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(temporaltest.Options("").Logger)
	env := suite.NewTestWorkflowEnvironment()
	env.RegisterWorkflowWithOptions(temporal.Drive, workflow.RegisterOptions{Name: temporal.WorkflowType})
	env.SetContinueAsNewSuggested(true)
	env.ExecuteWorkflow(temporal.WorkflowType, map[string]any{"thread": "t", "due": time.Now().Add(time.Hour)})
	next, ok := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
	if !ok {
		t.Fatalf("it ended with %v", env.GetWorkflowError())
	}
	if input := next.Input.GetPayloads()[0].GetData(); !bytes.Contains(input, []byte(`"thread":"t"`)) || bytes.Contains(input, []byte("due")) {
		t.Errorf("the next execution gets %s; want the thread, to run at once", input)
	}
}

package conformance

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

type testCase struct {
	Name, Family string
	Graph        graphSpec
	StepLimit    int `json:"step_limit"`
	Script       []operation
}

type graphSpec struct {
	Channels []struct{ Name, Type, Reducer string }
	Nodes    []nodeSpec
	Edges    [][2]string
	Barriers []struct {
		From []string
		To   string
	}
	Routers []routeSpec
}

type nodeSpec struct {
	Name        string
	Ask         []string
	Fail        int
	Writes      []writeSpec
	Goto        *routeSpec
	Graph       *graphSpec
	Defer       bool
	PauseBefore bool `json:"pause_before"`
	PauseAfter  bool `json:"pause_after"`
}

type writeSpec struct {
	To, From, Key string
	Value         json.RawMessage
	Add           int
	Text          *string
}

type routeSpec struct {
	From, On   string
	Mod, Below *int
	Branches   []struct {
		To   []string
		Send []struct{ Node, Arg, Each string }
	}
}

type operation struct {
	Op, Answer, As string
	Input, Values  json.RawMessage
	Answers        map[string]string
	Checkpoint     *int
	Expect         observation
}

// In an expectation, a nil field is unspecified.
type observation struct {
	Outcome, Error          *string
	Steps                   *[][]string
	Inner, Next, Interrupts *[]string
	Values, Committed       map[string]any
}

func loadCases(t *testing.T) (cases []testCase) {
	t.Helper()
	files := []string{"testdata/cases.jsonl", "testdata/fan-in.jsonl"}
	if file := os.Getenv("CONFORMANCE_CASES"); file != "" {
		// go test changes to the package's folder, and the path may be from the module's.
		if _, err := os.Stat(file); err != nil && !filepath.IsAbs(file) {
			file = filepath.Join("..", "..", file)
		}
		files = []string{file}
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		dec := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
		dec.DisallowUnknownFields()
		for {
			var c testCase
			if err := dec.Decode(&c); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatalf("%s, after %d cases: %v", file, len(cases), err)
			}
			cases = append(cases, c)
		}
	}
	if len(cases) == 0 {
		t.Fatalf("no cases in %v", files)
	}
	return cases
}

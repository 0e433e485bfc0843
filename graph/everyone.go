package graph

import (
	"context"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
)

// Everyone is the Scope of a [Cache] that hands one task's update to every user, thread and
// run whose task reads the same state. It is for a node whose result follows from the state
// alone, and may be seen by whoever can supply that state.
//
// A result is not kept if the node looked in its context for anything that could tell one
// caller from another: a value, present or not, or [Current], [Settings], [Safeguards] or
// a [RunEntry].
func Everyone(context.Context) string { return everyone }

const everyone = "\x00everyone"

// A watched context notes whether a node has asked who is calling it.
type watched struct {
	context.Context
	caller context.Context        // the run's; nil if the node's scope answers for what it reads
	asked  atomic.Pointer[string] // one thing that it asked for
}

func watch(ctx context.Context, a *attempt, scope string) *watched {
	w := &watched{Context: ctx}
	if strings.Contains(scope, everyone) { // A Scope may add to it.
		w.caller = a.frame.run.caller
	}
	return w
}

type (
	// watchKey finds out whether a context is watched.
	watchKey struct{}
	// An inquiry is looked up only to be seen by every watched context around a node.
	inquiry string
)

func (w *watched) Value(key any) any {
	value := w.Context.Value(key)
	if w.caller == nil {
		return value
	}
	switch key := key.(type) {
	case watchKey:
		return w
	case inquiry:
		w.asked.Store(new(string(key)))
	default:
		if w.mayIdentify(key, value) {
			w.asked.Store(new(fmt.Sprintf("a value of its context, with a key of type %T", key)))
		}
	}
	return value
}

// mayIdentify reports whether a value of the context could tell callers apart. So could its
// absence: a result that was made for nobody may hold what a restricted user must not see.
func (w *watched) mayIdentify(key, value any) bool {
	_, isSpan := value.(interface{ IsRecording() bool }) // Every traced client reads it.
	_, isContext := value.(context.Context)
	_, isIntPointer := key.(*int)
	isCancellation := isIntPointer && (isContext || value == nil) // as package context looks it up
	if isSpan || isCancellation {
		return false
	}
	return !isPlumbing(key) || w.caller.Value(key) != nil
}

// module is the start of the path of each of this library's packages.
var module = path.Dir(reflect.TypeFor[watched]().PkgPath()) + "/"

func inLibrary(name string) bool {
	return strings.HasPrefix(name, module) && !strings.Contains(name, "_test")
}

// isPlumbing reports whether a key is one that is looked up in passing by any node that runs
// an agent or makes a request. Package runner's are not: they lead to the run and its user.
func isPlumbing(key any) bool {
	t := reflect.TypeOf(key)
	if t == nil {
		return false
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	owner := t.PkgPath()
	if inLibrary(owner) {
		return owner != module+"runner"
	}
	standard := []string{"internal/nettrace", "net/http", "net/http/httptrace", "runtime/pprof", "runtime/trace"}
	return slices.Contains(standard, owner) || strings.HasPrefix(owner, "go.opentelemetry.io/")
}

// noteInquiry is called by an exported func that tells its caller about the run. This
// library's packages use those only to keep their records, so only a host's call counts.
func noteInquiry(ctx context.Context, what inquiry) {
	if ctx.Value(watchKey{}) == nil {
		return
	}
	const skip = 3 // runtime.Callers, this func and the exported one
	var pc [1]uintptr
	runtime.Callers(skip, pc[:])
	caller, _ := runtime.CallersFrames(pc[:]).Next()
	if !inLibrary(caller.Function) {
		ctx.Value(what)
	}
}

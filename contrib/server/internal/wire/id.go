// Package wire holds the shapes of LangGraph's HTTP protocol, and converts
// messages, interrupts and IDs to and from them. It does no I/O.
package wire

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/google/uuid"
)

// Clients expect UUIDs where superstep has names and numbers. Each is computed from
// what it stands for, so every server gives the same ones and none is stored.

// counterDigits is the length of a UUID's last group, which holds the number.
const counterDigits = 12

// AssistantID returns the UUID of a graph's assistant.
func AssistantID(graph string) string {
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte("superstep/assistant/"+graph)).String()
}

// RunID returns the UUID of one of a thread's runs.
func RunID(thread string, run int64) string { return numbered("run/"+thread, run) }

// ParseRunID undoes [RunID]. It fails for the run of another thread.
func ParseRunID(thread, id string) (run int64, ok bool) { return parseNumbered("run/"+thread, id) }

// CheckpointID returns the UUID of one of a thread's checkpoints, where 0 is the
// empty state before the first. They sort as text in the order of their numbers.
func CheckpointID(thread string, checkpoint int64) string {
	return numbered("checkpoint/"+thread, checkpoint)
}

// ParseCheckpointID undoes [CheckpointID].
func ParseCheckpointID(thread, id string) (checkpoint int64, ok bool) {
	return parseNumbered("checkpoint/"+thread, id)
}

// TaskID returns a UUID for the nth task of something, such as a checkpoint.
func TaskID(of string, n int) string { return numbered("task/"+of, int64(n)) }

func numbered(series string, n int64) string {
	sum := sha256.Sum256([]byte(series))
	return fmt.Sprintf("%x-%x-8%x0-8%x0-%012x", sum[:4], sum[4:6], sum[6:7], sum[7:8], n)
}

func parseNumbered(series, id string) (int64, bool) {
	if len(id) < counterDigits {
		return 0, false
	}
	n, err := strconv.ParseInt(id[len(id)-counterDigits:], 16, 64)
	return n, err == nil && n >= 0 && numbered(series, n) == id
}

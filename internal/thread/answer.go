package thread

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/backoff"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
)

// Reasons to refuse an answer. Package graph exports them.
var (
	ErrUnknownInterrupt = errors.New("no such question is pending")
	ErrBadAnswer        = errors.New("answer is not valid")
	ErrExpired          = errors.New("question has passed its deadline")
	ErrAnswered         = errors.New("question is already answered")
	ErrAnswerConflict   = fmt.Errorf("%w, and differently", ErrAnswered)
)

// MaxName is the longest key of an entry, or ID of an interrupt, that is looked up.
// It leaves room in a store's key for the path to a task.
const MaxName = 1000

// An Answer is what someone gives for an interrupt.
type Answer struct {
	ID, Question string
	Value, Mends json.RawMessage
	By           string
}

// A judge checks answers against the pending interrupts. It changes nothing.
type judge struct {
	reader  Reader
	pending *Survey
	run     int64
	now     int64
	given   map[string]*record.Reply
}

func newJudge(r Reader, h *Head) *judge {
	return &judge{reader: r, pending: h.Survey(), run: h.Root.Last.Run, now: time.Now().UnixMicro()}
}

func (j *judge) reply(in *Asked, at int64, value []byte, by string) *record.Reply {
	return &record.Reply{ID: in.ID, Run: j.run, Path: in.Path, Node: in.Node, Question: in.Question,
		Prompt: in.Prompt, Value: value, By: by, Asked: in.Asked, At: at}
}

func (in *Asked) expiredAt(now int64) bool { return in.Deadline != 0 && now >= in.Deadline }

// accept returns the replies that the answers make, or the first refusal.
func (j *judge) accept(ctx context.Context, answers []Answer) ([]*record.Reply, error) {
	replies := make([]*record.Reply, len(answers))
	for i, a := range answers {
		var err error
		replies[i], err = j.acceptOne(ctx, a)
		if err != nil {
			return nil, fmt.Errorf("interrupt %.64q: %w", a.ID, err)
		}
		if len(answers) > 1 {
			set(&j.given, a.ID, replies[i])
		}
	}
	return replies, nil
}

func (j *judge) acceptOne(ctx context.Context, a Answer) (*record.Reply, error) {
	value, err := storedValue(a.Value, a.Mends)
	if err != nil {
		return nil, err
	}
	in := j.pending.find(a.ID)
	switch {
	case j.given[a.ID] != nil:
		return nil, refusal(j.given[a.ID], value)
	case in == nil || in.Wait != record.ForAnswer:
		return nil, j.notPending(ctx, a.ID, value)
	case in.expiredAt(j.now):
		return nil, ErrExpired
	case a.Question != "" && a.Question != in.Question:
		return nil, fmt.Errorf("%w: it is for question %q, but %q was asked", ErrBadAnswer, a.Question, in.Question)
	}
	schema, err := ParseSchema(in.Schema)
	if err == nil {
		err = schema.Check(value)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadAnswer, err)
	}
	return j.reply(in, j.now, value, a.By), nil
}

// storedValue checks JSON from outside, and joins it to its mends.
func storedValue(text, mends []byte) ([]byte, error) {
	var compact bytes.Buffer
	err := json.Compact(&compact, bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil || !utf8.Valid(text) || len(mends) > 0 && !json.Valid(mends) {
		return nil, fmt.Errorf("%w: its value is not JSON", ErrBadAnswer)
	}
	return codec.Join(compact.Bytes(), mends), nil
}

func (j *judge) notPending(ctx context.Context, id string, value []byte) error {
	if len(id) > MaxName {
		return refusal(nil, value)
	}
	earlier, err := j.reader.Reply(ctx, id)
	if err != nil {
		return err
	}
	return refusal(earlier, value)
}

// refusal says why an interrupt that was settled by earlier, if at all, cannot take value.
func refusal(earlier *record.Reply, value []byte) error {
	switch {
	case earlier == nil:
		return fmt.Errorf("%w; an answer takes the ID of one of the thread's Interrupts", ErrUnknownInterrupt)
	case earlier.Value == nil:
		return ErrExpired
	case !bytes.Equal(earlier.Value, value):
		return ErrAnswerConflict
	}
	return ErrAnswered
}

// Claim returns the op that succeeds only for the first to settle id.
func Claim(id string) checkpoint.Op {
	op := record.Put(record.Claims+id, &record.Claim{Token: rand.Text()}, 32)
	op.New = true
	return op
}

// Letters checks answers against a thread as it now stands, and returns the records
// that leave them in its inbox. Posting those fails if someone else has been first.
func Letters(ctx context.Context, store checkpoint.Store, id string, answers []Answer) (letters []checkpoint.Record, _ error) {
	r := Reader{Source: store, ID: id}
	h, err := Load(ctx, r)
	if err != nil {
		return nil, err
	}
	replies, err := newJudge(r, h).accept(ctx, answers)
	for _, reply := range replies {
		letters = append(letters, record.Posted(Claim(reply.ID)), reply.Post())
	}
	return letters, err
}

// PostAnswers leaves answers in a thread's inbox, and marks it due. It needs no
// lease. If any of them is refused, none is left.
func PostAnswers(ctx context.Context, store checkpoint.Store, id string, answers []Answer) (checkpoint.Thread, error) {
	return PostInTurn(ctx, store, id, nil, func(checkpoint.Thread, [][]checkpoint.Record, int64) (*checkpoint.Post, error) {
		letters, err := Letters(ctx, store, id, answers)
		if len(letters) == 0 {
			return nil, err
		}
		return &checkpoint.Post{Records: letters, Due: time.Now()}, nil
	})
}

// PostInTurn makes a post that depends on what the thread holds, and so on no
// other post coming between. prepare is given the ranges' records, and may be called
// again. Posts are numbered from 1, and it is told this one's number.
func PostInTurn(ctx context.Context, store checkpoint.Store, id string, ranges []checkpoint.Range,
	prepare func(info checkpoint.Thread, found [][]checkpoint.Record, number int64) (*checkpoint.Post, error),
) (checkpoint.Thread, error) {
	lastSeen, stuck := int64(-1), 0
	for tries := 1; ; tries++ {
		info, found, err := store.Read(ctx, id, ranges...)
		if errors.Is(err, checkpoint.ErrNotFound) {
			info, found = checkpoint.Thread{ID: id}, make([][]checkpoint.Record, len(ranges))
		} else if err != nil {
			return info, err
		}
		post, err := prepare(info, found, info.Posts+1)
		if post == nil || err != nil {
			return info, err
		}
		// Losing to another post is soon cured. A key that stays taken with no post between
		// is a claim whose reply has been lost.
		if info.Posts == lastSeen {
			stuck++
		}
		if stuck > 3 {
			return info, missing("the reply to a question that has been answered")
		}
		lastSeen = info.Posts
		post.Guarded, post.Posts = true, info.Posts
		info, err = store.Post(ctx, id, *post)
		if !errors.Is(err, checkpoint.ErrExists) {
			return info, err
		}
		if tries > 1 && !backoff.Sleep(ctx, backoff.Busy.After(tries-1)) {
			return info, ctx.Err()
		}
	}
}

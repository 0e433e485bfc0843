package hitl

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/superstep/superstep/budget"
)

// digest hashes parts so that no two lists collide.
func digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%.16x", h.Sum(nil))
}

// proposals returns the entries that calls start as. The gate's funcs are called
// here, since they must not run inside a transaction.
func (b *batch) proposals(key string, calls []Call) []*entry {
	entries := make([]*entry, len(calls))
	parts := make([]string, 0, 2*len(calls))
	for i, c := range calls {
		// Inside another call, keys come from that call, whichever task runs it.
		c.Key = digest(cmp.Or(b.outer.key, b.task.Key), key, strconv.Itoa(i))
		entries[i] = b.proposal(c)
		parts = append(parts, entries[i].Name, string(entries[i].Args))
	}
	sum := digest(parts...)
	for _, e := range entries {
		e.Batch = sum
	}
	return entries
}

// proposal returns the entry of one call. It has a Status only if the gate refuses it.
func (b *batch) proposal(c Call) *entry {
	e := &entry{Record: Record{Call: c, Path: b.task.Path, Node: b.task.Node}, Branch: b.task.Branch, Timeout: b.ApprovalTimeout}
	e.ID, e.Name = validText(c.ID), validText(c.Name)
	var err error
	e.Args, err = compact(c.Args)
	var j judgement
	switch {
	case err != nil:
		j = judgement{status: Invalid, refusal: err}
	case c.Name == "" || c.Name != e.Name:
		j = judgement{status: Invalid, refusal: errors.New("its name is empty, or not UTF-8")}
	default:
		j = b.judge(e.Call)
	}
	e.Ask, e.Terms = j.needsPerson, j.terms
	if j.refusal != nil {
		e.Status, e.Error = j.status, validText(j.refusal.Error())
	}
	return e
}

// A judgement is what a gate makes of a call.
type judgement struct {
	needsPerson bool
	terms       terms
	refusal     error
	status      Status // for a call that is refused
}

func (b *batch) judge(c Call) judgement {
	if b.Validate != nil {
		if err := b.Validate(c.lent()); err != nil {
			return judgement{refusal: err, status: Invalid}
		}
	}
	permission := Ask
	if b.Policy != nil {
		permission = b.Policy(c.lent())
	}
	if permission == Deny {
		return judgement{refusal: errors.New("the policy denies it"), status: Denied}
	}
	t, err := b.termsOf(c)
	if err != nil {
		return judgement{refusal: err, status: Invalid}
	}
	return judgement{needsPerson: permission != Allow, terms: t}
}

// terms follow from a call's final arguments.
type terms struct {
	Charge   budget.Amounts `json:"charge,omitzero"`
	Identity string         `json:"identity,omitzero"` // what its duplicates share; "" if it has none
}

func (b *batch) termsOf(c Call) (terms, error) {
	t := terms{Charge: budget.Amounts{budget.Calls: 1, budget.CallsTo(c.Name): 1}}
	if b.Cost != nil {
		for unit, n := range b.Cost(c.lent()) {
			if n < 0 || n > math.MaxInt64-t.Charge[unit] {
				return terms{}, fmt.Errorf("with these arguments it would cost %d %q, which cannot be charged", n, unit)
			}
			t.Charge[unit] += n
		}
	}
	// Waiting for a duplicate from inside a call that has its own could deadlock.
	if b.Dedupe != nil && !b.outer.shared {
		same := b.Dedupe(c.lent())
		if same != "" {
			t.Identity = digest(c.Name, same, string(b.result.Text))
		}
	}
	return t, nil
}

// validText makes s fit to store.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

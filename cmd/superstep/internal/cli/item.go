package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/hitl"
)

// An item is a call that waits for a person.
type item struct {
	Item       int             `json:"item"`
	Node       string          `json:"node"`
	Tool       string          `json:"tool"`
	Args       json.RawMessage `json:"args"`
	BudgetLeft budget.Amounts  `json:"budget_left"`
	// Doubt says why a call that was accepted before may or may not have had its effect.
	Doubt string `json:"doubt,omitzero"`
	// Refusal says why an edit was not taken.
	Refusal string `json:"refusal,omitzero"`
}

func itemsOf(requests []hitl.Request) []item {
	items := []item{}
	for _, r := range requests {
		next := item{Item: r.Number, Node: r.Node, Tool: r.Call.Name, Args: r.Call.Args, BudgetLeft: budget.Amounts{}, Doubt: r.Doubt, Refusal: r.Refusal}
		maps.Copy(next.BudgetLeft, r.Budget.Left)
		items = append(items, next)
	}
	return items
}

func printItems(p printer, items []item) {
	for i, it := range items {
		p.heading(fmt.Sprintf("Item %d: %s, from %s", it.Item, it.Tool, it.Node))
		printArguments(p, it.Args)
		if it.Doubt != "" {
			p.linef("  It was started before and may have had its effect: %s. Accepting runs it again.", it.Doubt)
		}
		if it.Refusal != "" {
			p.linef("  The last edit was not taken (%s)", it.Refusal)
		}
		lastOfNode := i+1 == len(items) || items[i+1].Node != it.Node
		if len(it.BudgetLeft) == 0 || !lastOfNode {
			continue
		}
		var left []string
		for _, unit := range slices.Sorted(maps.Keys(it.BudgetLeft)) {
			left = append(left, fmt.Sprint(it.BudgetLeft[unit], " ", unitName(unit)))
		}
		p.heading(fmt.Sprintf("Budget left for %s, if all its items run: %s", it.Node, strings.Join(left, ", ")))
	}
}

// printArguments prints every member of a call's arguments, in full and in order, even
// one that is there twice: nothing that is approved may be out of sight.
func printArguments(p printer, args json.RawMessage) {
	decoder := json.NewDecoder(bytes.NewReader(args))
	open, _ := decoder.Token()
	if open != json.Delim('{') {
		p.linef("    %s", args)
		return
	}
	for decoder.More() {
		var value json.RawMessage
		name, err := decoder.Token()
		if err == nil {
			err = decoder.Decode(&value)
		}
		if err != nil {
			p.linef("    %s", args)
			return
		}
		var text string
		_ = json.Unmarshal(value, &text) // any other type leaves it empty
		switch {
		case text == "":
			p.linef("    %s: %s", name, value)
		case strings.Contains(text, "\n"):
			p.linef("    %s:", name)
			p.block("      ", text)
		default:
			p.linef(`    %s: "%s"`, name, text)
		}
	}
}

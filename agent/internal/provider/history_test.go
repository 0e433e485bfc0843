package provider

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/agent"
)

// randomHistory returns a valid history with what providers object to.
func randomHistory(random *rand.Rand) (history []agent.Message) {
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	files := func() []agent.File {
		return slices.Repeat([]agent.File{{MediaType: pick("image/png", "text/plain"), Data: []byte("x")}}, random.IntN(2))
	}
	for range 1 + random.IntN(8) {
		if random.IntN(2) == 0 {
			history = append(history, agent.Message{Role: agent.RoleUser, Text: pick("", " ", "Hi"), Files: files(), ID: "private"})
			continue
		}
		m := agent.Message{Role: agent.RoleAssistant, Text: pick("", "\n", "Yes"), Opaque: []agent.Opaque{{Provider: pick("own", "other")}}, ID: "private"}
		for i := range random.IntN(3) {
			m.Calls = append(m.Calls, agent.ToolCall{ID: fmt.Sprint(pick("call_", "fn.x:"), i), Name: pick("a.b", "検索")})
		}
		history = append(history, m)
		for _, c := range slices.Backward(m.Calls) {
			history = append(history, agent.ToolMessage(agent.ToolResult{CallID: c.ID, Files: files()}))
		}
	}
	return history
}

// objection returns the first rule that a fitted history breaks.
func objection(f fitter, fitted []agent.Message) string {
	if err := (agent.Request{Messages: fitted}).Validate(); err != nil {
		return err.Error()
	}
	if fitted[0].Role != agent.RoleUser || fitted[len(fitted)-1].Role == agent.RoleAssistant {
		return "it begins or ends with the wrong speaker"
	}
	legal, legalID := regexp.MustCompile(`^[\w-]{1,64}$`), regexp.MustCompile(`^[\w-]{1,64}$`)
	if f.quirks.Has(ShortIDs) {
		legalID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)
	}
	seen := map[string]bool{}
	for i, m := range fitted {
		switch {
		case m.ID != "" || len(m.Opaque) > 0 && m.Opaque[0].Provider != "own":
			return "it holds what is not for this provider"
		case Blank(m.Text) && len(m.Files)+len(m.Calls)+len(m.Results) == 0:
			return "a turn is empty"
		case f.quirks.Has(Alternate) && i > 0 && m.Role != agent.RoleTool && (m.Role == agent.RoleUser) != (fitted[i-1].Role == agent.RoleAssistant):
			return "the speakers do not take turns"
		}
		for _, c := range m.Calls {
			if seen[c.ID] || !legalID.MatchString(c.ID) || !legal.MatchString(c.Name) {
				return "a call has a bad ID or name"
			}
			seen[c.ID] = true
		}
	}
	return ""
}

func TestAnyHistoryIsMadeAcceptable(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	images := func(history []agent.Message) int {
		return len(slices.DeleteFunc(slices.Collect(allFiles(history)), IsText))
	}
	for range 2000 {
		history := randomHistory(random)
		stored := JSON(history)
		f := fitter{owner: "own", names: toolNames{}, filesInResults: random.IntN(2) == 0, quirks: Quirk(random.Uint32()) & (ShortIDs | Alternate)}
		fitted := f.fit(history)
		if why := objection(f, fitted); why != "" {
			t.Fatalf("%s: %s became %s", why, stored, JSON(fitted))
		}
		if JSON(history) != stored || images(fitted) != images(history) {
			t.Fatalf("%s was changed, or lost an image in %s", stored, JSON(fitted))
		}

		// The next request begins with this one, or the cache is of no use.
		history = append(history, agent.UserMessage("Go on."))
		fitted = f.fit(history)
		next := f.fit(append(history, agent.Message{Role: agent.RoleAssistant, Text: "Done."}))
		if diff := cmp.Diff(fitted, next[:len(fitted)]); diff != "" {
			t.Fatal(diff)
		}
	}
}

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/superstep/superstep/state"
)

// coverage is how much of the question a draft covers.
type coverage struct {
	Score int        // out of 100
	Gaps  [][]string // groups of terms that no one passage has
}

// assess wants each term mentioned, and each pair of them in one passage, since
// a question is mostly about how its terms bear on each other.
func assess(passages []passage, terms []string) (c coverage) {
	var wanted [][]string
	for i, term := range terms {
		wanted = append(wanted, []string{term})
		for _, earlier := range terms[:i] {
			wanted = append(wanted, []string{earlier, term})
		}
	}
	for _, group := range wanted {
		if !slices.ContainsFunc(passages, func(p passage) bool { return p.covers(group) }) {
			c.Gaps = append(c.Gaps, group)
		}
	}
	c.Score = 100 * (len(wanted) - len(c.Gaps)) / len(wanted)
	return c
}

func describe(gaps [][]string) string {
	var parts []string
	for _, group := range gaps[:min(len(gaps), 4)] {
		parts = append(parts, strings.Join(group, " with "))
	}
	if more := len(gaps) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("%d more", more))
	}
	return strings.Join(parts, ", ")
}

// choose begins a draft with the best few passages of each kind. It revises one
// by adding the best few that fill a gap.
func choose(found, previous []passage, terms []string) []passage {
	const few = 3
	best := slices.SortedStableFunc(slices.Values(found), func(a, b passage) int { return cmp.Compare(b.Score, a.Score) })
	chosen, taken := previous, map[string]int{}
	for _, p := range best {
		repeats := slices.ContainsFunc(chosen, func(other passage) bool { return other.Text == p.Text })
		if taken[p.Kind] < few && !repeats && (previous == nil || slices.ContainsFunc(assess(chosen, terms).Gaps, p.covers)) {
			chosen = append(chosen, p)
			taken[p.Kind]++
		}
	}
	return chosen
}

func render(s state.Snapshot, dir string) string {
	var b strings.Builder
	c := verdict.Get(s)
	fmt.Fprintf(&b, "# %s\n\nPassages from %s, best first. They cover %d%% of the question's terms and pairs of terms, after %d of at most %d drafts.\n",
		plain(question.Get(s)), plain(dir), c.Score, round.Get(s), maxRounds)
	for _, section := range [][2]string{{docs, "What the documentation says"}, {code, "What the code does"}, {tests, "What the tests show"}} {
		heading := "\n## " + section[1] + "\n"
		for _, p := range draft.Get(s) {
			if p.Kind == section[0] {
				fence := "```"
				for strings.Contains(p.Text, fence) {
					fence += "`"
				}
				fmt.Fprintf(&b, "%s\n**%s-%d** mentions %s.\n\n%s\n%s\n%[5]s\n", heading, plain(p.place()), p.Last, strings.Join(p.Terms, ", "), fence, p.Text)
				heading = ""
			}
		}
	}
	limits := notes.Get(s)
	if len(draft.Get(s)) == 0 {
		limits = append(limits, "Nothing in the folder mentions the question's terms.")
	} else if len(c.Gaps) > 0 {
		limits = append(limits, "No passage here has "+describe(c.Gaps)+".")
	}
	if len(limits) > 0 {
		b.WriteString("\n## What is missing\n\n")
	}
	for _, limit := range limits {
		fmt.Fprintf(&b, "- %s\n", plain(limit))
	}
	return b.String()
}

// plain keeps text from being read as Markdown or HTML.
func plain(text string) string {
	return strings.NewReplacer(`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "<", `\<`, "&", `\&`, "\n", " ", "\r", " ", "__", `\_\_`).Replace(text)
}

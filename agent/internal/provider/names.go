package provider

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"
)

const maxName = 64

// legalName maps a name into [a-zA-Z0-9_-]{1,64}. It depends on the name alone,
// so a history reads the same whichever tools are on offer.
func legalName(name string) string {
	plain := strings.ReplaceAll(name, ".", "__")
	legal := strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, plain)
	if legal == plain && legal != "" && len(legal) <= maxName {
		return legal
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.*s_%x", maxName-9, legal, sum[:4])
}

// toolNames maps legal names back to the first name that each stood for.
type toolNames map[string]string

func (n toolNames) add(name string) (legal string) {
	legal = legalName(name)
	if _, taken := n[legal]; !taken {
		n[legal] = name
	}
	return legal
}

// stored returns the caller's name for the tool that a model called. Some models
// leak their own notation into the name, as in "functions.find<|channel|>json".
func (n toolNames) stored(called string) string {
	bare, _, _ := strings.Cut(called, "<|")
	for _, namespace := range []string{"functions.", "default_api.", "default_api:"} {
		bare = strings.TrimPrefix(bare, namespace)
	}
	return cmp.Or(n[called], n[strings.TrimSpace(bare)], called)
}

// callIDs counts the uses of each ID. Some servers give calls no ID, or the same
// ones in every turn, while others insist that no two are alike.
type callIDs map[string]int

func (used callIDs) unique(id string) string {
	candidate := id
	for used[candidate] > 0 {
		used[id]++
		candidate = fmt.Sprintf("%.*s_%d", maxName-9, id, used[id])
	}
	used[candidate] = 1
	return candidate
}

// shortID maps an ID to nine letters and digits, which is all that Mistral takes.
func shortID(id string) string {
	sum := sha256.Sum256([]byte(id))
	return base32.StdEncoding.EncodeToString(sum[:])[:9]
}

// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxLength bounds the quadratic comparison; nobody types a longer name.
const maxLength = 128

// Nearest returns the candidate closest to word, if one is close enough to be
// a likely typo: one edit for every three letters, at least one and at most
// three. Case is ignored, and swapping two neighbours is one edit. Ties go to
// the candidate that sorts first, so a map's keys give a stable answer.
func Nearest(word string, candidates iter.Seq[string]) (string, bool) {
	if utf8.RuneCountInString(word) > maxLength {
		return "", false
	}
	typed := []rune(strings.ToLower(word))
	best, limit, found := "", min(max(len(typed)/3, 1), 3), false
	for candidate := range candidates {
		n := utf8.RuneCountInString(candidate)
		if candidate == word || n > len(typed)+limit || n < len(typed)-limit {
			continue
		}
		d := distance(typed, []rune(strings.ToLower(candidate)))
		if d > limit || d >= max(n, len(typed)) { // the latter have nothing in common
			continue
		}
		if !found || d < limit || candidate < best {
			best, limit, found = candidate, d, true
		}
	}
	return best, found
}

// SameLetters reports whether two names differ only in case and punctuation.
func SameLetters(a, b string) bool { return strings.EqualFold(letters(a), letters(b)) }

// Fold returns a key that is the same for names with the [SameLetters].
func Fold(name string) string { return strings.ToLower(strings.ToUpper(letters(name))) }

func letters(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPunct(r) || unicode.IsSpace(r) {
			return -1
		}
		return r
	}, name)
}

// distance is the optimal string alignment distance.
func distance(a, b []rune) int {
	width := len(b) + 1
	rows := make([]int, 3*width)
	older, prev, row := rows[:width], rows[width:2*width], rows[2*width:]
	for j := range prev {
		prev[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			replace := prev[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, prev[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, prev, row = prev, row, older
	}
	return prev[len(b)]
}

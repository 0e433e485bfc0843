package main

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxTerms = 12

var stopWords = strings.Fields(`a about after all an and any are as at be before between but by can could did do does
	for from get gets happen happens has have how i if in into is it its me my not of on or our should so than that the their
	them then there these they this to use used was we were what when where which while who why will with work works would you`)

// termsOf returns the stems of the words in text that are worth looking for.
func termsOf(text string) (found []string) {
	for _, word := range strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) }) {
		if term := stem(word); len(word) > 1 && !slices.Contains(stopWords, word) && !slices.Contains(found, term) && len(found) < maxTerms {
			found = append(found, term)
		}
	}
	return found
}

// stem cuts an English ending. A term matches any word that begins with it.
func stem(word string) string {
	for _, ending := range []string{"lation", "ation", "ling", "ing", "ies", "ren", "led", "ed", "es", "ly", "s"} {
		if root, ok := strings.CutSuffix(word, ending); ok && len(root) >= 4 && !strings.HasSuffix(word, "ss") {
			return root
		}
	}
	return word
}

// mentions counts the words of text that begin with term, in camelCase too.
// lower is text in lower case.
func mentions(text, lower, term string) (n int) {
	for at := 0; ; at += len(term) {
		i := strings.Index(lower[at:], term)
		if i < 0 {
			return n
		}
		at += i
		before, _ := utf8.DecodeLastRuneInString(lower[:at])
		if before < 'a' || before > 'z' || len(text) == len(lower) && text[at] != lower[at] {
			n++
		}
	}
}

// Package termtext makes untrusted text safe to print on a terminal.
//
// Whatever could move the cursor, reorder a line or hide in it is shown as a Go
// escape such as \x1b or \u202e: control codes, bidirectional overrides,
// invisible characters and bytes that are not UTF-8. Nothing is dropped, so the
// reader sees that it was there. Text in any script is left as it is.
//
// No state is kept between calls, so a stream may be cleaned piece by piece.
package termtext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Line returns s as one printable line; its line breaks and tabs are escaped too.
func Line(s string) string {
	return escape(s, "", goEscape)
}

// Block returns s with its line breaks and tabs kept, and prefix at the start
// of every line. A visible prefix stops the text from posing as the program's
// own output.
func Block(s, prefix string) string {
	var b strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(s, "\r\n", "\n")) {
		b.WriteString(prefix)
		b.WriteString(escape(line, "\n\t", goEscape))
	}
	return b.String()
}

// JSON returns a valid JSON text with the same value and nothing unsafe in it.
// encoding/json alone lets C1 controls and bidirectional overrides through.
func JSON(text []byte) []byte {
	// In valid JSON a raw carriage return can only be white space.
	return []byte(escape(strings.ReplaceAll(string(text), "\r", ""), "\n\t", jsonEscape))
}

// Clip cuts s to at most n characters, and marks a cut with "...". Clip before
// escaping, so that no escape is cut in half.
func Clip(s string, n int) string {
	for i := range s {
		if n <= 0 {
			return s[:i] + "..."
		}
		n--
	}
	return s
}

// escape rewrites the unsafe characters of s other than those in keep. The
// spell function is given one character, or one byte that is not UTF-8.
func escape(s, keep string, spell func(string) string) string {
	var b strings.Builder
	copied, before := 0, ' '
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		invalid := r == utf8.RuneError && size == 1
		if invalid || hidden(r) && !strings.ContainsRune(keep, r) && !shapes(before, r, s[i+size:]) {
			b.WriteString(s[copied:i])
			b.WriteString(spell(s[i : i+size]))
			copied, r = i+size, ' '
		}
		before = r
		i += size
	}
	if copied == 0 {
		return s
	}
	return b.String() + s[copied:]
}

// hidden reports whether a terminal would obey r, or show nothing for it.
func hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp,
		unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) &&
		!unicode.Is(unicode.Prepended_Concatenation_Mark, r)
}

// shapes reports whether the invisible r only shapes its neighbours, as joiners
// do in Persian, Indic scripts and emoji. Beside ASCII, or in a run, it could
// only be there to hide something.
func shapes(before, r rune, rest string) bool {
	visible := func(r rune) bool { return r >= utf8.RuneSelf && r != utf8.RuneError && !hidden(r) }
	if r == '\u200c' || r == '\u200d' {
		after, _ := utf8.DecodeRuneInString(rest)
		return (visible(before) || before == '\ufe0f') && visible(after)
	}
	return unicode.Is(unicode.Variation_Selector, r) && visible(before)
}

func goEscape(char string) string {
	switch r, _ := utf8.DecodeRuneInString(char); {
	case r == '\n':
		return `\n`
	case r == '\r':
		return `\r`
	case r == '\t':
		return `\t`
	case len(char) == 1:
		return fmt.Sprintf(`\x%02x`, char[0])
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04x`, r)
	default:
		return fmt.Sprintf(`\U%08x`, r)
	}
}

func jsonEscape(char string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(char)) {
		fmt.Fprintf(&b, `\u%04x`, unit)
	}
	return b.String()
}

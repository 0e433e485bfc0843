package codec

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// A scanner takes JSON apart without decoding it, which package encoding/json does
// many times more slowly. After its first fault it finds nothing more.
type scanner struct {
	data   []byte
	copied string // data again, if strings are to be cut from it to spare allocations
	at     int
	failed bool
}

func (in *scanner) fail() { in.failed = true }

// peek skips space and returns the next byte, or 0 at the end.
func (in *scanner) peek() byte {
	for ; in.at < len(in.data) && !in.failed; in.at++ {
		c := in.data[in.at]
		if c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return c
		}
	}
	return 0
}

func (in *scanner) expect(c byte) {
	if in.peek() != c {
		in.fail()
		return
	}
	in.at++
}

// finished reports whether all the data has been read with no fault.
func (in *scanner) finished() bool { return in.peek() == 0 && in.at == len(in.data) && !in.failed }

// hasPart moves to part i of the array or object that has been opened, or else past
// the byte that ends it.
func (in *scanner) hasPart(i int, end byte) bool {
	if in.peek() == end {
		in.at++
		return false
	}
	if i > 0 {
		in.expect(',')
	}
	return !in.failed
}

// name reads a member's name, and the colon.
func (in *scanner) name() string {
	name := in.text()
	in.expect(':')
	return name
}

// text reads a string.
func (in *scanner) text() string {
	quoted := in.quoted()
	if in.failed {
		return ""
	}
	content := quoted[1 : len(quoted)-1]
	switch {
	case bytes.IndexByte(content, '\\') >= 0:
		return in.unescape(quoted)
	case in.copied != "":
		return in.copied[in.at-1-len(content) : in.at-1]
	default:
		return string(content)
	}
}

func (in *scanner) unescape(quoted []byte) string {
	var text string
	if json.Unmarshal(quoted, &text) != nil {
		in.fail()
	}
	return text
}

// quoted reads a string, and returns it as it is written.
func (in *scanner) quoted() []byte {
	in.expect('"')
	start := in.at - 1
	for ; in.at < len(in.data) && !in.failed; in.at++ {
		switch in.data[in.at] {
		case '\\':
			in.at++
		case '"':
			in.at++
			return in.data[start:in.at]
		}
	}
	in.fail()
	return nil
}

// value reads any value. It returns the value as it is written, and how deeply
// arrays and objects nest in it. It checks only that brackets and quotes close.
func (in *scanner) value() (text []byte, height int) {
	in.peek()
	start, open := in.at, 0
	for in.at < len(in.data) && !in.failed {
		c := in.data[in.at]
		if open == 0 && (c == ',' || c == ']' || c == '}') {
			break
		}
		switch c {
		case '"':
			in.quoted()
			continue
		case '[', '{':
			open++
			height = max(height, open)
		case ']', '}':
			open--
		}
		in.at++
	}
	if open > 0 || in.at == start || in.failed {
		in.fail()
		return nil, 0
	}
	return in.data[start:in.at], height
}

// EmbeddableDepth leaves room for the records and replies that JSON is put inside.
const EmbeddableDepth = maxDepth - 100

// Embeddable reports whether text is JSON that can be read again as a part of other JSON.
func Embeddable(text []byte) bool { return json.Valid(text) && !TooDeepToEmbed(text) }

// TooDeepToEmbed is the part of [Embeddable] that is left to check of valid JSON.
func TooDeepToEmbed(text []byte) bool {
	return len(text) > 2*EmbeddableDepth && heightOf(text) > EmbeddableDepth
}

// heightOf returns how deeply arrays and objects nest in valid JSON.
func heightOf(text []byte) int {
	in := scanner{data: text}
	_, height := in.value()
	return height
}

// appendQuoted writes text as a JSON string.
func appendQuoted(out []byte, text string) []byte {
	for i := range len(text) {
		c := text[i]
		if c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf {
			quoted, _ := marshal(text) // any string can be marshalled
			return append(out, quoted...)
		}
	}
	out = append(out, '"')
	out = append(out, text...)
	return append(out, '"')
}

// appendComma separates the next part of an array or object from the last, if any.
func appendComma(out []byte) []byte {
	last := out[len(out)-1]
	if last == '[' || last == '{' {
		return out
	}
	return append(out, ',')
}

// appendName begins the next member of an object.
func appendName(out []byte, name string) []byte {
	return append(appendQuoted(appendComma(out), name), ':')
}

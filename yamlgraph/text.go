package yamlgraph

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// readText sets c.text to source as UTF-8 with LF line ends and no byte order
// mark. The parser could decode most of this itself, but it gives no position
// for a bad character, and findings must quote the same text that it read.
func readText(c *collector, source []byte) {
	var text string
	if len(source) <= maxEncodedSize {
		text = strings.TrimLeft(toUTF8(source), "\ufeff")
		text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	}
	if len(source) > maxEncodedSize || len(text) > maxFileSize {
		c.errorf(CodeYAMLParseError, fileStart(), "", "the file is larger than the limit of %d MiB", maxFileSize>>20).
			fix("split the workflow, or share repeated text with an anchor")
		return
	}
	c.text = text
	at := fileStart()
	for i, r := range text {
		switch {
		case r == '\n':
			at = position{at.line + 1, 0}
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
			c.errorf(CodeYAMLParseError, at, "", "the text here is not valid UTF-8 or UTF-16").
				fix("save the file as UTF-8")
			return
		case !permitted(r):
			c.errorf(CodeYAMLParseError, at, "", "the character %U is not allowed in a YAML file", r).
				fix(`remove it, or write it as \u%04X inside double quotes`, r)
			return
		}
		at.column++
	}
}

func permitted(r rune) bool {
	control := r < ' ' && r != '\t' || 0x7f <= r && r <= 0x9f && r != 0x85
	return !control && r != 0xfffe && r != 0xffff && !strings.ContainsRune(standIns, r)
}

// toUTF8 tells the encoding as YAML does: by a byte order mark, or else by the
// zero bytes of an ASCII first character. Damage becomes a byte that is not UTF-8.
func toUTF8(source []byte) string {
	starts := func(offset int, prefix string) bool {
		return len(source) >= offset && bytes.HasPrefix(source[offset:], []byte(prefix))
	}
	switch {
	case starts(0, "\x00\x00\xfe\xff"), starts(0, "\x00\x00\x00"):
		return fromUnits(source, 4, binary.BigEndian)
	case starts(0, "\xff\xfe\x00\x00"), starts(1, "\x00\x00\x00"):
		return fromUnits(source, 4, binary.LittleEndian)
	case starts(0, "\xfe\xff"), starts(0, "\x00"):
		return fromUnits(source, 2, binary.BigEndian)
	case starts(0, "\xff\xfe"), starts(1, "\x00"):
		return fromUnits(source, 2, binary.LittleEndian)
	default:
		return string(source)
	}
}

func fromUnits(source []byte, width int, order binary.ByteOrder) string {
	text := make([]byte, 0, len(source)/width)
	for len(source) >= width {
		r, size := rune(order.Uint16(source)), width
		if width == 4 {
			r = rune(order.Uint32(source))
		} else if utf16.IsSurrogate(r) && len(source) >= 4 {
			if pair := utf16.DecodeRune(r, rune(order.Uint16(source[2:]))); pair != utf8.RuneError {
				r, size = pair, 4
			}
		}
		if !utf8.ValidRune(r) {
			break
		}
		text = utf8.AppendRune(text, r)
		source = source[size:]
	}
	if len(source) > 0 {
		text = append(text, 0xff)
	}
	return string(text)
}

// The parser follows YAML 1.1 in ending a line at NEL, LS and PS; editors and
// YAML 1.2 do not. Left alone, pasted text would break a prompt and shift line
// numbers, and a field could hide in what looks like a comment. So the parser
// is shown stand-ins, which Unicode reserves for a program's internal use.
const (
	falseBreaks = "\u0085\u2028\u2029"
	standIns    = "\ufdd0\ufdd1\ufdd2"
)

// swap replaces each character of from with its counterpart in to.
func swap(s, from, to string) string {
	for i, r := range []rune(from) {
		s = strings.ReplaceAll(s, string(r), string([]rune(to)[i]))
	}
	return s
}

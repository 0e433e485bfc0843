package agent

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"
)

// A digester gives a digest of each prefix of a prompt's messages. Each is made of the
// one before, so the next prompt costs only what it adds.
type digester struct {
	messages []Message           // read-only
	sums     [][sha256.Size]byte // of the first 0, 1, 2... of them
	buffer   []byte
}

// newDigester covers the thread's ID, since a conversation may be copied to a thread
// without its records.
func newDigester(thread string) *digester {
	return &digester{sums: [][sha256.Size]byte{sha256.Sum256([]byte(thread))}}
}

// read makes messages the prompt.
func (d *digester) read(messages []Message) {
	kept := commonPrefix(d.messages, messages)
	d.messages = messages
	d.sums = slices.Grow(d.sums[:kept+1], len(messages)-kept)
	for i := kept; i < len(messages); i++ {
		d.buffer = appendMessage(append(d.buffer[:0], d.sums[i][:]...), &messages[i])
		d.sums = append(d.sums, sha256.Sum256(d.buffer))
	}
}

// prefix returns the digest of the first count messages, or "" if there are not so many.
func (d *digester) prefix(count int) string {
	if count < 0 || count >= len(d.sums) {
		return ""
	}
	return hex.EncodeToString(d.sums[count][:10])
}

// prefixes returns the digests for some counts, as a [PromptRef] has them.
func (d *digester) prefixes(counts ...int) map[int]string {
	digests := make(map[int]string, len(counts))
	for _, count := range counts {
		digests[count] = d.prefix(count)
	}
	return digests
}

// shared returns how many messages the prompt is known to have in common with another.
func (d *digester) shared(other PromptRef) int {
	most := 0
	for count, sum := range other.Prefixes {
		if count > most && d.prefix(count) == sum {
			most = count
		}
	}
	return most
}

// allLogged keeps what a model reads of each message, and what tells a person which it is.
func allLogged(messages []Message) []Message {
	logged := make([]Message, len(messages))
	for i, m := range messages {
		logged[i] = Message{ID: m.ID, Role: m.Role, Author: m.Author, Text: m.Text, Files: m.Files, Calls: m.Calls, Results: m.Results}
	}
	return logged
}

// commonPrefix counts the first messages of a and b that [allLogged] makes the same.
func commonPrefix(a, b []Message) int {
	for i := range min(len(a), len(b)) {
		x, y := &a[i], &b[i]
		same := x.ID == y.ID && x.Role == y.Role && x.Author == y.Author && x.Text == y.Text &&
			slices.EqualFunc(x.Files, y.Files, sameFile) && slices.Equal(x.Calls, y.Calls) && slices.EqualFunc(x.Results, y.Results, sameResult)
		if !same {
			return i
		}
	}
	return min(len(a), len(b))
}

func sameFile(a, b File) bool {
	return a.Name == b.Name && a.MediaType == b.MediaType && a.URL == b.URL && bytes.Equal(a.Data, b.Data)
}

func sameResult(a, b ToolResult) bool {
	return a.CallID == b.CallID && a.Text == b.Text && a.IsError == b.IsError && slices.EqualFunc(a.Files, b.Files, sameFile)
}

// appendMessage adds the fields that [allLogged] keeps, in a form that no other message has.
func appendMessage(b []byte, m *Message) []byte {
	b = appendTexts(b, m.ID, string(m.Role), m.Author, m.Text)
	b = appendFiles(b, m.Files)
	b = appendCount(b, len(m.Calls))
	for _, c := range m.Calls {
		b = appendTexts(b, c.ID, c.Name, c.Arguments)
	}
	for _, r := range m.Results {
		b = appendTexts(b, r.CallID, r.Text, strconv.FormatBool(r.IsError))
		b = appendFiles(b, r.Files)
	}
	return b
}

func appendFiles(b []byte, files []File) []byte {
	b = appendCount(b, len(files))
	for _, f := range files {
		sum := sha256.Sum256(f.Data)
		b = append(appendTexts(b, f.Name, f.MediaType, f.URL), sum[:]...)
	}
	return b
}

func appendTexts(b []byte, texts ...string) []byte {
	for _, text := range texts {
		b = append(appendCount(b, len(text)), text...)
	}
	return b
}

func appendCount(b []byte, n int) []byte { return binary.AppendVarint(b, int64(n)) }

package provider

import (
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"mime"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/agent/internal/mediatype"
)

// PDF is the media type of the one kind of document that every format takes.
const PDF = "application/pdf"

// IsImage reports whether f is an image of a type that every provider takes.
func IsImage(f agent.File) bool { return mediatype.IsImage(MediaType(f)) }

// MediaType returns f's type in lower case, without parameters, or "" if it is malformed.
func MediaType(f agent.File) string {
	kind, _, _ := mime.ParseMediaType(f.MediaType) // a bad parameter leaves the type
	if kind == "image/jpg" {
		return "image/jpeg"
	}
	return kind
}

// Base64 returns f's data as the APIs take it.
func Base64(f agent.File) string { return base64.StdEncoding.EncodeToString(f.Data) }

// Address returns f's URL, or a data URL that holds it.
func Address(f agent.File) string {
	if f.URL != "" {
		return f.URL
	}
	return "data:" + MediaType(f) + ";base64," + Base64(f)
}

// IsText reports whether f is text that is at hand. Any model takes that, as part of a message.
func IsText(f agent.File) bool { return f.URL == "" && mediatype.IsText(MediaType(f)) }

// decodeText reads a text file in the encoding that its byte order mark or its
// charset names, and otherwise as UTF-8.
func decodeText(f agent.File) (text string, ok bool) {
	var decoder transform.Transformer = transform.Nop
	_, parameters, _ := mime.ParseMediaType(f.MediaType)
	if named, err := htmlindex.Get(parameters["charset"]); err == nil && named != unicode.UTF8 {
		decoder = named.NewDecoder()
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(decoder), f.Data)
	return string(data), err == nil && utf8.Valid(data)
}

// inlineText returns the files that are text as one text, and the others.
func inlineText(files []agent.File) (text string, others []agent.File) {
	var texts []string
	for _, f := range files {
		if !IsText(f) {
			others = append(others, f)
			continue
		}
		content, _ := decodeText(f) // it has been checked
		texts = append(texts, fmt.Sprintf("<file name=%q type=%q>\n%s\n</file>", f.Name, MediaType(f), content))
	}
	return strings.Join(texts, "\n\n"), others
}

func allFiles(messages []agent.Message) iter.Seq[agent.File] {
	return func(yield func(agent.File) bool) {
		for _, m := range messages {
			files := slices.Clip(m.Files)
			for _, r := range m.Results {
				files = append(files, r.Files...)
			}
			for _, f := range files {
				if !yield(f) {
					return
				}
			}
		}
	}
}

func (api API) checkFiles(messages []agent.Message) error {
	for f := range allFiles(messages) {
		if reason := api.fileFault(f); reason != "" {
			return &agent.FileError{Name: f.Name, MediaType: f.MediaType, Reason: reason}
		}
	}
	return nil
}

func (api API) fileFault(f agent.File) string {
	switch {
	case !strings.Contains(MediaType(f), "/"):
		return `it needs a MediaType, such as "image/png"`
	case IsText(f):
		if _, ok := decodeText(f); !ok {
			return `it is not UTF-8: name its encoding, as in "text/plain; charset=windows-1252"`
		}
		return ""
	case (f.URL == "") == (len(f.Data) == 0):
		return "it needs either Data or a URL"
	case f.URL != "":
		// A local server would read a file: URL from its own disk.
		if u, err := url.Parse(f.URL); err != nil || !isWeb(u) {
			return "its URL must be http or https"
		}
	}
	return api.CheckFile(f)
}

var fileWords = Words(`\b(image|vision|multi-?modal|mmproj|audio|pdf|document|file)s?(\b|_)|input_(image|file|audio)` +
	`|content(\[\]\.| )type|content must be a string|invalid message format`)

// blameFiles gives a failure its Cause, if the provider refused the files in messages.
func blameFiles(err error, messages []agent.Message) {
	failure, ok := errors.AsType[*agent.ModelError](err)
	if !ok || failure.Cause != nil || !refused(failure) || !fileWords.MatchString(failure.Message) {
		return
	}
	files := slices.DeleteFunc(slices.Collect(allFiles(messages)), IsText)
	if len(files) == 0 {
		return
	}
	cause := &agent.FileError{Reason: failure.Message}
	if len(files) == 1 {
		cause.Name, cause.MediaType = files[0].Name, files[0].MediaType
	}
	failure.Cause, failure.Transient = cause, false
}

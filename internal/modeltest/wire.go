package modeltest

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type object = map[string]any

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// decodeStrict fails on a field that into lacks, as the providers do.
func decodeStrict(data []byte, into any) error {
	dec := json.NewDecoder(strings.NewReader(string(data)))
	dec.DisallowUnknownFields()
	return dec.Decode(into)
}

// events builds a stream of server-sent events.
type events struct{ strings.Builder }

func (e *events) data(v object) { fmt.Fprintf(e, "data: %s\n\n", encode(v)) }

func (e *events) typed(kind string, v object) {
	v["type"] = kind
	fmt.Fprintf(e, "event: %s\n", kind)
	e.data(v)
}

// fragments cuts text into a few pieces, without regard to words or JSON tokens.
func fragments(text string) (pieces []string) {
	runes := []rune(text)
	for piece := range slices.Chunk(runes, max(5, len(runes)/50)) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}

func digest(values ...any) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(encode(values))))
}

// seal stands in for signing and encrypting reasoning. It binds it to context.
func seal(reasoning string, context any) string {
	return digest(reasoning, context) + "." + base64.StdEncoding.EncodeToString([]byte(reasoning))
}

func unseal(sealed string, context any) (reasoning string, ok bool) {
	_, encoded, _ := strings.Cut(sealed, ".")
	text, err := base64.StdEncoding.DecodeString(encoded)
	return string(text), err == nil && sealed == seal(string(text), context)
}

// openAIErrors is the error body that both of OpenAI's formats use.
type openAIErrors struct{}

func (openAIErrors) failure(status int, message string) object {
	kind := "invalid_request_error"
	if status == http.StatusTooManyRequests {
		kind = "rate_limit_exceeded"
	} else if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return object{"error": object{"message": message, "type": kind, "param": nil, "code": nil}}
}

// toolChoice is a word, such as "required", or an object that names a tool.
type toolChoice struct {
	word     string
	Name     string
	Function struct{ Name string }
}

func (c *toolChoice) UnmarshalJSON(data []byte) error {
	type plain toolChoice
	if json.Unmarshal(data, &c.word) == nil {
		return nil
	}
	return json.Unmarshal(data, (*plain)(c))
}

// forced returns the tool that must be called, if there is just one.
func (c toolChoice) forced(tools []Tool) string {
	if c.word == "required" && len(tools) == 1 {
		return tools[0].Name
	}
	return c.Name + c.Function.Name
}

// content is that of a message in either of OpenAI's formats: a string, or a list of parts.
type content struct {
	text  string
	files []string
}

func (c *content) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &c.text) == nil {
		return nil
	}
	type file struct {
		Filename string
		Data     string `json:"file_data"`
	}
	var parts []struct {
		Type, Text, Detail string
		file
		File         file
		FileURL      string                        `json:"file_url"`
		Image        json.RawMessage               `json:"image_url"`
		Audio        struct{ Format, Data string } `json:"input_audio"`
		CacheControl object                        `json:"cache_control"`
	}
	if err := decodeStrict(data, &parts); err != nil {
		return err
	}
	for _, p := range parts {
		var image struct{ URL string }
		var err error
		switch p.Type {
		case "text", "input_text":
			c.text += p.Text
			continue
		case "image_url":
			err = json.Unmarshal(p.Image, &image)
		case "input_image":
			err = json.Unmarshal(p.Image, &image.URL)
		case "input_audio":
			image.URL = "data:audio/" + p.Audio.Format + ";base64," + p.Audio.Data
		case "file", "input_file":
			if p.FileURL+p.Filename+p.File.Filename == "" {
				err = errors.New("a file needs a filename")
			}
		default:
			err = fmt.Errorf("%q is not a type of content", p.Type)
		}
		if err != nil {
			return err
		}
		c.files = append(c.files, image.URL+p.FileURL+p.Data+p.File.Data)
	}
	return nil
}

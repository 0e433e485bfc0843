package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/superstep/superstep/agent"
)

// maxNote keeps one note from filling the model's context.
const maxNote = 64 << 10

type noteName struct {
	Name string `json:"name" jsonschema:"the note's file name"`
}

type note struct {
	noteName
	Text string `json:"text" jsonschema:"all of the note's new text"`
}

// noteTools reach only what is inside folder.
func noteTools(folder *os.Root) []*agent.Tool {
	list := agent.NewTool("notes.list", "List the notes.", func(context.Context, struct{}) ([]string, error) {
		return fs.Glob(folder.FS(), "*")
	})
	read := agent.NewTool("notes.read", "Read a note.", func(_ context.Context, n noteName) (string, error) {
		f, err := folder.Open(n.Name)
		if err != nil {
			return "", err
		}
		defer f.Close()
		text, err := io.ReadAll(io.LimitReader(f, maxNote+1))
		if len(text) > maxNote {
			return "", fmt.Errorf("the note is longer than %d KiB", maxNote>>10)
		}
		return string(text), err
	})
	write := agent.NewTool("notes.write", "Create or replace a note.", func(_ context.Context, n note) (string, error) {
		return "saved", folder.WriteFile(n.Name, []byte(n.Text), 0o600)
	})
	return []*agent.Tool{list.ReadOnly(), read.ReadOnly(), write}
}

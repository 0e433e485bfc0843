package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestANewThreadRemembersItsUserAlone(t *testing.T) {
	db := filepath.Join(t.TempDir(), "memory.db")
	for _, chat := range []struct{ user, says, want string }{
		{"ann", "I live in Oslo.\r\n\r\nMy cat is called Tom.\r\n", "Saved"},
		{"ann", "What is my cat called?", "You told me: My cat is called Tom."},
		{"bob", "What is my cat called?", "I know nothing about you yet."},
	} {
		var out strings.Builder
		err := run(t.Context(), config{db: db, user: chat.user}, strings.NewReader(chat.says), &out)
		if err != nil || !strings.Contains(out.String(), chat.want) {
			t.Errorf("%s said %q and got %q, error %v; want %q", chat.user, chat.says, &out, err, chat.want)
		}
	}
}

package suggest

import (
	"slices"
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	long := strings.Repeat("x", maxLength)
	tests := []struct {
		word       string
		candidates []string
		want       string
	}{
		{"exclude_tool", []string{"force_tool", "exclude_tools"}, "exclude_tools"},
		{"form", []string{"to", "from", "when"}, "from"},
		{"DRAFT", []string{"draft", "craft"}, "draft"},
		{"reviwer", []string{"preview", "reviewer"}, "reviewer"},
		{"b3", []string{"b2", "b1"}, "b1"},
		{"초안작성", []string{"검토", "초안_작성"}, "초안_작성"},
		{"ghost", []string{"draft", "review"}, ""},
		{"a", []string{"z"}, ""},
		{"", []string{"a"}, ""},
		{"same", []string{"same"}, ""},
		{"word", nil, ""},
		{long + "y", []string{long + "z"}, ""},
	}
	for _, tt := range tests {
		for range 2 {
			got, ok := Nearest(tt.word, slices.Values(tt.candidates))
			if got != tt.want || ok != (tt.want != "") {
				t.Errorf("Nearest(%q, %q) = %q, %v; want %q", tt.word, tt.candidates, got, ok, tt.want)
			}
			slices.Reverse(tt.candidates) // order must not matter
		}
	}
}

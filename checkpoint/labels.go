package checkpoint

import (
	"fmt"
	"maps"
	"strings"
)

// Limits on a thread's labels. Names and values are any text.
const (
	MaxLabels     = 64
	MaxLabelName  = 256  // bytes, and at least 1
	MaxLabelValue = 4096 // bytes

	// LabelRoom is how much longer a value may be if it starts with the byte 0xff,
	// as no UTF-8 does. Such values are for a store that wraps another.
	LabelRoom = 100
)

func maxLabelValue(value string) int {
	if strings.HasPrefix(value, "\xff") {
		return MaxLabelValue + LabelRoom
	}
	return MaxLabelValue
}

// HasLabels reports whether labels hold all that are wanted. An empty value asks
// that there be no such label.
func HasLabels(labels, wanted map[string]string) bool {
	for name, value := range wanted {
		if labels[name] != value {
			return false
		}
	}
	return true
}

// CheckLabels fails with [ErrLabels] if the labels are past a limit. An empty
// value deletes its label, so it does not count towards [MaxLabels].
func CheckLabels(labels map[string]string) error {
	count := 0
	for name, value := range labels {
		switch {
		case name == "" || len(name) > MaxLabelName:
			return fmt.Errorf("%w: the name %.40q has %d bytes; use 1 to %d", ErrLabels, name, len(name), MaxLabelName)
		case len(value) > maxLabelValue(value):
			return fmt.Errorf("%w: the value of %.40q has %d bytes; use at most %d", ErrLabels, name, len(value), MaxLabelValue)
		case value != "":
			count++
		}
	}
	if count > MaxLabels {
		return fmt.Errorf("%w: the thread would have %d labels; keep at most %d", ErrLabels, count, MaxLabels)
	}
	return nil
}

// MergeLabels returns labels with the changes made, where an empty value deletes
// a label, or nil if none is left. It alters neither map. It fails with
// [ErrLabels] if the changes or the result are past a limit.
func MergeLabels(labels, changes map[string]string) (map[string]string, error) {
	if len(changes) == 0 {
		return labels, nil
	}
	merged := make(map[string]string, len(labels)+len(changes))
	maps.Copy(merged, labels)
	maps.Copy(merged, changes)
	if err := CheckLabels(merged); err != nil {
		return nil, err
	}
	maps.DeleteFunc(merged, func(_, value string) bool { return value == "" })
	if len(merged) == 0 {
		return nil, nil
	}
	return merged, nil
}

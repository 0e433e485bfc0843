package likeness

import "testing"

func TestLikenessTellsValuesApart(t *testing.T) {
	type order struct {
		id    int
		tags  map[string]any
		owner *int
	}
	tags := func(last any) map[string]any { return map[string]any{"a": 1, "b": []string{"x"}, "c": last} }
	owner := new(int)
	first := Of(order{1, tags(2), owner})
	if again := Of(order{1, tags(2), owner}); again != first {
		t.Errorf("equal values give %v and %v", first, again)
	}
	for _, other := range []order{{2, tags(2), owner}, {1, tags("2"), owner}, {1, tags(uint(2)), owner}, {1, tags(2), nil}} {
		if Of(other).Data == first.Data {
			t.Errorf("%v is taken for the first order", other)
		}
	}
	if moved := Of(order{1, tags(2), new(int)}); moved.Data != first.Data || moved.Addresses == first.Addresses {
		t.Errorf("another pointer gives %v, and the first gave %v", moved, first)
	}
}

func TestValueThatHoldsItself(t *testing.T) {
	loop := map[string]any{}
	loop["self"] = loop
	if Of(loop).Data == "" {
		t.Error("it has no likeness")
	}
}

package state_test

import (
	"encoding/json"
	"fmt"

	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

func ExampleValue() {
	type Order struct {
		Item  string
		Count int
	}
	order := state.Value[Order]("order")
	s := state.NewSnapshot(order.Write(Order{"tea", 2}))
	fmt.Println(order.Get(s).Count)
	// Output: 2
}

func ExampleReduced() {
	total := state.Reduced("total", reducer.Sum[int]())
	fmt.Println(total.Get(state.NewSnapshot(total.Write(2), total.Write(3))))
	// Output: 5
}

func ExampleChannel_Get() {
	balance := state.Value[map[string]int]("balance")
	before := state.NewSnapshot(balance.Write(map[string]int{"ann": 100}))

	m := balance.Get(before) // a copy, so changing it is safe
	m["ann"] -= 30
	after := before.Apply(state.Update{balance.Write(m)})
	fmt.Println(before, after)
	// Output: {balance=map[ann:100]} {balance=map[ann:70]}
}

func ExampleChannel_View() {
	pages := state.Reduced("pages", reducer.Append[string]())
	s := state.NewSnapshot(pages.Write([]string{"one", "two"}))
	fmt.Println(len(pages.View(s))) // counting needs no copy
	// Output: 2
}

func ExampleChannel_Replace() {
	log := state.Reduced("log", reducer.Append[string]())
	fmt.Println(state.NewSnapshot(log.Write([]string{"old"}), log.Replace(nil), log.Write([]string{"new"})))
	// Output: {log=["new"]}
}

// A node is a plain func, so a test can call it and read its update.
func ExampleChannel_Written() {
	count, done := state.Value[int]("count"), state.Value[bool]("done")
	countDown := func(s state.Snapshot) state.Update { return state.Update{count.Write(count.Get(s) - 1)} }

	update := countDown(state.NewSnapshot(count.Write(1)))
	fmt.Println(count.Written(update))
	fmt.Println(done.Written(update))
	// Output:
	// 0 true
	// false false
}

func ExampleSnapshot_Apply() {
	total := state.Reduced("total", reducer.Sum[int]())
	before := state.NewSnapshot(total.Write(1))
	after := before.Apply(state.Update{total.Write(2)})
	fmt.Println(before, after)
	// Output: {total=1} {total=3}
}

func ExampleSnapshot_All() {
	city, days := state.Value[string]("city"), state.Value[int]("days")
	for name, value := range state.NewSnapshot(city.Write("Oslo"), days.Write(3)).All() {
		fmt.Println(name, value)
	}
	// Output:
	// city Oslo
	// days 3
}

func ExampleSnapshot_MarshalJSON() {
	city, days := state.Value[string]("city"), state.Value[int]("days")
	data, err := json.Marshal(state.NewSnapshot(city.Write("Oslo"), days.Write(3)))
	fmt.Println(string(data), err)
	// Output: {"city":"Oslo","days":3} <nil>
}

func ExampleUpdate() {
	total := state.Reduced("total", reducer.Sum[int]())
	update := state.Update{total.Replace(0), total.Write(2)}
	data, err := json.Marshal(update)
	fmt.Println(update)
	fmt.Println(string(data), err)
	// Output:
	// [total:=0 total=2]
	// [{"channel":"total","value":0,"replace":true},{"channel":"total","value":2}] <nil>
}

func ExampleSnapshot_Entries() {
	tags := state.Value[[]string]("tags")
	s := state.NewSnapshot(tags.Write([]string{"a", "b"}))
	for name, entry := range s.Entries() {
		data, err := json.Marshal(entry)
		fmt.Println(name, state.TypeOf(tags), entry.View(), string(data), err)
	}
	// Output: tags []string [a b] ["a","b"] <nil>
}

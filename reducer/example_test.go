package reducer_test

import (
	"fmt"
	"strings"

	"github.com/superstep/superstep/reducer"
	"github.com/superstep/superstep/state"
)

func ExampleFunc() {
	seen := state.Reduced("seen", reducer.Func(func(old, next bool) bool { return old || next }))
	fmt.Println(state.NewSnapshot(seen.Write(true), seen.Write(false)))
	// Output: {seen=true}
}

func ExampleAppend() {
	log := state.Reduced("log", reducer.Append[string]())
	fmt.Println(state.NewSnapshot(log.Write([]string{"a"}), log.Write([]string{"b", "a"})))
	// Output: {log=["a" "b" "a"]}
}

func ExampleSum() {
	cost := state.Reduced("cost", reducer.Sum[float64]())
	fmt.Println(state.NewSnapshot(cost.Write(0.5), cost.Write(2)))
	// Output: {cost=2.5}
}

func ExampleConcat() {
	text := state.Reduced("text", reducer.Concat())
	fmt.Println(state.NewSnapshot(text.Write("super"), text.Write("step")))
	// Output: {text="superstep"}
}

func ExampleLast() {
	status := state.Reduced("status", reducer.Last[string]())
	fmt.Println(state.NewSnapshot(status.Write("draft"), status.Write("final")))
	// Output: {status="final"}
}

func ExampleFirst() {
	code := state.Reduced("code", reducer.First[int]())
	fmt.Println(state.NewSnapshot(code.Write(0), code.Write(7)))
	// Output: {code=0}
}

func ExampleMin() {
	price := state.Reduced("price", reducer.Min[int]())
	fmt.Println(state.NewSnapshot(price.Write(30), price.Write(20), price.Write(25)))
	// Output: {price=20}
}

func ExampleMax() {
	score := state.Reduced("score", reducer.Max[int]())
	fmt.Println(state.NewSnapshot(score.Write(-3), score.Write(-8)))
	// Output: {score=-3}
}

func ExampleMerge() {
	stock := state.Reduced("stock", reducer.Merge[string, int]())
	fmt.Println(state.NewSnapshot(stock.Write(map[string]int{"nuts": 1, "bolts": 2}), stock.Write(map[string]int{"nuts": 5})))
	// Output: {stock=map[bolts:2 nuts:5]}
}

func ExampleUnion() {
	tags := state.Reduced("tags", reducer.Union[string]())
	fmt.Println(state.NewSnapshot(tags.Write([]string{"go", "db"}), tags.Write([]string{"api", "go"})))
	// Output: {tags=["go" "db" "api"]}
}

func ExampleUpsert() {
	type Job struct{ ID, Status string }
	jobs := state.Reduced("jobs", reducer.Upsert(func(j Job) string { return j.ID }))
	s := state.NewSnapshot(jobs.Write([]Job{{"a", "open"}, {"b", "open"}}), jobs.Write([]Job{{"a", "done"}}))
	fmt.Println(jobs.Get(s))
	// Output: [{a done} {b open}]
}

func ExampleKeyed() {
	cart := state.Reduced("cart", reducer.Keyed(func(item string) (string, reducer.Action) {
		if name, ok := strings.CutPrefix(item, "-"); ok {
			return name, reducer.Delete
		}
		return item, reducer.Insert
	}))
	fmt.Println(state.NewSnapshot(cart.Write([]string{"tea", "milk"}), cart.Write([]string{"-tea", "rice"})))
	// Output: {cart=["milk" "rice"]}
}

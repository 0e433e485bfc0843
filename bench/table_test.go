package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint/sqlite"
)

var (
	chartFile = flag.String("chart", "", "draw the table's chart in this SVG `file`")
	langGraph = flag.String("langgraph", "", "take a column from this `file`, written by langgraph_bench.py")
)

// level is the most that a cost may rise with size, and still count as flat.
const level = 1.5

func table() []row {
	fsync, noFsync := onSQLite(), onSQLite(sqlite.WithoutFsync())
	rows := []row{
		{name: "Chain of 10, per step", units: 10, ours: chain(10), eino: einoChain(10), overEino: 16},
		{name: "Chain of 1,000, per step", units: 1000, ours: chain(1000), eino: einoChain(1000),
			floor: repeat(100, chain(10)), floorIs: "the chain of 10", overFloor: 1},
		{name: "Conditional loop, per step", units: 1000, ours: loop(1000), eino: einoLoop(1000), overEino: 12},
		{name: "Fan-out of 8 and join", ours: fanOut(8), eino: einoFanOut(8), floor: goroutines(8), floorIs: "8 goroutines", overEino: 10},
		{name: "Fan-out of 1,000 and join", ours: fanOut(1000), eino: einoFanOut(1000), floor: goroutines(1000), floorIs: "1,000 goroutines", overEino: 16},
		{name: "10,000 Sends", ours: sends(10_000), floor: goroutines(10_000), floorIs: "10,000 goroutines", overFloor: 2},
		{name: "10,000 runs at once, each sleeping 50 ms", ours: many, eino: []setup{einoMany}, floor: manySleepers, floorIs: "10,000 goroutines", overFloor: 2},
		{name: "Build and compile 1,000 nodes", ours: compile(1000), eino: einoCompile(1000), overEino: 25},
		{name: "Build and compile 100,000 nodes, per 1,000", units: 100, ours: compile(100_000), floor: repeat(100, compile(1000)), floorIs: "1,000 nodes", overFloor: level},
		{name: "Pause and resume, memory store", ours: pauseResume, eino: []setup{einoPause}, overEino: 2},
		{name: "Append 1 KiB and checkpoint, SQLite, per step", units: 200, ours: chat(fsync, 1, 200), floor: sqliteInserts("FULL", 200), floorIs: "a bare insert", overFloor: 1.5},
		{name: "The same without fsync", units: 500, ours: chat(noFsync, 1, 500), floor: sqliteInserts("NORMAL", 500), floorIs: "a bare insert", overFloor: 3},
		{name: "The same over 10,000 steps", units: 10_000, ours: chat(noFsync, 1, 10_000), floor: repeat(20, chat(noFsync, 1, 500)), floorIs: "500 steps", overFloor: level},
		{name: "With fsync, on 64 threads at once", units: 64 * 25, ours: chat(fsync, 64, 25), floor: chat(fsync, 1, 64*25), floorIs: "one thread", overFloor: 0.25},
		{name: "Append 1 KiB and checkpoint, PostgreSQL, per step", units: 200, ours: chat(onPostgres, 1, 200), floor: postgresInserts(200), floorIs: "a bare insert", overFloor: 1.5},
		{name: "Open the file and load 5,000 such steps", ours: load(5000, say), floor: unmarshalChat(5000), floorIs: "json.Unmarshal", overFloor: 1.5},
		{name: "Load a small state after 100,000 steps", ours: load(100_000, plusOne), floor: load(100, plusOne), floorIs: "after 100", overFloor: level},
	}
	rows = append(rows, aheadRows()...)
	rows = append(rows, durableRows()...)
	return append(rows, queueRows()...)
}

func repeat(n int, s setup) setup {
	return func(tb testing.TB) func() {
		work := s(tb)
		return func() {
			for range n {
				work()
			}
		}
	}
}

// BenchmarkTable does its own timing, so it ignores b.N.
func BenchmarkTable(b *testing.B) {
	var results []result
	add := func(title string, measure func(testing.TB) result) {
		var r result
		b.Run(title, func(b *testing.B) {
			if r.format == nil {
				r = measure(b)
				results = append(results, r)
			}
			b.ReportMetric(r.oursTime, "ns/op")
		})
	}
	for _, r := range table() {
		add(r.name, r.measure)
	}
	add("Memory", peakMemory)
	add("Bytes", func(tb testing.TB) result { return storedBytes(tb, 5000) })
	fmt.Print(markdown(results, readLangGraph(*langGraph)))
	if *chartFile != "" {
		check(os.WriteFile(*chartFile, []byte(chart(results)), 0o644))
	}
}

func TestEveryWorkloadGetsItsResult(t *testing.T) {
	for _, r := range table() {
		t.Run(r.name, func(t *testing.T) {
			for _, s := range r.setups() {
				s(t)() // it panics on a wrong result
			}
		})
	}
}

// Each contender's memory is measured in a process of its own.
const contenderVariable = "SUPERSTEP_BENCH_CONTENDER"

func peakMemory(testing.TB) result {
	of := func(contender string) float64 {
		cmd := exec.Command(must(os.Executable()))
		cmd.Env = append(os.Environ(), contenderVariable+"="+contender)
		return must(strconv.ParseFloat(strings.TrimSpace(string(must(cmd.Output()))), 64))
	}
	return result{
		row:      row{name: "Memory of 10,000 runs at once", overFloor: 1.7, floorIs: "10,000 goroutines"},
		oursTime: of("ours"), einoTime: of("eino"), floorTime: of("floor"), format: megabytes,
	}
}

func TestMain(m *testing.M) {
	if s := map[string]setup{"ours": many, "eino": einoMany, "floor": manySleepers}[os.Getenv(contenderVariable)]; s != nil {
		s(nil)()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		fmt.Println(stats.Sys) // all that the runtime has taken from the system
		return
	}
	defer server.Close()
	m.Run()
}

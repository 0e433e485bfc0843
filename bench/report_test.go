package bench

import (
	"encoding/json"
	"fmt"
	"html"
	"os"
	"runtime"
	"strings"
)

// readLangGraph returns nanoseconds by row name.
func readLangGraph(file string) (times map[string]float64) {
	if file != "" {
		check(json.Unmarshal(must(os.ReadFile(file)), &times))
	}
	return times
}

func markdown(results []result, langGraph map[string]float64) string {
	var b strings.Builder
	fmt.Fprintf(&b, "\n%s, %s/%s, %d cores\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	b.WriteString("| Workload | superstep | Peer | Speed-up | LangGraph | Floor | Cost over floor | Target |\n|---|---|---|---|---|---|---|---|\n")
	for _, r := range results {
		var peer, speedUp, python, floor, cost string
		if r.einoTime > 0 {
			peer, speedUp = r.format(r.einoTime)+", eino", times(r.einoTime/r.oursTime)
		}
		if r.dbosTime > 0 {
			peer, speedUp = r.format(r.dbosTime)+", DBOS", times(r.dbosTime/r.oursTime)
		}
		if t := langGraph[r.name]; t > 0 {
			python = r.format(t)
		}
		if r.floorTime > 0 {
			floor, cost = r.format(r.floorTime)+", "+r.floorIs, times(r.oursTime/r.floorTime)
		}
		fmt.Fprintf(&b, "| %s |\n", strings.Join([]string{r.name, r.format(r.oursTime), peer, speedUp, python, floor, cost, r.verdict()}, " | "))
	}
	return b.String() + "\n"
}

func times(ratio float64) string {
	if ratio >= 10 {
		return fmt.Sprintf("%.0fx", ratio)
	}
	return fmt.Sprintf("%.2fx", ratio)
}

func (r result) verdict() string {
	word := map[bool]string{true: "met", false: "**missed**"}
	if r.overEino > 0 {
		return fmt.Sprintf("%gx eino: %s", r.overEino, word[r.einoTime/r.oursTime >= r.overEino])
	}
	if r.overDBOS > 0 {
		return fmt.Sprintf("%gx DBOS: %s", r.overDBOS, word[r.dbosTime/r.oursTime >= r.overDBOS])
	}
	if r.overFloor == 0 {
		return ""
	}
	return fmt.Sprintf("%gx the floor: %s", r.overFloor, word[r.oursTime/r.floorTime <= r.overFloor])
}

// chart draws a bar for each speed-up that has a target.
func chart(results []result) string {
	const width, left, right, top, pitch = 720, 230, 190, 48, 30
	var rows []result
	most := 1.0
	for _, r := range results {
		if r.overEino > 0 {
			rows, most = append(rows, r), max(most, r.einoTime/r.oursTime)
		}
	}
	var b strings.Builder
	height := top + pitch*len(rows) + 8
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d" font-family="sans-serif" font-size="13" fill="#24292f">`+"\n", width, height)
	b.WriteString(`<rect width="100%" height="100%" rx="8" fill="#f6f8fa"/>` + "\n")
	b.WriteString(`<text x="16" y="28" font-size="15" font-weight="bold">How many times faster than eino</text>` + "\n")
	for i, r := range rows {
		y, ratio := top+pitch*i, r.einoTime/r.oursTime
		length := int((width - left - right) * ratio / most)
		fmt.Fprintf(&b, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+15, html.EscapeString(r.name))
		fmt.Fprintf(&b, `<rect x="%d" y="%d" width="%d" height="20" rx="3" fill="#2f6fde"/>`, left, y, length)
		fmt.Fprintf(&b, `<text x="%d" y="%d"><tspan font-weight="bold">%s</tspan><tspan dx="6" fill="#57606a">%s against %s</tspan></text>`+"\n",
			left+length+8, y+15, times(ratio), duration(r.oursTime), duration(r.einoTime))
	}
	return b.String() + "</svg>\n"
}

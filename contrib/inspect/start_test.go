package inspect_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/state"
)

// onDemand offers g as the starter "essay", whose form has a title.
func onDemand(g *graph.Graph) []inspect.Option {
	essay := inspect.Starter{Name: "essay", Inputs: []byte(`{"required":["title"],"properties":{"notes":{"type":"string"},"title":{"type":"string"}}}`),
		Prepare: func(_ context.Context, _ string, filled json.RawMessage) (*graph.Graph, state.Update, error) {
			var form struct{ Title string }
			err := json.Unmarshal(filled, &form)
			switch {
			case err != nil || form.Title == "":
				return nil, nil, errors.Join(errors.New("it needs a title"), checkpoint.ErrNotFound)
			case form.Title == "unfit":
				return g, state.Update{says("hello")}, nil
			}
			return g, state.Update{topic.Write(form.Title)}, nil
		}}
	return []inspect.Option{
		inspect.WithGraphFunc(func(context.Context, checkpoint.Thread) (*graph.Graph, error) { return g, nil }),
		inspect.WithStarters(func(context.Context) ([]inspect.Starter, error) { return []inspect.Starter{essay}, nil }),
	}
}

func TestStarterBeginsANewThreadOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		c := newClient(t, store, onDemand(asking(t, nil, graph.WithName("asking")))...)
		c.expect("graphs", "", 200, `"name":"essay"`, `"required":["title"]`)
		c.expect("start?thread=t", `{"graph":"essay","input":{}}`, 400, "it needs a title")
		c.expect("start?thread=t", `{"graph":"essay","input":{"title":"unfit"}}`, 400, "messages")
		c.expect("thread?thread=t", "", 404)

		for range 2 {
			c.expect("start?thread=t", `{"graph":"essay","input":{"title":"Salt"},"key":"k"}`, 200, `"resumed":true`)
			synctest.Wait()
		}
		c.expect("start?thread=t", `{"graph":"essay","input":{"title":"Pepper"},"key":"other"}`, 400, "already a thread")
		synctest.Wait()
		c.expect("thread?thread=t", "", 200, `"checkpoint":2`, `"waiting":1`)
		equal(t, "topic", value(t, store, "t", "topic"), `"Salt"`)
	})
}

func TestStarterStopsAtAFirstBreakpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		c := newClient(t, store, onDemand(asking(t, nil, graph.WithPauseBefore("draft")))...)
		c.expect("start?thread=t", `{"graph":"essay","input":{"title":"Salt"}}`, 200)
		synctest.Wait()
		equal(t, "breakpoints", summary(t, store, "t").Breakpoints, []graph.Breakpoint{{Node: "draft"}})
	})
}

func TestBrowserStartsFromAStartersForm(t *testing.T) {
	t.Parallel()
	b := newBrowser(t, openSQLite(t, ""), onDemand(asking(t, nil))...)
	b.open("")
	b.click("[data-act=start]")
	b.click("dialog .primary")
	b.see("dialog .problem", "Fill in “title”")
	b.click("dialog textarea")
	b.write("Salt")
	b.sendForm()
	b.marked("ask", "waiting")
	b.click("[value=State]")
	b.see(".panel .channel:first-child", "Salt")
}

package server

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/superstep/superstep/runner"
)

// maxCrons is the most that one user may have.
const maxCrons = 100

// A cron is a schedule that a client made. The host's own are never shown.
type cron struct {
	runner.Schedule
	assistant *assistant
	settings  settings
}

type cronRequest struct {
	runRequest
	Schedule       string     `json:"schedule"`
	Zone           string     `json:"timezone"`
	Until          *time.Time `json:"end_time"`
	Enabled        *bool      `json:"enabled"`
	OnRunCompleted string     `json:"on_run_completed"`
}

type shownCron struct {
	ID        string     `json:"cron_id"`
	Assistant string     `json:"assistant_id"`
	Thread    *string    `json:"thread_id"`
	Schedule  string     `json:"schedule"`
	Zone      *string    `json:"timezone"`
	Until     *time.Time `json:"end_time"`
	Next      *time.Time `json:"next_run_date"`
	Enabled   bool       `json:"enabled"`
	User      string     `json:"user_id"`
	Payload   values     `json:"payload"`
	Metadata  metadata   `json:"metadata"`
	Created   time.Time  `json:"created_at"`
	Updated   time.Time  `json:"updated_at"`
}

func nilIfZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func (cr cron) show() shownCron {
	return shownCron{
		ID: cr.ID, Assistant: cr.assistant.id, Thread: nilIfZero(cr.Thread), Schedule: cr.Cron, Zone: nilIfZero(cr.Zone),
		Until: nilIfZero(cr.Until.UTC()), Next: nilIfZero(cr.Next.UTC()), Enabled: !cr.Disabled, User: cr.settings.User.ID,
		Payload: values{assistantKey: quote(cr.assistant.id), "input": cr.settings.CronInput}, Metadata: cr.settings.Metadata.orEmpty(),
		Created: cr.Created.UTC(), Updated: cr.Updated.UTC(),
	}
}

// findCrons returns the crons that keep accepts, whoever they belong to.
func findCrons(c *call, keep func(cron) bool) ([]cron, error) {
	schedules, err := c.runner.Schedules(c.ctx)
	var kept []cron
	for _, schedule := range schedules {
		cr := cron{schedule, c.assistantOf(schedule.Graph), settingsOf(schedule.Settings)}
		if cr.settings.User.ID != "" && cr.assistant != nil && keep(cr) {
			kept = append(kept, cr)
		}
	}
	return kept, err
}

func needCron(c *call) (cron, error) {
	id := c.r.PathValue("cron")
	found, err := findCrons(c, func(cr cron) bool { return cr.ID == id && c.user.reaches(cr.settings.User.ID) })
	if err != nil {
		return cron{}, err
	}
	if len(found) == 0 {
		return cron{}, notFound("cron", id)
	}
	c.threadID = found[0].Thread
	return found[0], c.allow(Action{Right: Schedule, Graph: found[0].Graph})
}

func readCronRequest(c *call) (*cronRequest, error) {
	var req cronRequest
	if err := c.decode(&req); err != nil {
		return nil, err
	}
	switch {
	case req.Schedule != "" && (len(strings.Fields(req.Schedule)) != 5 || strings.ContainsAny(req.Schedule, "@=")):
		return nil, invalid("schedule must have five fields: minute, hour, day, month and weekday")
	case len(req.PauseBefore)+len(req.PauseAfter)+req.Config.StepLimit != 0 || req.commands():
		return nil, unsupported("breakpoints, recursion_limit or a command in a cron")
	case req.OnRunCompleted == "delete":
		return nil, unsupported("deleting the threads of a cron")
	case req.Strategy == strategyRollback:
		return nil, unsupported("rollback in a cron")
	}
	return &req, req.check()
}

func createCron(c *call) error {
	req, err := readCronRequest(c)
	if err != nil {
		return err
	}
	a, err := c.needAssistant(req.Assistant)
	if err != nil {
		return err
	}
	if err := c.allow(Action{Right: Schedule, Graph: a.graph.Name()}); err != nil {
		return err
	}
	cr := cron{Schedule: runner.Schedule{ID: uuid.NewString(), Graph: a.graph.Name(), Thread: c.threadID, IfBusy: req.policy()}, assistant: a}
	cr.settings.User = c.user
	cr.Labels = map[string]string{OwnerLabel: c.user.ID}
	if c.threadID != "" {
		t, err := c.needThread()
		if err != nil {
			return err
		}
		if err := t.checkGraph(a); err != nil {
			return err
		}
		// The thread keeps its owner, even if the host deletes it and the cron makes it again.
		cr.Labels[OwnerLabel] = t.Labels[OwnerLabel]
	}
	own, err := findCrons(c, func(other cron) bool { return other.settings.User.ID == c.user.ID })
	switch {
	case err != nil:
		return err
	case len(own) >= maxCrons:
		return invalid("a user may have at most %d crons", maxCrons)
	case req.Schedule == "":
		return invalid("schedule is needed")
	case req.Input == nil:
		req.Input = values{}
	}
	return saveCron(c, cr, req)
}

func patchCron(c *call) error {
	req, err := readCronRequest(c)
	if err != nil {
		return err
	}
	cr, err := needCron(c)
	if err != nil {
		return err
	}
	return saveCron(c, cr, req)
}

// saveCron stores cr with the members that req has.
func saveCron(c *call, cr cron, req *cronRequest) error {
	cr.Cron, cr.Zone = cmp.Or(req.Schedule, cr.Cron), cmp.Or(req.Zone, cr.Zone)
	if req.Until != nil {
		cr.Until = *req.Until
	}
	if req.Enabled != nil {
		cr.Disabled = !*req.Enabled
	}
	if req.Input != nil {
		if err := cr.setInput(req.Input); err != nil {
			return err
		}
	}
	merged := cr.settings.Metadata.orEmpty()
	maps.Copy(merged, req.Metadata)
	req.Metadata = merged
	sent, err := req.settings(c.user)
	if err != nil {
		return err
	}
	cr.settings.Metadata = merged
	if sent.Configurable != nil {
		cr.settings.Configurable = sent.Configurable
	}
	if sent.Context != nil {
		cr.settings.Context = sent.Context
	}
	cr.Settings, err = cr.settings.encode()
	if err != nil {
		return err
	}
	cr.Schedule, err = c.runner.SetSchedule(c.ctx, cr.Schedule)
	if err != nil {
		return err
	}
	return c.reply(cr.show())
}

func (cr *cron) setInput(sent values) (err error) {
	cr.settings.CronInput, err = json.Marshal(sent)
	if err != nil {
		return err
	}
	if len(cr.settings.CronInput) > maxSettings {
		return invalid("a cron's input is over %d bytes", maxSettings)
	}
	cr.Input, err = sieve{assistant: cr.assistant, repeated: true}.filter(sent)
	if err != nil {
		return err
	}
	_, err = cr.assistant.graph.ParseUpdate(cr.Input)
	return err
}

func deleteCron(c *call) error {
	cr, err := needCron(c)
	if err != nil {
		return err
	}
	if err := c.runner.DeleteSchedule(c.ctx, cr.Graph, cr.ID); err != nil {
		return err
	}
	return c.replyEmpty(http.StatusNoContent)
}

func deleteCronsOf(c *call, threadID string) error {
	found, err := findCrons(c, func(cr cron) bool { return cr.Thread == threadID })
	if err != nil {
		return err
	}
	for _, cr := range found {
		if err := c.runner.DeleteSchedule(c.ctx, cr.Graph, cr.ID); err != nil {
			return err
		}
	}
	return nil
}

type cronQuery struct {
	Assistant string   `json:"assistant_id"`
	Thread    string   `json:"thread_id"`
	Enabled   *bool    `json:"enabled"`
	Metadata  metadata `json:"metadata"`
	SortBy    string   `json:"sort_by"`
	SortOrder string   `json:"sort_order"`
	page
}

var cronOrders = map[string]func(a, b cron) int{
	"cron_id":       func(a, b cron) int { return cmp.Compare(a.ID, b.ID) },
	"created_at":    func(a, b cron) int { return a.Created.Compare(b.Created) },
	"updated_at":    func(a, b cron) int { return a.Updated.Compare(b.Updated) },
	"next_run_date": func(a, b cron) int { return a.Next.Compare(b.Next) },
}

func matchCrons(c *call) (_ []cron, q cronQuery, _ error) {
	if err := c.decode(&q); err != nil {
		return nil, q, err
	}
	orders := slices.Sorted(maps.Keys(cronOrders))
	err := cmp.Or(q.check(), q.Metadata.checkFilter("metadata"), oneOf("sort_by", q.SortBy, orders...), oneOf("sort_order", q.SortOrder, "asc", "desc"))
	if err != nil {
		return nil, q, err
	}
	found, err := findCrons(c, func(cr cron) bool {
		return c.user.reaches(cr.settings.User.ID) &&
			(q.Assistant == "" || c.findAssistant(q.Assistant) == cr.assistant) &&
			(q.Thread == "" || q.Thread == cr.Thread) &&
			(q.Enabled == nil || *q.Enabled != cr.Disabled) &&
			cr.settings.Metadata.contains(q.Metadata)
	})
	return found, q, err
}

func searchCrons(c *call) error {
	found, q, err := matchCrons(c)
	if err != nil {
		return err
	}
	slices.SortStableFunc(found, cronOrders[cmp.Or(q.SortBy, "created_at")])
	if q.SortOrder != "asc" {
		slices.Reverse(found)
	}
	shown := []shownCron{}
	for _, cr := range cut(found, q.page) {
		shown = append(shown, cr.show())
	}
	return c.reply(shown)
}

func countCrons(c *call) error {
	found, _, err := matchCrons(c)
	if err != nil {
		return err
	}
	return c.reply(len(found))
}

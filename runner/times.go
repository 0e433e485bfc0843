package runner

import (
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/superstep/superstep/graph"
)

// times are those of a cron expression in a zone.
type times struct {
	spec cron.Schedule
	zone *time.Location
}

func parseTimes(expression, zone string) (times, error) {
	location, err := time.LoadLocation(zone)
	if err != nil || zone == "Local" {
		return times{}, fmt.Errorf("%w: %q is not a time zone", graph.ErrInvalid, zone)
	}
	if strings.Contains(expression, "=") {
		return times{}, fmt.Errorf("%w: give a schedule's time zone as its Zone", graph.ErrInvalid)
	}
	spec, err := cron.ParseStandard(expression)
	if err != nil {
		return times{}, fmt.Errorf("%w: cron expression %q: %w", graph.ErrInvalid, expression, err)
	}
	t := times{spec, location}
	if t.next(time.Now()).IsZero() {
		return t, fmt.Errorf("%w: cron expression %q names no time that comes", graph.ErrInvalid, expression)
	}
	return t, nil
}

// next returns the first time after the given one, or zero.
func (t times) next(after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	spec, isSpec := t.spec.(*cron.SpecSchedule)
	if !isSpec || spec.Hour&everyHour == everyHour {
		return t.spec.Next(after.In(t.zone))
	}
	// The library would skip a time that the clocks jump over, and repeat one that they go
	// back over. So it is asked about the clock's face, on which each comes once.
	for face := faceOf(after.In(t.zone)); ; {
		face = spec.Next(face)
		if face.IsZero() {
			return face
		}
		at := time.Date(face.Year(), face.Month(), face.Day(), face.Hour(), face.Minute(), face.Second(), 0, t.zone)
		if shown := faceOf(at); shown.Before(face) {
			_, at = at.ZoneBounds()
		} else if shown.After(face) {
			at, _ = at.ZoneBounds()
		}
		if at.After(after) {
			return at
		}
	}
}

// faceOf returns the time in UTC that a clock shows the same as t.
func faceOf(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.Add(time.Duration(offset) * time.Second).UTC()
}

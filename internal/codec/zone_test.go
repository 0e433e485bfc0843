package codec_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/valuetest"
)

// renamed returns a zone as package time loads it from a file such as /etc/localtime.
func renamed(zone, name string) *time.Location {
	location := *valuetest.Location(zone)
	field := reflect.ValueOf(&location).Elem().FieldByName("name")
	*(*string)(field.Addr().UnsafePointer()) = name
	return &location
}

func TestAZoneWithNoNameKeepsItsRules(t *testing.T) {
	was := time.Local
	defer func() { time.Local = was }()
	typ := codec.Analyze(reflect.TypeFor[time.Time]())
	travel := func(when time.Time, to *time.Location) (back time.Time) {
		stored, err := typ.Encode(&when)
		time.Local = to
		if err == nil {
			err = codec.Decode(stored, &back)
		}
		if err != nil {
			t.Fatal(err)
		}
		return back
	}
	// In winter, Abidjan reads as London does.
	zones := []string{"Europe/London", "Africa/Abidjan", "Australia/Lord_Howe", "America/New_York"}
	for _, name := range []string{"Local", "/etc/zone"} {
		for _, from := range zones {
			for _, to := range zones {
				time.Local = renamed(from, name)
				winter := time.Date(2025, 1, 15, 12, 0, 0, 0, time.Local)
				once := travel(winter, renamed(to, name))
				if (once.Location() == time.Local) != (from == to) {
					t.Errorf("from %s to %s, the time is local: %t", from, to, from != to)
				}
				for _, back := range []time.Time{once, travel(once, time.UTC)} {
					for months := range 24 {
						got, want := valuetest.Describe(back.AddDate(0, months, 0)), valuetest.Describe(winter.AddDate(0, months, 0))
						if got != want {
							t.Fatalf("from %s to %s, %d months on: got %s, want %s", from, to, months, got, want)
						}
					}
				}
			}
		}
	}

	time.Local = renamed("America/New_York", "Local")
	underOldRules := time.Date(2005, 3, 20, 12, 0, 0, 0, time.Local)
	got, want := valuetest.Describe(travel(underOldRules, time.UTC)), valuetest.Describe(underOldRules)
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

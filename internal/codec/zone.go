package codec

import (
	"encoding/binary"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A zone is a time's location as seen at that time. JSON keeps only the offset, and
// decodes it to a location that depends on the host.
type zone struct {
	kind     string // one of the three below
	offset   int    // in seconds east of UTC
	isDST    bool
	abbr     string // such as CEST
	location string // such as Europe/Berlin
}

const (
	zoneLocal = "local" // time.Local, on the host that stored it
	zoneFixed = "fixed" // made by time.FixedZone
	zoneNamed = "named" // made by time.LoadLocation, or UTC
)

func timeOf(v reflect.Value) time.Time {
	if v.Type() != timeType {
		v = v.Convert(timeType)
	}
	t, _ := reflect.TypeAssert[time.Time](v)
	return t
}

func zoneOf(t time.Time) zone {
	z := zone{kind: zoneNamed, isDST: t.IsDST(), location: t.Location().String()}
	z.abbr, z.offset = t.Zone()
	start, end := t.ZoneBounds()
	switch {
	case t.Location() == time.UTC:
	case t.Location() == time.Local:
		z.kind = zoneLocal
	case z.abbr == z.location && start.IsZero() && end.IsZero():
		z.kind = zoneFixed
	}
	return z
}

// surveyTime returns a mend of five words that give the zone. Two more give the
// instant, if RFC 3339 cannot.
func surveyTime(t time.Time) *mend {
	_, offset := t.Zone()
	const day = 24 * 60 * 60
	writable := hasFourDigitYear(t) && offset%60 == 0 && -day < offset && offset < day
	if writable && t.Location() == time.UTC {
		return nil
	}
	m := &mend{fix: fixTime, arg: zoneOf(t).String()}
	if writable {
		return m
	}
	m.arg += " " + strconv.FormatInt(t.Unix(), 10) + " " + strconv.Itoa(t.Nanosecond())
	if !hasFourDigitYear(t.UTC()) {
		return m.standingIn(null)
	}
	return m.standingIn(appendQuoted(nil, t.UTC().Format(time.RFC3339Nano)))
}

func hasFourDigitYear(t time.Time) bool { return t.Year() >= 0 && t.Year() <= 9999 }

func (z zone) String() string {
	season := "std"
	if z.isDST {
		season = "dst"
	}
	return z.kind + " " + strconv.Itoa(z.offset) + " " + season + " " + escapeWord(z.abbr) + " " + escapeWord(z.location)
}

func escapeWord(word string) string { return strings.ReplaceAll(url.PathEscape(word), "%2F", "/") }

// A timeFix is a parsed mend of a time.
type timeFix struct {
	zone
	instant *time.Time // nil if the JSON has it
}

func parseTimeFix(arg string) (timeFix, error) {
	words := strings.SplitN(arg, " ", 8)
	if len(words) != 5 && len(words) != 7 {
		return timeFix{}, errMends
	}
	offset, offsetErr := strconv.Atoi(words[1])
	abbr, abbrErr := url.PathUnescape(words[3])
	location, locationErr := url.PathUnescape(words[4])
	isKind := words[0] == zoneLocal || words[0] == zoneFixed || words[0] == zoneNamed
	if !isKind || offsetErr != nil || abbrErr != nil || locationErr != nil {
		return timeFix{}, errMends
	}
	f := timeFix{zone: zone{words[0], offset, words[2] == "dst", abbr, location}}
	if len(words) == 5 {
		return f, nil
	}
	seconds, secondsErr := strconv.ParseInt(words[5], 10, 64)
	nanos, nanosErr := strconv.ParseInt(words[6], 10, 64)
	if secondsErr != nil || nanosErr != nil {
		return timeFix{}, errMends
	}
	f.instant = new(time.Unix(seconds, nanos))
	return f, nil
}

// apply returns t in a location where it reads as it did when it was stored. That
// is the very location if this host has it, and otherwise one of the same name and
// a fixed offset.
func (f timeFix) apply(t time.Time) time.Time {
	if f.instant != nil {
		t = *f.instant
	}
	if f.kind == zoneLocal && (f.location == "Local" || f.location == time.Local.String()) && f.describes(t.In(time.Local)) {
		return t.In(time.Local)
	}
	if f.kind != zoneFixed && f.location != "Local" {
		known := sharedLocation(zone{location: f.location})
		if known != nil && f.describes(t.In(known)) {
			return t.In(known)
		}
	}
	return t.In(sharedLocation(f.zone))
}

func (z zone) describes(t time.Time) bool {
	abbr, offset := t.Zone()
	return abbr == z.abbr && offset == z.offset
}

// locations saves reading a file for each time, and keeps equal times ==. Names come
// from outside, so it stops growing at maxLocations.
var locations struct {
	byZone sync.Map // zone to *time.Location
	count  atomic.Int64
}

const maxLocations = 4096

func sharedLocation(z zone) *time.Location {
	known, ok := locations.byZone.Load(z)
	if ok {
		return known.(*time.Location)
	}
	made := z.newLocation()
	if len(z.abbr)+len(z.location) > 256 || locations.count.Add(1) > maxLocations {
		return made
	}
	known, _ = locations.byZone.LoadOrStore(z, made)
	return known.(*time.Location)
}

// newLocation loads a zone that has only a location, or returns nil if this host
// lacks it. For any other zone it makes a location that never changes its offset.
func (z zone) newLocation() *time.Location {
	switch z.kind {
	case "":
		loaded, _ := time.LoadLocation(z.location)
		return loaded
	case zoneFixed:
		return time.FixedZone(z.abbr, z.offset)
	}
	// Only zone data can give a location a name that is not its abbreviation. This is
	// RFC 8536's version 1, with one local time type and no transitions.
	data := append([]byte("TZif"), make([]byte, 32)...)
	data = binary.BigEndian.AppendUint32(data, 1)
	data = binary.BigEndian.AppendUint32(data, uint32(len(z.abbr)+1))
	data = binary.BigEndian.AppendUint32(data, uint32(z.offset))
	data = append(data, 0, 0)
	if z.isDST {
		data[len(data)-2] = 1
	}
	data = append(data, z.abbr+"\x00"...)
	made, err := time.LoadLocationFromTZData(z.location, data)
	if err != nil {
		return time.FixedZone(z.abbr, z.offset)
	}
	return made
}

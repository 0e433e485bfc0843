package codec

import (
	"encoding/binary"
	"net/url"
	"reflect"
	"slices"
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
	rules    string // a POSIX TZ string, only for a location that its name does not find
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
	if z.kind != zoneFixed && t.Location() != time.UTC {
		z.rules = z.rulesToStore(t)
	}
	return z
}

// rulesToStore returns the rules of t's location if another host could not find them by
// name, as with a local zone that comes from /etc/localtime. They are the zone's present
// rules, so they are left out for a time that they would misread.
func (z zone) rulesToStore(t time.Time) string {
	z.rules = rulesOf(t.Location())
	if z.rules == "" || z.rules == "UTC0" || z.byName() != nil || !z.describes(t.In(z.byRules())) {
		return ""
	}
	return z.rules
}

// Package time keeps the rules that end a zone's file, but has no way to ask for them.
var rulesField, hasRulesField = reflect.TypeFor[time.Location]().FieldByName("extend")

// rulesOf returns the rules of a location that has been used, and so is loaded.
func rulesOf(location *time.Location) string {
	if !hasRulesField {
		return ""
	}
	return reflect.ValueOf(location).Elem().FieldByIndex(rulesField.Index).String()
}

// byName returns this host's location of the zone's name, or nil.
func (z zone) byName() *time.Location {
	if z.location == "Local" {
		return nil
	}
	return sharedLocation(zone{location: z.location})
}

// byRules returns a location of the zone's name that follows its rules at all times.
func (z zone) byRules() *time.Location {
	return sharedLocation(zone{kind: zoneNamed, location: z.location, rules: z.rules})
}

// surveyTime returns a mend of five words that give the zone, and a sixth if it has
// rules. Two more give the instant, if RFC 3339 cannot.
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
	words := z.kind + " " + strconv.Itoa(z.offset) + " " + season + " " + escapeWord(z.abbr) + " " + escapeWord(z.location)
	if z.rules != "" {
		words += " " + escapeWord(z.rules)
	}
	return words
}

func escapeWord(word string) string { return strings.ReplaceAll(url.PathEscape(word), "%2F", "/") }

// A timeFix is a parsed mend of a time.
type timeFix struct {
	zone
	instant *time.Time // nil if the JSON has it
}

func parseTimeFix(arg string) (timeFix, error) {
	words := strings.SplitN(arg, " ", 9)
	if len(words) < 5 || len(words) > 8 {
		return timeFix{}, errMends
	}
	var rules string
	var rulesErr error
	if len(words)%2 == 0 {
		rules, rulesErr = url.PathUnescape(words[5])
		words = slices.Delete(words, 5, 6)
	}
	offset, offsetErr := strconv.Atoi(words[1])
	abbr, abbrErr := url.PathUnescape(words[3])
	location, locationErr := url.PathUnescape(words[4])
	isKind := words[0] == zoneLocal || words[0] == zoneFixed || words[0] == zoneNamed
	if !isKind || offsetErr != nil || abbrErr != nil || locationErr != nil || rulesErr != nil {
		return timeFix{}, errMends
	}
	f := timeFix{zone: zone{words[0], offset, words[2] == "dst", abbr, location, rules}}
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
// is the very location if this host has it, and otherwise one of the same name, with
// the stored rules or else a fixed offset.
func (f timeFix) apply(t time.Time) time.Time {
	if f.instant != nil {
		t = *f.instant
	}
	if f.isLocal(t) {
		return t.In(time.Local)
	}
	var known *time.Location
	switch {
	case f.rules != "":
		known = f.byRules()
	case f.kind != zoneFixed:
		known = f.byName()
	}
	if known != nil && f.describes(t.In(known)) {
		return t.In(known)
	}
	f.rules = ""
	return t.In(sharedLocation(f.zone))
}

// isLocal reports whether the zone was a host's local one, and is this host's too.
func (z zone) isLocal(t time.Time) bool {
	if z.kind != zoneLocal || !z.describes(t.In(time.Local)) {
		return false
	}
	sameName := z.location == "Local" || z.location == time.Local.String()
	return sameName && (z.rules == "" || z.rules == rulesOf(time.Local))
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
	if len(z.abbr)+len(z.location)+len(z.rules) > 256 || locations.count.Add(1) > maxLocations {
		return made
	}
	known, _ = locations.byZone.LoadOrStore(z, made)
	return known.(*time.Location)
}

// newLocation loads a zone that has only a location, or returns nil if this host
// lacks it. For any other zone it makes a location that follows its rules, or that
// never changes its offset if it has none.
func (z zone) newLocation() *time.Location {
	switch z.kind {
	case "":
		loaded, _ := time.LoadLocation(z.location)
		return loaded
	case zoneFixed:
		return time.FixedZone(z.abbr, z.offset)
	}
	// Only zone data can give a location a name that is not its abbreviation. This is
	// RFC 8536's version 2, with an empty first part, one local time type and no transitions.
	data := append([]byte("TZif2"), make([]byte, 39)...)
	data = append(data, "TZif2"...)
	data = append(data, make([]byte, 31)...)
	data = binary.BigEndian.AppendUint32(data, 1)
	data = binary.BigEndian.AppendUint32(data, uint32(len(z.abbr)+1))
	data = binary.BigEndian.AppendUint32(data, uint32(z.offset))
	data = append(data, 0, 0)
	if z.isDST {
		data[len(data)-2] = 1
	}
	data = append(data, z.abbr+"\x00\n"+z.rules+"\n"...)
	made, err := time.LoadLocationFromTZData(z.location, data)
	if err != nil {
		return time.FixedZone(z.abbr, z.offset)
	}
	return made
}

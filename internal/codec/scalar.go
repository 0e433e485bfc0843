package codec

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxSafe is where float64 stops holding every integer.
const maxSafe = 1 << 53

func surveyString(text string) *mend {
	if utf8.ValidString(text) {
		return nil
	}
	return bytesMend([]byte(text))
}

// restoreString refuses bytes that are not the ones that JSON made v of.
func restoreString(v reflect.Value, m *mend) error {
	data, err := m.bytes()
	if err != nil || string(bytes.Runes(data)) != v.String() {
		return errMends
	}
	v.SetString(string(data))
	return nil
}

func surveyWide(v reflect.Value) *mend {
	switch {
	case v.CanInt() && (v.Int() >= maxSafe || v.Int() <= -maxSafe):
		return &mend{fix: fixDigits, arg: strconv.FormatInt(v.Int(), 10)}
	case v.CanUint() && v.Uint() >= maxSafe:
		return &mend{fix: fixDigits, arg: strconv.FormatUint(v.Uint(), 10)}
	default:
		return nil
	}
}

func restoreWide(v reflect.Value, m *mend) error {
	if m.fix != fixDigits {
		return errMends
	}
	return json.Unmarshal([]byte(m.arg), v.Addr().Interface())
}

func surveyFloat(s *shape, v reflect.Value) *mend {
	f := v.Float()
	if math.IsNaN(f) || math.IsInf(f, 0) {
		m := &mend{fix: fixFloat, arg: formatFloat(f)}
		return m.standingIn(null)
	}
	if s.setting == dynamic && v.Kind() == reflect.Float32 {
		// It is decoded as a float64 first, and rounding twice can differ from rounding once.
		wide, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'g', -1, 32), 64)
		if float32(wide) != float32(f) {
			return &mend{fix: fixFloat, arg: formatFloat(f)}
		}
	}
	return nil
}

// formatFloat is strconv's shortest form, but keeps the bits of an unusual NaN.
func formatFloat(f float64) string {
	if math.IsNaN(f) && math.Float64bits(f) != math.Float64bits(math.NaN()) {
		return "NaN:" + strconv.FormatUint(math.Float64bits(f), 16)
	}
	return strconv.FormatFloat(f, 'g', -1, 64)
}

func parseFloat(text string) (float64, error) {
	hex, hasBits := strings.CutPrefix(text, "NaN:")
	if !hasBits {
		return strconv.ParseFloat(text, 64)
	}
	bits, err := strconv.ParseUint(hex, 16, 64)
	return math.Float64frombits(bits), err
}

func restoreFloat(v reflect.Value, m *mend) error {
	f, err := parseFloat(m.arg)
	if err != nil || m.fix != fixFloat {
		return errMends
	}
	v.SetFloat(f)
	return nil
}

func surveyComplex(c complex128) *mend {
	m := &mend{fix: fixFloat, arg: formatFloat(real(c)) + " " + formatFloat(imag(c))}
	return m.standingIn(null)
}

func restoreComplex(v reflect.Value, m *mend) error {
	realText, imagText, _ := strings.Cut(m.arg, " ")
	realPart, realErr := parseFloat(realText)
	imagPart, imagErr := parseFloat(imagText)
	if realErr != nil || imagErr != nil || m.fix != fixFloat {
		return errMends
	}
	v.SetComplex(complex(realPart, imagPart))
	return nil
}

func surveyNumber(s *shape, number string) *mend {
	if number == "" { // it is written as 0
		return bytesMend(nil)
	}
	text, err := marshal(json.Number(number))
	if err != nil || s.setting == dynamic && !fitsAny(text) {
		return bytesMend([]byte(number)).standingIn(null)
	}
	if s.setting == dynamic {
		return bytesMend(text)
	}
	return nil
}

func surveyRaw(s *shape, raw []byte, depth int) *mend {
	if raw == nil {
		return &mend{fix: fixNil, arg: "0"}
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, raw)
	switch {
	case err != nil, depth+heightOf(raw) > maxDepth, s.setting == dynamic && !fitsAny(raw):
		return bytesMend(raw).standingIn(null)
	case compact.Len() != len(raw), !utf8.Valid(raw), s.setting == dynamic, bytes.Equal(raw, null):
		return bytesMend(raw) // null would leave a pointer to it nil
	default:
		return nil
	}
}

// fitsAny reports whether JSON can be decoded into an any, as 1e999 cannot.
func fitsAny(text []byte) bool { return json.Unmarshal(text, new(any)) == nil }

// restoreVerbatim restores a json.Number or a json.RawMessage.
func restoreVerbatim(v reflect.Value, m *mend) error {
	data, err := m.bytes()
	if err != nil {
		return errMends
	}
	v.Set(reflect.ValueOf(data).Convert(v.Type()))
	return nil
}

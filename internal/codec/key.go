package codec

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
)

// replacement is what package encoding/json writes for a byte that is not UTF-8.
const replacement = "\ufffd"

func keyForm(t reflect.Type) form {
	switch k := t.Kind(); {
	case t == timeType:
		return formTime
	case implements[encoding.TextMarshaler](t) || implements[encoding.TextUnmarshaler](t):
		return formOwn
	case k == reflect.String:
		return formString
	case k >= reflect.Int && k <= reflect.Uintptr:
		return formPlain
	default:
		return formRefused
	}
}

// keyName returns the name in JSON of a key of the map m.
func keyName(m, key reflect.Value) (string, error) {
	if key.Kind() == reflect.String {
		if utf8.ValidString(key.String()) {
			return key.String(), nil
		}
		name := alias(key.String())
		for m.MapIndex(reflect.ValueOf(name).Convert(key.Type())).IsValid() {
			name += replacement
		}
		return name, nil
	}
	marshaler, ok := reflect.TypeAssert[encoding.TextMarshaler](key)
	switch {
	case ok:
		text, err := marshaler.MarshalText()
		return string(text), err
	case key.CanInt():
		return strconv.FormatInt(key.Int(), 10), nil
	case key.CanUint():
		return strconv.FormatUint(key.Uint(), 10), nil
	default:
		return "", fmt.Errorf("%s has no MarshalText method", key.Type())
	}
}

// alias names a key that is not UTF-8. Package encoding/json would give two such
// keys one name; here each bad byte is U+FFFD and then the byte in hex.
func alias(key string) string {
	var name []byte
	for len(key) > 0 {
		r, size := utf8.DecodeRuneInString(key)
		if r == utf8.RuneError {
			size = 1
			name = fmt.Appendf(name, "%s%02x", replacement, key[0])
		} else {
			name = append(name, key[:size]...)
		}
		key = key[size:]
	}
	return string(name)
}

// mayClash reports whether a key has an alias, or could be taken for one.
func mayClash(key string) bool { return strings.ContainsRune(key, utf8.RuneError) }

// parseKey returns the key that decoding makes of a name.
func parseKey(s *shape, name string) (reflect.Value, error) {
	if s.keys == formString {
		return reflect.ValueOf(name).Convert(s.t.Key()), nil
	}
	one := reflect.New(reflect.MapOf(s.t.Key(), reflect.TypeFor[int]()))
	text := append(appendQuoted([]byte("{"), name), ":0}"...)
	if err := json.Unmarshal(text, one.Interface()); err != nil {
		return reflect.Value{}, err
	}
	return one.Elem().MapKeys()[0], nil
}

// keysByName indexes the keys of m. It fails if two of them have one name.
func keysByName(m reflect.Value) (map[string]reflect.Value, error) {
	keys := make(map[string]reflect.Value, m.Len())
	for key := range m.Seq() {
		name, err := keyName(m, key)
		if err != nil {
			return nil, err
		}
		if keys[name].IsValid() {
			return nil, fmt.Errorf("two keys are both written as %q", name)
		}
		keys[name] = key
	}
	return keys, nil
}

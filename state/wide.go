package state

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/superstep/superstep/internal/channel"
)

// Set declares several channels, or sets, as one. Give it wherever a graph takes a list
// of channels: to New, Inputs, Outputs, Reads or Writes.
func Set(channels ...AnyChannel) AnyChannel { return channel.NewSet(channels) }

// Scan copies channels into the exported fields of the struct that dst points to.
//
// A field takes the channel named by its tag, as in `state:"user_id"`, and `state:"-"`
// skips it. With no tag it takes the channel of its own name, ignoring case, "_" and "-".
// The fields of an embedded struct count as dst's own.
//
// A field of the wrong type is an error, and so is one that has no channel, unless s
// comes from [NewSnapshot]. With an error dst is unchanged.
func (s Snapshot) Scan(dst any) error {
	target := reflect.ValueOf(dst)
	if target.Kind() != reflect.Pointer || target.Elem().Kind() != reflect.Struct {
		return fmt.Errorf("state: Scan needs a pointer to a struct, and was given %T", dst)
	}
	filled := reflect.New(target.Elem().Type()).Elem()
	filled.Set(target.Elem())
	if err := scanStruct(channel.Snapshot(s), filled); err != nil {
		return fmt.Errorf("state: scanning into %T: %w", dst, err)
	}
	target.Elem().Set(filled)
	return nil
}

func scanStruct(s channel.Snapshot, dst reflect.Value) error {
	for field, value := range dst.Fields() {
		tag := field.Tag.Get("state")
		var err error
		switch {
		case tag == "-":
		case tag == "" && field.Anonymous && value.Kind() == reflect.Struct:
			err = scanStruct(s, value)
		case field.IsExported():
			err = scanField(s, field, value)
		case tag != "":
			err = fmt.Errorf("field %s is unexported; export it", field.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func scanField(s channel.Snapshot, field reflect.StructField, dst reflect.Value) error {
	tag := field.Tag.Get("state")
	var found *channel.Def
	dst.SetZero()
	for def, cell := range s.All() {
		matches := def.Name == tag || tag == "" && strings.EqualFold(squeeze(def.Name), squeeze(field.Name))
		switch {
		case !matches:
			continue
		case found != nil:
			return fmt.Errorf("field %s fits both %q and %q; name one in a `state` tag", field.Name, found.Name, def.Name)
		case !def.GoType.AssignableTo(field.Type):
			return fmt.Errorf("field %s has type %v, but channel %q holds %v", field.Name, field.Type, def.Name, def.GoType)
		}
		found = def
		if value := def.Value(cell); value != nil {
			dst.Set(reflect.ValueOf(value))
		}
	}
	if found == nil && s.Strict() {
		return fmt.Errorf("%w: none that can be read here fits field %s; name one in a `state` tag, or skip it with `state:\"-\"`", ErrUnknownChannel, field.Name)
	}
	return nil
}

var squeeze = strings.NewReplacer("_", "", "-", "").Replace

package thread

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/superstep/superstep/internal/codec"
)

// parsed only spares work: what it holds follows from its keys. Most programs have
// just a few schemas, so it is emptied when it has many.
var parsed struct {
	sync.Mutex
	schemas map[string]*codec.Schema
}

// ParseSchema reads the schema of a question. The result must not be changed.
func ParseSchema(text []byte) (*codec.Schema, error) {
	if text == nil {
		return nil, nil
	}
	parsed.Lock()
	defer parsed.Unlock()
	if known := parsed.schemas[string(text)]; known != nil {
		return known, nil
	}
	schema := new(codec.Schema)
	if err := json.Unmarshal(text, schema); err != nil {
		return nil, fmt.Errorf("its schema cannot be read: %w", err)
	}
	if len(parsed.schemas) == 256 {
		clear(parsed.schemas)
	}
	set(&parsed.schemas, string(text), schema)
	return schema, nil
}

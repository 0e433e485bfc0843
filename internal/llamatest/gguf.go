package llamatest

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// A gguf is a model file in the making, in version 3 of llama.cpp's format.
type gguf struct {
	settings, tensorList, weights bytes.Buffer
	settingCount, tensorCount     uint64
}

// The format's codes for types.
const (
	typeUint32  uint32 = 4
	typeInt32   uint32 = 5
	typeFloat32 uint32 = 6
	typeBool    uint32 = 7
	typeString  uint32 = 8
	typeArray   uint32 = 9

	tensorOfFloat32 uint32 = 0
)

func write(b *bytes.Buffer, values ...any) {
	for _, v := range values {
		if text, ok := v.(string); ok {
			write(b, uint64(len(text)), []byte(text))
		} else if err := binary.Write(b, binary.LittleEndian, v); err != nil {
			panic(err)
		}
	}
}

func align(b *bytes.Buffer) {
	const alignment = 32
	b.Write(make([]byte, (alignment-b.Len()%alignment)%alignment))
}

func (g *gguf) set(key string, value any) {
	g.settingCount++
	b := &g.settings
	switch v := value.(type) {
	case int:
		write(b, key, typeUint32, uint32(v))
	case float32:
		write(b, key, typeFloat32, v)
	case bool:
		write(b, key, typeBool, v)
	case string:
		write(b, key, typeString, v)
	case []int32:
		write(b, key, typeArray, typeInt32, uint64(len(v)), v)
	case []string:
		write(b, key, typeArray, typeString, uint64(len(v)))
		for _, text := range v {
			write(b, text)
		}
	default:
		panic(fmt.Sprintf("a %T cannot be a setting", value))
	}
}

// add adds a matrix. One of a single row is a vector.
func (g *gguf) add(name string, rows [][]float32) {
	g.tensorCount++
	write(&g.tensorList, name, uint32(2), uint64(len(rows[0])), uint64(len(rows)), tensorOfFloat32, uint64(g.weights.Len()))
	for _, row := range rows {
		write(&g.weights, row)
	}
	align(&g.weights)
}

func (g *gguf) bytes() []byte {
	var b bytes.Buffer
	write(&b, []byte("GGUF"), uint32(3), g.tensorCount, g.settingCount, g.settings.Bytes(), g.tensorList.Bytes())
	align(&b)
	b.Write(g.weights.Bytes())
	return b.Bytes()
}

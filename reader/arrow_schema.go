package reader

import (
	"errors"
	"io"

	flatbuffers "github.com/google/flatbuffers/go"
)

// The Arrow library sizes its lists by the counts in a file's schema, so one damaged
// count would exhaust memory, which cannot be recovered from. They are checked first.

var errArrowSchema = errors.New("its schema is broken, or past the limits on columns and nesting")

// Places in the tables of Arrow's Schema.fbs, Message.fbs and File.fbs.
const (
	footerSchema, messageHeader  = 1, 2
	schemaFields, schemaMetadata = 1, 2
	fieldChildren, fieldMetadata = 5, 6
)

// checkArrowSchema takes a footer or first message, and the place of the schema in it.
// Like the library, it may panic on damage.
func checkArrowSchema(content io.ReaderAt, offset, size int64, place int) error {
	if size > freeExpansion {
		return errArrowSchema
	}
	buffer := make([]byte, size)
	if _, err := content.ReadAt(buffer, offset); err != nil {
		return err
	}
	slot := func(t flatbuffers.Table, place int) flatbuffers.UOffsetT {
		return flatbuffers.UOffsetT(t.Offset(flatbuffers.VOffsetT(4 + 2*place)))
	}
	left := 16 * maxColumns
	var fits func(t flatbuffers.Table, fields, metadata, depth int) bool
	fits = func(t flatbuffers.Table, fields, metadata, depth int) bool {
		if at := slot(t, metadata); at != 0 {
			left -= t.VectorLen(at)
		}
		at := slot(t, fields)
		if at == 0 {
			return left >= 0
		}
		if left -= t.VectorLen(at); left < 0 || depth > maxNesting {
			return false
		}
		for i := range flatbuffers.UOffsetT(t.VectorLen(at)) {
			if !fits(flatbuffers.Table{Bytes: buffer, Pos: t.Indirect(t.Vector(at) + 4*i)}, fieldChildren, fieldMetadata, depth+1) {
				return false
			}
		}
		return true
	}
	root := flatbuffers.Table{Bytes: buffer, Pos: flatbuffers.GetUOffsetT(buffer)}
	at := slot(root, place)
	if at == 0 || !fits(flatbuffers.Table{Bytes: buffer, Pos: root.Indirect(root.Pos + at)}, schemaFields, schemaMetadata, 0) {
		return errArrowSchema
	}
	return nil
}

package engine

import (
	"bytes"
	"context"
	"encoding/binary"
	"strconv"

	"github.com/starload/starload/reader"
	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// rejectList puts a batch's rejected rows in file order. A nil list drops them.
type rejectList struct{ sorter *stage.Sorter }

func (l *rejectList) add(worker, feed, block int, bad reader.BadRow) error {
	if l == nil {
		return nil
	}
	key := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(feed)), uint32(block)), uint64(bad.Line))
	var value table.Row
	for _, text := range []string{bad.File, bad.Column, bad.Value, bad.Reason, bad.Text} {
		value = value.AppendBytes([]byte(text))
	}
	return l.sorter.Add(worker, key, value[:min(len(value), 1024)], value)
}

// write stores rejects.csv, if there are any, and puts their number and the first of them in the summary.
func (l *rejectList) write(ctx context.Context, files *stage.Files, summary *Summary) (*stage.Ref, error) {
	const summarized = 20
	runs, err := l.sorter.Finish(ctx)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	out, err := files.Create("rejects.csv")
	if err != nil {
		return nil, err
	}
	text := []byte("file,line,column,reason,text\n")
	var key, value []byte
	m := runs.NewMerger()
	for err = m.Enter(stage.Span{}); err == nil && m.Valid; err = m.Next() {
		if m.At(key) && bytes.Equal(m.Value, value) { // a load that started over reports its rows again
			continue
		}
		key, value = append(key[:0], m.Key...), append(value[:0], m.Value...)
		cells := table.Row(value).Split(nil)
		field := func(i int) string { return string(cells[i].Bytes()) }
		bad := reader.BadRow{File: field(0), Line: int64(binary.BigEndian.Uint64(key[8:])), Column: field(1), Value: field(2), Reason: field(3), Text: field(4)}
		if _, err := out.Write(appendReject(text, bad)); err != nil {
			return nil, err
		}
		if text, summary.Rejected = text[:0], summary.Rejected+1; len(summary.Rejects) < summarized {
			bad.Text, bad.Value = clip(bad.Text), clip(bad.Value)
			summary.Rejects = append(summary.Rejects, bad)
		}
	}
	if err != nil {
		return nil, err
	}
	stored, err := out.Finish()
	return &stored, err
}

func clip(text string) string {
	const longest = 200
	if len(text) > longest {
		return string(bytes.ToValidUTF8([]byte(text[:longest]), nil)) + "…"
	}
	return text
}

func appendReject(dst []byte, bad reader.BadRow) []byte {
	if bad.Value != "" {
		bad.Reason = "value " + strconv.Quote(clip(bad.Value)) + ": " + bad.Reason
	}
	for _, field := range []string{bad.File, strconv.FormatInt(bad.Line, 10), bad.Column, bad.Reason, bad.Text} {
		dst = append(writer.AppendSpreadsheetField(dst, field), ',')
	}
	dst[len(dst)-1] = '\n'
	return dst
}

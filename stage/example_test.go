package stage_test

import (
	"context"
	"fmt"
	"os"

	"github.com/starload/starload/stage"
	"github.com/starload/starload/table"
)

// A sorter spills to its folder whatever does not fit in its memory.
func Example() {
	dir, err := os.MkdirTemp("", "sort")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	sorter := stage.NewFiles(stage.OS{}, dir, stage.Limits{Threads: 1, Memory: 64 << 20}).NewSorter(16 << 20)
	defer sorter.Close()
	for id, name := range map[int64]string{10: "Ann", -3: "Bo", 9: "Cy"} {
		if err := sorter.Add(0, table.AppendIntKey(nil, id), nil, []byte(name)); err != nil {
			panic(err)
		}
	}
	runs, err := sorter.Finish(context.Background())
	if err != nil {
		panic(err)
	}
	m := runs.NewMerger()
	for err = m.Enter(stage.Span{}); err == nil && m.Valid; err = m.Next() {
		fmt.Println(table.IntKey(m.Key), string(m.Value))
	}
	if err != nil {
		panic(err)
	}
	// Output:
	// -3 Bo
	// 9 Cy
	// 10 Ann
}

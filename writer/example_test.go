package writer_test

import (
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/starload/starload/table"
	"github.com/starload/starload/writer"
)

// A first batch that creates a table and gives it one row.
func Example() {
	folder, err := os.MkdirTemp("", "batch")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)

	target := writer.Target{Dialect: "postgres"}
	schema := table.Schema{{Name: "sk", Type: table.Of(table.Int)}, {Name: "city", Type: table.Of(table.Text)}}
	rows := table.NewVectors(schema)
	rows[0].AppendInt(1)
	rows[1].AppendBytes([]byte("Tromsø"))

	load := writer.Load{Name: "insert", Op: writer.Insert, Set: schema, Affects: 1}
	bulk := target.NewBulk("dim_city", load, func(name string) (io.WriteCloser, error) { return os.Create(filepath.Join(folder, name)) })
	encoder := bulk.NewEncoder()
	if err := encoder.Encode(rows); err != nil {
		log.Fatal(err)
	}
	if err := encoder.Commit(); err != nil {
		log.Fatal(err)
	}
	if load.File, err = bulk.Close(); err != nil {
		log.Fatal(err)
	}

	plan := writer.Plan{Target: target, Job: strings.Repeat("a", 32), Batch: 1, ID: strings.Repeat("b", 32), Tables: []writer.TableChange{{
		After: writer.Table{Name: "dim_city", PrimaryKey: "sk", Columns: []writer.Column{{Field: schema[0]}, {Field: schema[1]}}},
		Loads: []writer.Load{load},
	}}}
	files, err := plan.Files()
	if err != nil {
		log.Fatal(err)
	}
	for line := range strings.Lines(string(files["apply.sql"])) {
		if strings.HasPrefix(line, `\copy`) {
			fmt.Print(line)
		}
	}
	// Output: \copy "dim_city" ("sk", "city") FROM 'dim_city.insert.pgcopy' (FORMAT binary, FREEZE)
}

package reader_test

import (
	"context"
	"fmt"
	"log"

	"github.com/starload/starload/reader"
	"github.com/starload/starload/table"
)

func ExampleRead() {
	spec := &reader.Spec{Columns: []reader.Column{
		{Name: "id", Type: table.Of(table.Int)},
		{Name: "credit_limit", Type: table.DecimalOf(9, 2)},
		{Name: "born", Type: table.Of(table.Date)},
	}}
	result, err := reader.Read(context.Background(), []string{"testdata/customers.csv"}, spec, reader.Options{Threads: 1},
		func(_ int, b *reader.Block) error {
			for row := range b.Rows {
				fmt.Println(b.Columns[0].String(row), b.Columns[1].String(row), b.Columns[2].String(row))
			}
			for _, bad := range b.Bad {
				fmt.Println(bad)
			}
			return nil
		})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("undeclared:", result.Parts[0].Undeclared)
	// Output:
	// 1 1200.50 1985-05-21
	// 2 NULL 1990-12-31
	// customers.csv line 6, column born, value "02/01/1977": the day may come before or after the month: set the column's `format`, such as dd/MM/yyyy or MM/dd/yyyy
	// undeclared: [Name]
}

package table_test

import (
	"fmt"

	"github.com/starload/starload/table"
)

func Example() {
	schema := table.Schema{{Name: "item"}, {Name: "price", Type: table.DecimalOf(6, 2)}}
	columns := table.NewVectors(schema)
	columns[0].AppendBytes([]byte("tea"))
	columns[1].AppendInt(450)
	columns[0].AppendBytes([]byte("water"))
	columns[1].AppendNull()

	var packer table.Packer
	for i := range packer.Pack(columns, 0, 2) {
		fmt.Println(table.Describe(schema, packer.Row(i)))
	}
	// Output:
	// item="tea", price=4.50
	// item="water", price=NULL
}

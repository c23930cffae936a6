package workload

const (
	// FactsPerMember is how many orders WriteFacts makes for each customer.
	FactsPerMember = 10
	products       = 10_000
)

var (
	productColumns = []Column{{"id", "int", "key"}, {"name", "text", "type1"}, {"list_price", "decimal(12,2)", "type2"}}
	orderColumns   = []Column{
		{Name: "order_id", Type: "int"}, {Name: "customer_id", Type: "int"}, {Name: "product_id", Type: "int"},
		{Name: "ordered", Type: "timestamp"}, {Name: "quantity", Type: "int"},
		{Name: "price", Type: "decimal(12,2)"}, {Name: "discount", Type: "decimal(4,2)"},
	}
)

const factTable = `facts:
  fact_order:
    source: orders
    derive:
      date_key: YEAR(ordered) * 10000 + MONTH(ordered) * 100 + DAY(ordered)
      amount: (DT_NUMERIC,18,4)(price * quantity * (1 - discount))
      size: 'quantity >= 10 ? "bulk" : "single"'
    lookups:
      customer_sk: {dimension: dim_customer, key: [customer_id], at: ordered}
      product_sk: {dimension: dim_product, key: [product_id], at: ordered}
    columns: [order_id, date_key, customer_sk, product_sk, quantity, amount, size]
`

// WriteFacts makes a star in dir: two nights of customers and of products, between
// which about a fifth of each change, and a third of orders dated around that change.
// The job's bulk files are CSV, so that other tools can check them.
func WriteFacts(dir string, members int) error {
	o := Options{Rows: members, ChangeRate: 0.3}.withDefaults()
	if _, err := Extract.Write(dir, o, 1, 2); err != nil {
		return err
	}
	for night := 1; night <= 2; night++ {
		err := o.writeDrop(dir, "products", night, productColumns, products, func(l *line, i int) {
			l.seed(o.Seed, i)
			cents := 100 + l.IntN(50_000)
			if night == 2 && i%5 == 0 {
				cents += 50
			}
			l.int(i + 1).next().word(3).next().cents(cents)
		})
		if err != nil {
			return err
		}
	}
	err := o.writeDrop(dir, "orders", 3, orderColumns, members*FactsPerMember, func(l *line, i int) {
		l.seed(o.Seed+1, i)
		l.int(i + 1).next().int(intKey(l.IntN(members))).next().int(1 + l.IntN(products)).next()
		l.timestamp(firstNight + l.Int64N(2*secondsPerDay)).next()
		l.int(1 + l.IntN(20)).next().cents(100 + l.IntN(50_000)).next().cents(5 * l.IntN(6))
	})
	if err != nil {
		return err
	}
	c := newCustomers(o, Extract)
	return writeJob(dir, "target: postgres\nbulk_format: csv\n"+
		"sources:\n"+c.source()+o.source("products", productColumns)+o.source("orders", orderColumns)+
		"dimensions:\n"+c.dimension()+dimension("dim_product", "products", productColumns)+factTable)
}

package model

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starload/starload/internal/dbtest"
	"github.com/starload/starload/internal/engine"
	"github.com/starload/starload/stage"
)

// publicFiles finds test data that is kept beside the checkout.
func (t *trial) publicFiles(pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join("../../../shared/data", pattern))
	if len(paths) == 0 {
		t.Skip("the public test data is not here")
	}
	return paths
}

func (t *trial) readFile(path string) string {
	text, err := os.ReadFile(path)
	t.must(err)
	return string(text)
}

// readPublic reads a file with the standard library. A ragged row is marked as bad.
func (t *trial) readPublic(path string, renamed row) (s sheet) {
	r := csv.NewReader(strings.NewReader(t.readFile(path)))
	r.FieldsPerRecord = -1
	records, err := r.ReadAll()
	t.must(err)
	for _, name := range records[0] {
		s.names = append(s.names, cmp.Or(renamed[name], name))
	}
	for _, record := range records[1:] {
		values := row{weight: when(len(record) != len(s.names), spoiled)}
		for i, field := range record[:min(len(record), len(s.names))] {
			values[s.names[i]] = cmp.Or(strings.TrimSpace(field), null)
		}
		s.rows = append(s.rows, values)
	}
	return s
}

func (t *trial) publicDrop(path string, renamed row) drop {
	source, date, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), ".csv"), "_")
	return drop{source: source, at: moment(date), sheet: t.readPublic(path, renamed)}
}

func (t *trial) publicSite() *site {
	s := t.newSite(jobFile{})
	s.limits = &stage.Limits{Threads: 2, Memory: 1 << 28, Grain: 4096}
	return s
}

func (s *site) copyIn(paths ...string) {
	for _, path := range paths {
		s.must(os.WriteFile(s.path("drops/"+filepath.Base(path)), []byte(s.readFile(path)), 0o600))
	}
}

func inSQLiteAndPostgres(t *testing.T, test func(*trial, *dbtest.DB)) {
	t.Parallel()
	for _, dialect := range []string{"sqlite", "postgres"} {
		t.Run(dialect, func(t *testing.T) { test(newTrial(t, 1), dbtest.Start(t, dialect)) })
	}
}

func TestCountries(t *testing.T) {
	inSQLiteAndPostgres(t, func(t *trial, db *dbtest.DB) {
		const headerOnly = "countries_2025-01-31.csv"
		j := jobFile{target: db.Dialect, dimensions: []dimension{{name: "dim_country", source: source{name: "countries", columns: []column{
			{name: "code", typ: "text", role: "key"}, {name: "id", typ: "int", role: "type1"}, {name: "name", typ: "text", role: "type2"},
			{name: "continent", typ: "text", role: "type2"}, {name: "wikipedia_link", typ: "text", role: "type3"}, {name: "keywords", typ: "text", role: "type6"},
		}}}}}
		paths, s, w := t.publicFiles("countries/*.csv"), t.publicSite(), newWarehouse(j)
		s.setJob(j)
		s.copyIn(paths...)
		if err := engine.Run(t.Context(), s.config("run")); err == nil || !strings.Contains(err.Error(), headerOnly) {
			t.Fatalf("the night with no rows gave %v", err)
		}
		for _, path := range paths {
			if filepath.Base(path) != headerOnly {
				w.run(t.publicDrop(path, nil))
				continue
			}
			s.equalsModel(w)
			t.must(engine.Skip(t.Context(), s.config("skip"), s.path("drops/"+headerOnly)))
		}
		s.run()
		s.equalsModel(w)
		s.applyTo(db, true)
		s.equalsDatabase(db, "dim_country")
	})
}

const sp500Job = `
sources:
  sp500:
    files: drops/sp500_{date}.csv
    max_rejects: 3
    columns:
      Symbol: text
      name: {type: text, from: [Name, Security, Company]}
      sector: {type: text, from: [Sector, GICS Sector]}
      industry: {type: text, from: [GICS Sub-Industry], optional: true}
      CIK: {type: int, optional: true}
dimensions:
  dim_company: {source: sp500, key: [Symbol], type2: [sector, industry], type1: [name, CIK], max_deletes: 50%}
`

func TestSP500InOrderAndShuffled(test *testing.T) {
	test.Parallel()
	t := newTrial(test, 1)
	j := jobFile{dimensions: []dimension{{name: "dim_company", source: source{name: "sp500", columns: []column{
		{name: "Symbol", role: "key"}, {name: "name", role: "type1"}, {name: "sector", role: "type2"},
		{name: "industry", role: "type2", optional: true}, {name: "CIK", role: "type1", optional: true},
	}}}}}
	paths, w := t.publicFiles("sp500/*.csv"), newWarehouse(j)
	var drops []drop
	for _, path := range paths {
		drops = append(drops, t.publicDrop(path, row{
			"Name": "name", "Security": "name", "Company": "name", "Sector": "sector", "GICS Sector": "sector", "GICS Sub-Industry": "industry",
		}))
	}
	w.run(drops...)

	ordered, shuffled := t.publicSite(), t.publicSite()
	for _, s := range []*site{ordered, shuffled} {
		s.jobFile = j
		s.writeJob(sp500Job)
	}
	ordered.copyIn(paths...)
	ordered.run()
	ordered.equalsModel(w)

	shuffle(t.dice, paths)
	for some := range slices.Chunk(paths, 20) {
		shuffled.copyIn(some...)
		shuffled.replay()
		shuffled.run()
	}
	shuffled.equalsFreshLoad(drops)
	shuffled.verify()
}

const northwindJob = `
target: %s
sources:
  customers:
    files: drops/customers_{date}.csv
    columns: {customerID: text, companyName: text, city: text}
  products:
    files: drops/products_{date}.csv
    columns: {productID: int, productName: text}
  orders:
    files: drops/orders_{date}.csv
    columns: {orderID: int, customerID: text, orderDate: timestamp}
  lines:
    files: drops/lines_{date}.csv
    columns: {orderID: int, productID: int, unitPrice: "decimal(10,2)", quantity: int}
dimensions:
  dim_customer: {source: customers, key: [customerID], type2: [city], type1: [companyName]}
  dim_product: {source: products, key: [productID], type1: [productName]}
  dim_date:
    calendar: {from: 1996-01-01, to: 1998-12-31}
facts:
  fact_line:
    source: lines
    derive:
      cents: (DT_I8)(unitPrice * quantity * 100)
    lookups:
      header: {source: orders, key: [orderID], returns: [customerID, orderDate]}
      customer_sk: {dimension: dim_customer, key: [customerID], at: orderDate}
      product_sk: {dimension: dim_product, key: [productID]}
      date_key: {dimension: dim_date, key: [orderDate]}
    columns: [orderID, date_key, customer_sk, product_sk, cents]
`

const (
	northwindStar = `
SELECT f."orderID", p."productName", c."customerID", c.city, CAST(d.date AS text), f.cents
FROM fact_line f JOIN dim_customer c ON c.sk = f.customer_sk JOIN dim_product p ON p.sk = f.product_sk JOIN dim_date d ON d.date_key = f.date_key`
	northwindInputs = `
SELECT CAST(o."orderID" AS int), p."productName", o."customerID", CASE WHEN o."orderDate" < '1997-09-09' THEN a.city ELSE b.city END,
  substr(o."orderDate", 1, 10), CAST(replace(l."unitPrice", '.', '') AS int) * CAST(l.quantity AS int)
FROM in_lines l JOIN in_orders o ON o."orderID" = l."orderID" JOIN in_products p ON p."productID" = l."productID"
  JOIN in_before a ON a."customerID" = o."customerID" JOIN in_after b ON b."customerID" = o."customerID"`
)

func (t *trial) createTable(db *dbtest.DB, name string, s sheet) {
	var rows []string
	for _, r := range s.rows {
		var values []string
		for _, c := range s.names {
			values = append(values, "'"+strings.ReplaceAll(r[c], "'", "''")+"'")
		}
		rows = append(rows, "("+strings.Join(values, ",")+")")
	}
	t.must(db.Exec(fmt.Sprintf(`CREATE TABLE %s ("%s" text); INSERT INTO %[1]s VALUES %[3]s`, name, strings.Join(s.names, `" text, "`), strings.Join(rows, ",\n"))))
}

// The move is loaded after the orders with SQLite, so that they must be re-pointed, and
// before them with PostgreSQL.
func TestNorthwindOrdersJoinToTheVersionOfTheirDate(t *testing.T) {
	inSQLiteAndPostgres(t, func(t *trial, db *dbtest.DB) {
		s := t.publicSite()
		s.writeJob(fmt.Sprintf(northwindJob, db.Dialect))
		for _, input := range [][3]string{
			{"customers", "customers_1996-01-01", "in_before"}, {"products", "products_1996-01-01", "in_products"},
			{"orders", "orders_1998-06-01", "in_orders"}, {"order_details", "lines_1998-06-01", "in_lines"},
		} {
			path := t.publicFiles("northwind/" + input[0] + ".csv")[0]
			t.must(os.WriteFile(s.path("drops/"+input[1]+".csv"), []byte(t.readFile(path)), 0o600))
			t.createTable(db, input[2], t.readPublic(path, nil))
		}
		if db.Dialect == "sqlite" {
			s.run()
		}
		moved := t.readPublic(s.path("drops/customers_1996-01-01.csv"), nil)
		for i, r := range moved.rows {
			r["city"] = when(i%2 == 0, "New ") + r["city"]
		}
		t.createTable(db, "in_after", moved)
		s.write("drops/customers_1997-09-09.csv", moved.String())
		s.run()
		s.applyTo(db, true)
		s.equalsDatabase(db, "dim_customer", "dim_product", "dim_date", "fact_line")

		got, err := db.Query(northwindStar)
		t.must(err)
		want, err := db.Query(northwindInputs)
		t.must(err)
		if extra := surplus(got, want); len(got) != 2155 || len(want) != 2155 || len(extra) > 0 {
			t.Fatalf("the star has %d lines and the inputs %d; the star alone has %q", len(got), len(want), extra)
		}
	})
}

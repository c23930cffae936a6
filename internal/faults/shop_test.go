package faults

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starload/starload/internal/engine"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/stage"
)

var exhaustive = os.Getenv("STARLOAD_FAULTS") == "all"

const shopJob = `state: var/state
out: sent/out
sources:
  customers:
    files: customers_{date}.csv
    max_rejects: 1
    columns: {id: int, name: text, city: text}
  prices:
    files: prices_{date}.csv
    extract: changes
    changed_at: since
    columns: {sku: text, since: timestamp, cents: int}
  orders:
    files: orders_{date}.csv
    columns: {order_id: int, customer_id: int, sku: text, ordered: timestamp}
dimensions:
  dim_customer: {source: customers, key: [id], type1: [name], type2: [city]}
  dim_price: {source: prices, key: [sku], type2: [cents]}
facts:
  fact_order:
    source: orders
    lookups:
      customer_sk: {dimension: dim_customer, key: [customer_id], at: ordered}
      price_sk: {dimension: dim_price, key: [sku], at: ordered}
    columns: [order_id, customer_sk, price_sk]
  fact_last_order: {source: orders, key: [customer_id], columns: [customer_id, order_id]}
`

var shopTables = []string{"dim_customer", "dim_price", "fact_order", "fact_last_order"}

// shop is a job in a real folder. Its nights have changes of every kind, a rejected row,
// a late revision and an inferred member.
type shop struct {
	*testing.T
	dir     string
	members int
	limits  stage.Limits
}

func newShop(t *testing.T, members, nights int) *shop {
	s := &shop{T: t, dir: t.TempDir(), members: members, limits: stage.Limits{Threads: 2, Memory: 64 << 20}}
	s.must(os.MkdirAll(s.path("var/state"), 0o700)) // the locks are real files on any stage.FS
	s.save("starload.yaml", shopJob)
	for night := 1; night <= nights; night++ {
		s.deliver(night, 0)
	}
	return s
}

func (s *shop) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *shop) path(name string) string { return filepath.Join(s.dir, name) }

func (s *shop) save(name, text string) { s.must(os.WriteFile(s.path(name), []byte(text), 0o600)) }

func date(night int) string { return fmt.Sprintf("2027-01-%02d", night) }

// deliver writes a night's drops. Another edition has other cities.
func (s *shop) deliver(night, edition int) {
	customers, prices, orders := []byte("id,name,city\n"), []byte("sku,since,cents\n"), []byte("order_id,customer_id,sku,ordered\n")
	for id := night; id < night+s.members; id++ {
		customers = fmt.Appendf(customers, "%d,name %x,city %d\n", id, (id+night)/11*2654435761%(1<<32), (id+night+edition)/7)
	}
	for i := range s.members / 4 {
		prices = fmt.Appendf(prices, "s%d,%s %02d:00:00,%d\n", i, date(max(1, night-i%2*2)), 23-night, (i+night)/2)
		orders = fmt.Appendf(orders, "%d,%d,s%d,%s 12:00:00\n", night*s.members+i, night+s.members-3*i, i, date(night))
	}
	s.save("customers_"+date(night)+".csv", string(customers)+"9999999,too,many,fields\n")
	s.save("prices_"+date(night)+".csv", string(prices))
	s.save("orders_"+date(night)+".csv", string(orders))
}

// command is something to do to a shop.
type command func(context.Context, engine.Config) error

// on makes a command see only the drops up to a night.
func on(night int, c command) command {
	return func(ctx context.Context, config engine.Config) error {
		at, err := job.Moment(date(night))
		if config.AsOf = &at; err != nil {
			return err
		}
		return c(ctx, config)
	}
}

func replay(without ...string) command {
	return func(ctx context.Context, config engine.Config) error { return engine.Replay(ctx, config, without) }
}

func prune(night int) command {
	return func(ctx context.Context, config engine.Config) error { return engine.Prune(ctx, config, date(night)) }
}

func publish(ctx context.Context, config engine.Config) error {
	return engine.Publish(ctx, config, nil)
}

func (s *shop) do(fsys stage.FS, c command) error {
	return c(s.Context(), engine.Config{JobFile: s.path("starload.yaml"), Limits: s.limits, FS: fsys})
}

// contents are files or exports, by name.
type contents map[string][]byte

func (c contents) differsFrom(want contents) error {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if got, ok := c[name]; !ok {
			return fmt.Errorf("%s is missing", name)
		} else if !bytes.Equal(got, want[name]) {
			return fmt.Errorf("%s differs:\n%.600q\nwant\n%.600q", name, got, want[name])
		}
	}
	if len(c) != len(want) {
		return fmt.Errorf("there are %q, want %q", slices.Sorted(maps.Keys(c)), slices.Sorted(maps.Keys(want)))
	}
	return nil
}

func (s *shop) exports(fsys stage.FS) (contents, error) {
	tables := contents{}
	for _, name := range shopTables {
		var out bytes.Buffer
		err := s.do(fsys, func(ctx context.Context, config engine.Config) error {
			return engine.Export(ctx, config, name, engine.ExportOptions{Format: "csv"}, &out)
		})
		if tables[name] = out.Bytes(); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// out returns the files of the out folder, hidden ones too.
func (s *shop) out(fsys stage.FS) contents {
	files := contents{}
	folders, _ := fsys.List(s.path("sent/out"))
	for _, folder := range folders {
		files[folder+"/"] = nil
		names, err := fsys.List(s.path("sent/out/" + folder))
		s.must(err)
		for _, name := range names {
			files[folder+"/"+name], err = stage.ReadFile(fsys, s.path("sent/out/"+folder+"/"+name))
			s.must(err)
		}
	}
	return files
}

// ending is all that users see of a job.
type ending struct{ tables, out contents }

func (s *shop) ending(fsys stage.FS) ending {
	s.Helper()
	tables, err := s.exports(fsys)
	s.must(err)
	return ending{tables, s.out(fsys)}
}

func (s *shop) endsAs(fsys stage.FS, want ending) error {
	tables, err := s.exports(fsys)
	if err == nil {
		err = tables.differsFrom(want.tables)
	}
	if err == nil {
		err = s.out(fsys).differsFrom(want.out)
	}
	if err == nil {
		err = s.do(fsys, engine.Verify)
	}
	return err
}

// showsWholeBatches checks that each visible batch folder is as it should end up.
func (s *shop) showsWholeBatches(fsys stage.FS, want ending) error {
	shown, whole := s.out(fsys), maps.Clone(want.out)
	maps.DeleteFunc(shown, func(name string, _ []byte) bool { return name[0] == '.' })
	maps.DeleteFunc(whole, func(name string, _ []byte) bool {
		folder, _, _ := strings.Cut(name, "/")
		_, visible := shown[folder+"/"]
		return !visible
	})
	return shown.differsFrom(whole)
}

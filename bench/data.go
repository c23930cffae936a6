//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/starload/starload/internal/workload"
)

// data is a generated job with its drops.
type data struct {
	name string
	workload.Options
	delivery workload.Delivery
	isStar   bool
	nights   int   // if more than two
	first    *data // whose first night it shares, if any
}

func (d data) String() string { return fmt.Sprint(d.name, "-", d.Rows) }

func (d data) firstNight() data {
	if d.first != nil {
		return *d.first
	}
	return d
}

// drop names the customers of a night, within a job's folder.
func (d data) drop(night int) string {
	name := fmt.Sprintf("drops/customers_2027-01-%02d.csv", night)
	if d.Gzip {
		return name + ".gz"
	}
	return name
}

const ordersDrop = "drops/orders_2027-01-03.csv"

func productsDrop(night int) string { return fmt.Sprintf("drops/products_2027-01-%02d.csv", night) }

// description is the file workload.json, which tells the peers about the data.
type description struct {
	Columns []workload.Column `json:"columns"`
	Quoted  bool              `json:"quoted"`
	Changes workload.Counts   `json:"changes"`
}

func (d data) generate(dir string) (err error) {
	about := description{Columns: d.Schema(), Quoted: d.Quoted}
	switch {
	case d.isStar:
		err = workload.WriteFacts(dir, d.Rows)
	case d.first != nil:
		about.Changes, err = d.delivery.Write(dir, d.Options, 2)
	default:
		nights := []int{1, 2}
		for night := 3; night <= d.nights; night++ {
			nights = append(nights, night)
		}
		about.Changes, err = d.delivery.Write(dir, d.Options, nights...)
	}
	if err != nil {
		return err
	}
	text, err := json.Marshal(about)
	return errors.Join(err, os.WriteFile(filepath.Join(dir, "workload.json"), text, 0o666))
}

func (b *bench) dataFile(d data, name string) string { return b.path("data", d.String(), name) }

func (b *bench) expectedChanges(d data) (workload.Counts, error) {
	var about description
	text, err := os.ReadFile(b.dataFile(d, "workload.json"))
	if err == nil {
		err = json.Unmarshal(text, &about)
	}
	return about.Changes, err
}

// deliver puts the job file, the description and the named drops into a folder.
func (b *bench) deliver(d data, dir string, drops ...string) error {
	if err := once(b.dataFile(d, ""), d.generate); err != nil {
		return err
	}
	var problems []error
	for _, name := range []string{"starload.yaml", "workload.json"} {
		problems = append(problems, os.RemoveAll(filepath.Join(dir, name)), copyFile(b.dataFile(d, name), filepath.Join(dir, name)))
	}
	for _, name := range drops {
		problems = append(problems, link(b.dataFile(d, name), filepath.Join(dir, name)))
	}
	return errors.Join(problems...)
}

// load runs a command over the named drops, and then takes them away.
func (b *bench) load(d data, dir string, drops []string, command ...string) error {
	if err := b.deliver(d, dir, drops...); err != nil {
		return err
	}
	if _, err := b.do(dir, command...); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(dir, "drops"))
}

package model

import (
	"maps"
	"slices"
	"strconv"
	"time"
)

// starStory has customers with any options, who may look up a region; orders from one
// source or two; their lines; and several fact tables over those.
func (d dice) starStory(members, nights int) story {
	nightly := d.randomSchedule(nights)
	customers, late := d.randomDimension("customers")
	delete(customers.meta, "sk")
	delete(customers.meta, "durable_key")
	if customers.unknownByLookedUp = true; customers.deleteMode() == "close" && customers.first == "batch" {
		customers.first = "" // or a member could lose its only version, and facts their member
	}
	feed := d.newFeed(customers, late, members)
	s := story{drops: feed.nights(nightly)}
	if !customers.archive() && d.oneIn(2) {
		d.addRegions(&s, &customers, nightly)
	}
	s.dimensions = append(s.dimensions, customers)

	orders := source{name: "orders", rejects: d.oneIn(3), quotedEmpty: customers.quotedEmpty, columns: []column{
		{name: "order_id", typ: "int"}, {name: "ordered", typ: pick(d, "timestamp", "date")}, {name: weight, typ: "int"},
	}}
	for _, c := range customers.with("key") {
		orders.columns = append(orders.columns, column{name: c.name, typ: c.typ})
	}
	s.feeds = []source{orders}
	if d.oneIn(3) {
		s.feeds = append(s.feeds, orders)
		s.feeds[1].name = "web_orders"
	}
	d.addFacts(&s, customers)
	for i, orders := range s.feeds {
		s.drops = append(s.drops, d.orderDrops(orders, feed, nightly, i*1_000_000)...)
	}
	if d.oneIn(2) {
		d.addLines(&s, customers)
	}
	return s
}

func (d dice) addRegions(s *story, customers *dimension, nightly schedule) {
	regions := dimension{name: "dim_regions", unknownByLookedUp: true, source: source{name: "regions", columns: []column{
		{name: "id", typ: "int", role: "key"}, {name: "a", typ: "text", role: "type2"}, {name: weight, typ: "int"},
	}}}
	feed := d.newFeed(regions, false, 5)
	delete(customers.meta, "valid_to")
	customers.columns = append(slices.Clip(customers.columns), column{name: "region", typ: "int"})
	customers.lookups = []lookup{{name: "region_key", dimension: regions.name, key: []string{"region"}, returns: pick(d, "sk", "durable_key")}}
	for i, delivered := range s.drops {
		s.drops[i].names = append(delivered.names, "region")
		for _, r := range delivered.rows {
			id := customers.identify(r, names(customers.with("key")))
			r["region"] = feed.members[(len(id)+i/3)%len(feed.members)].values["id"]
		}
	}
	s.dimensions, s.drops = append(s.dimensions, regions), append(s.drops, feed.nights(nightly)...)
}

func (d dice) customerLookup(customers dimension) lookup {
	return lookup{
		name: "customer_sk", dimension: customers.name, key: names(customers.with("key")),
		at: pick(d, "ordered", "ordered", ""), missing: pick(d, "", "infer", "unknown", "reject"),
	}
}

func (d dice) addFacts(s *story, customers dimension) {
	var sources []string
	for _, feed := range s.feeds {
		sources = append(sources, feed.name)
	}
	// One policy for the story: what one table infers, another would find or not by their order.
	bySK := d.customerLookup(customers)
	byDurable := bySK
	byDurable.name, byDurable.returns = "customer_durable", "durable_key"
	appended := fact{name: "fact_orders", sources: sources, lookups: []lookup{bySK, byDurable}, where: d.oneIn(3),
		columns: []string{"order_id", "customer_sk", "customer_durable", "ordered", doubled}}
	historic := slices.DeleteFunc(customers.with("type2"), func(c column) bool { return c.optional || c.name == "region_key" })
	if len(historic) > 0 && (bySK.missing == "unknown" || bySK.missing == "reject") {
		byAttribute := bySK
		byAttribute.name, byAttribute.returns = "customer_then", historic[0].name
		appended.lookups, appended.columns = append(appended.lookups, byAttribute), append(appended.columns, byAttribute.name)
	}
	s.facts = []fact{appended}
	if d.oneIn(2) {
		s.facts = append(s.facts, fact{name: "fact_latest", sources: sources, lookups: []lookup{bySK}, where: appended.where,
			columns: []string{"customer_sk", "order_id", weight}, key: []string{"order_id"}})
	}
	if d.oneIn(2) {
		s.facts = append(s.facts, fact{name: "fact_totals", sources: sources, lookups: []lookup{bySK}, where: appended.where, groupBy: []string{"customer_sk"}})
	}
}

func (d dice) orderDrops(orders source, customers *feed, nightly schedule, lastID int) (drops []drop) {
	var sent []row
	for _, now := range nightly.times {
		var rows []row
		for range pick(d, 0, 1, 3, 2*len(customers.members)) {
			lastID++
			r := maps.Clone(pick(d, customers.members...).values)
			ordered := now.Add(time.Duration(4-d.IntN(24)) * 6 * time.Hour)
			if r["ordered"] = ordered.Format(timestampLayout); orders.columns[1].typ == "date" {
				r["ordered"] = ordered.Format(dateLayout)
			}
			if r["order_id"], r[weight] = strconv.Itoa(lastID), strconv.Itoa(d.IntN(5)); d.oneIn(15) {
				r["id"] = null
			}
			rows = append(rows, r)
		}
		fresh := rows
		for _, r := range sent {
			if len(fresh) > 0 && d.oneIn(8) {
				r = maps.Clone(r)
				if r[weight] = pick(d, r[weight], "9"); orders.rejects && d.oneIn(3) {
					r[weight] = spoiled
				}
				rows = append(rows, r)
			}
		}
		sent = append(sent, fresh...)
		shuffle(d, rows)
		drops = append(drops, drop{orders.name, now, nightly.timed, sheet{names(orders.columns), rows}})
	}
	return drops
}

// addLines adds lines that learn their customer and time from the orders of their date.
func (d dice) addLines(s *story, customers dimension) {
	lines := source{name: "lines", columns: []column{{name: "line_id", typ: "int"}, {name: "order_id", typ: "int"}, {name: weight, typ: "int"}}}
	bySK, missing := s.facts[0].lookups[0], pick(d, "", "reject", "null")
	f := fact{name: "fact_lines", sources: []string{lines.name}, columns: []string{"line_id", "order_id", "customer_sk", doubled}}
	for _, name := range append(names(customers.with("key")), "ordered") {
		f.lookups = append(f.lookups, lookup{name: name, source: "orders", key: []string{"order_id"}, returns: name, missing: missing})
	}
	if f.lookups = append(f.lookups, bySK); missing == "reject" {
		lines.rejects = true
	}
	lastID := 0
	for _, orders := range s.drops {
		if orders.source != "orders" {
			continue
		}
		var rows []row
		for _, order := range orders.rows {
			for range d.IntN(3) {
				lastID++
				r := row{"line_id": strconv.Itoa(lastID), "order_id": order["order_id"], weight: strconv.Itoa(d.IntN(9))}
				if missing != "" && d.oneIn(8) {
					r["order_id"] = "-5"
				}
				if order[weight] != spoiled {
					rows = append(rows, r)
				}
			}
		}
		s.drops = append(s.drops, drop{lines.name, orders.at, orders.timed, sheet{names(lines.columns), rows}})
	}
	s.feeds, s.facts = append(s.feeds, lines), append(s.facts, f)
}

// inRuns splits drops into those that arrive before each run. With lag, the customers'
// side and the orders' side of a star arrive independently.
func (d dice) inRuns(drops []drop, lag bool) (runs [][]drop) {
	var sides [2][]drop
	for _, delivered := range drops {
		side := 0
		if lag && delivered.source != "customers" && delivered.source != "regions" {
			side = 1
		}
		sides[side] = append(sides[side], delivered)
	}
	queues, most := [][][]drop{byDate(sides[0]), byDate(sides[1])}, pick(d, 1, 1, 3, 100)
	for len(queues[0])+len(queues[1]) > 0 {
		var run []drop
		for i, queue := range queues {
			n := min(len(queue), d.IntN(most+1))
			run, queues[i] = append(run, slices.Concat(queue[:n]...)...), queue[n:]
		}
		if len(run) > 0 {
			runs = append(runs, run)
		}
	}
	return runs
}

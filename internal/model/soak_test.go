package model

import (
	"iter"
	"maps"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/starload/starload/internal/engine"
	"github.com/starload/starload/stage"
)

var soakDimension = dimension{name: "dim_things", source: source{name: "things", columns: []column{
	{name: "id", typ: "int", role: "key"}, {name: "city", typ: "text", role: "type2"}, {name: "tier", typ: "int", role: "type2"},
	{name: "email", typ: "text", role: "type1"}, {name: "balance", typ: "decimal(12,2)", role: "type1"},
}}}

// soakNights yields full extracts of a steady size. Each night, 1% of members move, 1%
// are overwritten, 0.1% are away, and 0.1% are replaced by new ones.
func soakNights(members, nights int) iter.Seq[drop] {
	return func(yield func(drop) bool) {
		d, lastID, rows := newDice(1), 0, make([]row, members)
		newcomer := func() row {
			lastID++
			id := strconv.Itoa(lastID)
			return row{"id": id, "city": "Town " + strconv.Itoa(d.IntN(500)), "tier": strconv.Itoa(d.IntN(5)), "email": "user" + id + "@example.com", "balance": "0.00"}
		}
		for night := range nights {
			next := drop{source: "things", at: firstNight.AddDate(0, 0, night), sheet: sheet{names: names(soakDimension.columns)}}
			for i := range rows {
				switch fate := d.IntN(1000); {
				case rows[i] == nil || fate == 0:
					rows[i] = newcomer()
				case fate == 1:
					continue
				case fate < 12:
					rows[i] = maps.Clone(rows[i])
					rows[i]["city"] = "Town " + strconv.Itoa(d.IntN(500))
				case fate < 22:
					rows[i] = maps.Clone(rows[i])
					rows[i]["balance"] = strconv.Itoa(d.IntN(9000)) + ".25"
				}
				next.rows = append(next.rows, rows[i])
			}
			if !yield(next) {
				return
			}
		}
	}
}

// changesSince turns a full extract into a feed of changes, to spare the slow model the rest.
func changesSince(yesterday map[string]row, rows []row) (changes []row, today map[string]row) {
	today = make(map[string]row, len(rows))
	for _, r := range rows {
		if today[r["id"]] = r; !maps.Equal(r, yesterday[r["id"]]) {
			changes = append(changes, r)
		}
	}
	for id := range yesterday {
		if today[id] == nil {
			changes = append(changes, row{"id": id, operation: "D"})
		}
	}
	return changes, today
}

func mean(times []time.Duration) (total time.Duration) {
	for _, t := range times {
		total += t
	}
	return total / time.Duration(len(times))
}

func TestSoak(test *testing.T) {
	members, nights := setting(test, "STARLOAD_SOAK", 0), max(31, setting(test, "STARLOAD_NIGHTS", 365))
	if members == 0 {
		test.Skip("set STARLOAD_SOAK to the number of members")
	}
	t, j := newTrial(test, 1), jobFile{dimensions: []dimension{soakDimension}}
	limits := stage.Limits{Threads: runtime.NumCPU(), Memory: 1 << 30}
	timeNight := func(s *site, d drop) time.Duration {
		config := s.config("run")
		config.FS, config.Limits = nil, limits
		t.must(os.WriteFile(s.path(d.file()), []byte(d.String()), 0o600))
		runtime.GC()
		start := time.Now()
		t.must(engine.Run(t.Context(), config))
		took := time.Since(start)
		t.must(os.Remove(s.path(d.file())))
		return took
	}
	// A machine's speed drifts over minutes, so a twin has its first nights between the last ones.
	s, twin := t.siteIn(t.TempDir(), j), t.siteIn(t.TempDir(), j)
	twinNight, stop := iter.Pull(soakNights(members, 31))
	defer stop()
	var times, twinTimes []time.Duration
	for d := range soakNights(members, nights) {
		if times = append(times, timeNight(s, d)); len(times) > nights-31 {
			d, _ = twinNight()
			twinTimes = append(twinTimes, timeNight(twin, d))
		}
	}
	last := mean(times[nights-30:])
	t.Logf("%d members: the last 30 of %d nights took %v each", members, nights, last)
	for name, early := range map[string]time.Duration{"at the start": mean(times[1:31]), "between those": mean(twinTimes[1:])} {
		t.Logf("nights 2 to 31, %s: %v each, which makes %.2f times as long", name, early, float64(last)/float64(early))
	}

	// The model comes afterwards, so that its heap does not slow the timed nights.
	j.dimensions = []dimension{soakDimension}
	j.dimensions[0].extract = "changes"
	w, yesterday := newWarehouse(j), map[string]row{}
	for d := range soakNights(members, nights) {
		d.rows, yesterday = changesSince(yesterday, d.rows)
		w.run(d)
	}
	s.limits = &limits
	s.equalsModel(w)
	s.verify()
}

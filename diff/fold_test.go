package diff_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/starload/starload/diff"
	"github.com/starload/starload/table"
)

// history spells each version as city, name, start and any end, with x if it is deleted.
func (d *dimension) history() string {
	var versions []string
	for _, v := range d.member.Versions {
		cells := v.Row.Split(nil)
		text := fmt.Sprintf("%s%s%d-", cells[1].Bytes(), cells[2].Bytes(), v.From)
		if v.To != diff.Open {
			text += fmt.Sprint(v.To)
		}
		if v.Deleted {
			text += "x"
		}
		versions = append(versions, text)
	}
	return strings.Join(versions, " ")
}

func remove(at int64) diff.Revision { return diff.Revision{Kind: diff.Delete, At: at} }

func TestRules(t *testing.T) {
	for _, c := range []struct {
		deletes   diff.Deletes
		revisions []diff.Revision
		want      string
	}{
		{diff.Tombstone, []diff.Revision{upsert(2, "A", "n")}, "An0-"},
		{diff.Tombstone, []diff.Revision{upsert(2, "B", "n"), upsert(2, "C", "n")}, "An0-2 Cn2-"},
		{diff.Tombstone, []diff.Revision{upsert(2, "B", "n"), upsert(2, "A", "m")}, "Am0-"},
		{diff.Tombstone, []diff.Revision{remove(2), upsert(3, "A", "n")}, "An0-2 An2-3x An3-"},
		{diff.Close, []diff.Revision{remove(2), upsert(3, "A", "n")}, "An0-2 An3-"},
		{diff.Flag, []diff.Revision{remove(2)}, "An0-x"},
		{diff.Ignore, []diff.Revision{remove(2)}, "An0-"},
	} {
		d := newDimension(c.deletes)
		for _, revision := range append([]diff.Revision{upsert(1, "A", "n")}, c.revisions...) {
			d.load(revision)
		}
		if d.history() != c.want {
			t.Errorf("%s: %s, want %s", c.deletes, d.history(), c.want)
		}
	}
}

// A fold that starts from a head has only hashes of the old values, and must end the same.
func TestBatchesDoNotMatter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 4000 {
		deletes := []diff.Deletes{diff.Tombstone, diff.Close, diff.Flag, diff.Ignore}[trial%4]
		revisions := []diff.Revision{upsert(1, "A", "n")}
		for at := int64(1); len(revisions) < 8; {
			if at += random.Int64N(2); random.IntN(4) == 0 {
				revisions = append(revisions, remove(at))
			} else {
				revisions = append(revisions, upsert(at, "AB"[random.IntN(2):][:1], "mn"[random.IntN(2):][:1]))
			}
		}
		once, split := newDimension(deletes), newDimension(deletes)
		once.load(revisions...)
		for rest := revisions; len(rest) > 0; {
			n := 1 + random.IntN(min(3, len(rest)))
			split.load(rest[:n]...)
			split.head.Read(split.head.Append(nil))
			rest = rest[n:]
		}
		if want := split.HeadOf(&split.member); once.history() != split.history() || !bytes.Equal(split.head.Append(nil), want.Append(nil)) {
			t.Fatalf("%s %v: %s at once, and %s in batches with the head %+v", deletes, revisions, once.history(), split.history(), split.head)
		}
	}
}

func TestTimeline(t *testing.T) {
	timeline := diff.AppendTimeline(nil, 0, 3, func(dst table.Row, i int) (table.Row, int64) { return dst.AppendInt(int64(i)), int64(10 * (i + 1)) })
	for at, want := range map[int64]int64{5: 0, 10: 0, 19: 0, 20: 1, 29: 1, 30: 2, diff.Open: 2} {
		if got, _ := timeline.At(at).Next(); got.Int() != want {
			t.Errorf("at %d: version %d, want %d", at, got.Int(), want)
		}
	}
}

func TestTimelinesFindWhatWasAdded(t *testing.T) {
	const members, day = 3000, table.MicrosPerDay
	keyOf := func(i int) []byte {
		if i%3 == 0 {
			return fmt.Appendf(nil, "member %d\x00", i)
		}
		return table.AppendIntKey(nil, math.MinInt64+int64(i-1)) // one of them is all zeros
	}
	answerOf := func(i, version int) int64 { return int64(i)<<(i%40) + int64(version) }
	timelines := diff.NewTimelines(members, 1<<20, 2)
	defer timelines.Close()
	for i := range members {
		timeline := diff.AppendTimeline(nil, int64(i%5)*day, 1+i%4/3, func(dst table.Row, v int) (table.Row, int64) { return dst.AppendInt(answerOf(i, v)), int64(100 * v) })
		if !timelines.Add(i%2, keyOf(i), timeline) {
			t.Fatalf("member %d did not fit", i)
		}
	}
	if !timelines.Seal() {
		t.Fatal("the last members did not fit")
	}
	for first := 0; first < 2*members; first += 100 {
		keys, times, answers := table.NewVector(table.Type{}), make([]int64, 100), make([]table.Row, 100)
		for k := range times {
			keys.AppendBytes(keyOf(first + k))
			times[k] = int64(k % 7 * 30)
		}
		timelines.Find(keys, times, 3*day+1, answers)
		for k, answer := range answers {
			i, version := first+k, 0
			if i%4 == 3 && times[k] >= 100 {
				version = 1
			}
			if known := i < members && i%5 <= 3; known != (answer != nil) {
				t.Fatalf("member %d: got %v", i, answer)
			} else if known {
				if cell, _ := answer.Next(); cell.Int() != answerOf(i, version) {
					t.Fatalf("member %d at %d: got %d", i, times[k], cell.Int())
				}
			}
		}
	}
}

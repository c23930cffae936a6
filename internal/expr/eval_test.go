package expr

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow/go/v15/arrow/decimal128"
	"github.com/shopspring/decimal"

	"github.com/starload/starload/table"
)

// varied returns the sample's columns with random values, and NULL in one row in nullEvery.
func varied(rows, nullEvery int) (Env, *Input) {
	env, in := sample(rows)
	random := rand.New(rand.NewPCG(1, 2))
	texts := []string{"", "retail", " a,b ", "Zoë 😀", "12", "8/1/2003", "wholesale"}
	for _, v := range in.Columns {
		v.Reset()
		for range rows {
			switch {
			case nullEvery > 0 && random.IntN(nullEvery) == 0:
				v.AppendNull()
			case v.Type == textType:
				v.AppendBytes([]byte(texts[random.IntN(len(texts))]))
			case v.Type == timestampType:
				v.AppendInt(random.Int64N(4e15) - 2e15)
			case v.Type == intType:
				v.AppendInt(random.Int64N(8) - 2)
			default:
				v.AppendInt(random.Int64N(10_000))
			}
		}
	}
	return env, in
}

func TestFailuresComeOnceARowAndInOrder(t *testing.T) {
	env := Env{Columns: table.Schema{{Name: "a", Type: intType}, {Name: "b", Type: intType}}}
	in := &Input{Rows: 4, Columns: []*table.Vector{
		{Type: intType, Ints: []int64{1, 1, 0, 0}},
		{Type: intType, Ints: []int64{0, 2, 1, 0}},
	}}
	result, failures := mustCompile(t, "REPLACENULL(6 / a, 0) + 8 / b", env).NewEvaluator().Eval(in)
	var got []string
	for _, f := range failures {
		got = append(got, fmt.Sprint(f.Row, " ", f.Reason[:5]))
	}
	if !slices.Equal(got, []string{"0 8 / b", "2 6 / a", "3 6 / a"}) || !slices.Equal(result.Ints, []int64{0, 10, 0, 0}) ||
		!slices.Equal(result.Nulls, []bool{true, false, true, true}) {
		t.Errorf("got %+v and %v", result, failures)
	}
}

// Operands of every size cross the boundary between the int64 and math/big paths.
func TestDecimalsAgainstALibrary(t *testing.T) {
	const rows = 60
	random := rand.New(rand.NewPCG(3, 4))
	operand := func() *table.Vector {
		precision := 1 + random.IntN(table.MaxPrecision)
		v := table.NewVector(table.DecimalOf(precision, random.IntN(precision+1)))
		for range rows {
			n := new(big.Int).Lsh(new(big.Int).SetUint64(random.Uint64()), 64)
			n.Add(n, new(big.Int).SetUint64(random.Uint64())).Mod(n, bigPowersOfTen[1+random.IntN(precision)])
			if random.IntN(2) == 0 {
				n.Neg(n)
			}
			v.AppendDecimal(decimal128.FromBigInt(n))
		}
		return v
	}
	type number = decimal.Decimal
	operations := map[string]func(a, b number, scale int32) number{
		"a + b":              func(a, b number, _ int32) number { return a.Add(b) },
		"a - b":              func(a, b number, _ int32) number { return a.Sub(b) },
		"a * b":              func(a, b number, scale int32) number { return a.Mul(b).Round(scale) },
		"a / b":              number.DivRound,
		"(DT_NUMERIC,20,4)a": func(a, _ number, _ int32) number { return a.Round(4) },
		"ROUND(a,2)":         func(a, _ number, _ int32) number { return a.Round(2) },
		"CEILING(a)":         func(a, _ number, _ int32) number { return a.Ceil() },
		"FLOOR(a)":           func(a, _ number, _ int32) number { return a.Floor() },
		"a < b ? 1.0 : 0":    func(a, b number, _ int32) number { return decimal.NewFromInt(truth(a.LessThan(b))) },
	}
	for range 300 {
		a, b := operand(), operand()
		env := Env{Columns: table.Schema{{Name: "a", Type: a.Type}, {Name: "b", Type: b.Type}}}
		for text, operation := range operations {
			result, _ := mustCompile(t, text, env).NewEvaluator().Eval(&Input{Rows: rows, Columns: []*table.Vector{a, b}})
			scale := int32(result.Type.Scale)
			for i := range rows {
				x, y, want := decimal.RequireFromString(a.String(i)), decimal.RequireFromString(b.String(i)), "NULL"
				digits := table.MaxPrecision // a result type may be too narrow only if it was asked for
				if strings.HasPrefix(text, "(DT_") {
					digits = result.Type.Precision
				}
				if text != "a / b" || !y.IsZero() {
					if z := operation(x, y, scale); z.Abs().LessThan(decimal.New(1, int32(digits)-scale)) {
						want = z.StringFixed(scale)
					}
				}
				if got := result.String(i); got != want {
					t.Fatalf("%s of %s (%s) and %s (%s) = %s, want %s", text, x, a.Type, y, b.Type, got, want)
				}
			}
		}
	}
}

// Loops run only where a whole block is ordinary, so the values of each block have one size.
func TestLoopsAgreeWithSingleRows(t *testing.T) {
	var withoutLoops func(n *node)
	withoutLoops = func(n *node) {
		n.loop = nil
		for _, arg := range n.args {
			withoutLoops(arg)
		}
	}
	random := rand.New(rand.NewPCG(5, 6))
	schema := table.Schema{{Name: "i", Type: intType}, {Name: "j", Type: intType}, {Name: "a", Type: table.DecimalOf(18, 2)}, {Name: "b", Type: table.DecimalOf(18, 7)}}
	for range 300 {
		in := &Input{Rows: 20, Columns: table.NewVectors(schema)}
		for _, v := range in.Columns {
			limit, nulls := int64(math.MaxInt64)>>random.IntN(63), random.IntN(2) == 0
			if v.Type.Kind == table.Decimal {
				limit = min(limit, 1e18)
			}
			for range in.Rows {
				if nulls && random.IntN(5) == 0 {
					v.AppendNull()
				} else {
					v.AppendInt(random.Int64N(limit) - random.Int64N(limit))
				}
			}
		}
		for _, text := range []string{
			"i + j", "7 - i", "i * j", "i * 1000 - j", "a - b", "1 - a", "a * i * (1 - b)", "(DT_NUMERIC,12,3)(a * b)", "(DT_NUMERIC,30,9)a", "(DT_I4)b",
			"(DT_CY)(a + i)", "i < j", "a >= b", "10 == i", "a * i / 3", "i > 0 ? a * j : b", "REPLACENULL(a * i, b * j)", "(DT_WSTR,50)(a * i)",
		} {
			program, plain := mustCompile(t, text, Env{Columns: schema}), mustCompile(t, text, Env{Columns: schema})
			withoutLoops(plain.root)
			got, gotFailures := program.NewEvaluator().Eval(in)
			want, wantFailures := plain.NewEvaluator().Eval(in)
			for i := range in.Rows {
				if checkValue(t, got, i); got.String(i) != want.String(i) || !slices.Equal(gotFailures, wantFailures) {
					t.Fatalf("%s, row %d: got %s and %v, want %s and %v", text, i, got.String(i), gotFailures, want.String(i), wantFailures)
				}
			}
		}
	}
}

// FuzzExpression checks that any text is refused or gives a well-formed vector, and
// that a row's result is the same alone as in a batch.
func FuzzExpression(f *testing.F) {
	for _, c := range cases(f) {
		if !strings.Contains(c[1], "MiB") {
			f.Add(c[0])
		}
	}
	env, in := varied(12, 4)
	f.Fuzz(func(t *testing.T, text string) {
		program, err := compileText(text, env)
		if err != nil {
			if !strings.HasSuffix(err.Error(), "^") {
				t.Fatalf("no caret in %v", err)
			}
			return
		}
		result, failures := program.NewEvaluator().Eval(in)
		if slices.ContainsFunc(failures, func(f Failure) bool { return strings.Contains(f.Reason, "block of rows") }) {
			return
		}
		if result.Type != program.Type() || result.Len() != in.Rows || len(result.Nulls) > 0 && len(result.Nulls) != in.Rows {
			t.Fatalf("malformed result %+v", result)
		}
		alone := program.NewEvaluator()
		for i := range in.Rows {
			checkValue(t, result, i)
			row := *in
			row.Rows, row.Columns = 1, table.NewVectors(env.Columns)
			for c, v := range row.Columns {
				v.AppendFrom(in.Columns[c], i)
			}
			want, failed := alone.Eval(&row)
			if result.String(i) != want.String(0) || len(failed) > 0 && (!want.IsNull(0) || len(failures) == 0 || failures[0] != Failure{i, failed[0].Reason}) {
				t.Fatalf("row %d is %s %v in a batch, and %s %v alone", i, result.String(i), failures, want.String(0), failed)
			}
			failures = failures[len(failed):]
		}
		if len(failures) > 0 {
			t.Fatalf("only in a batch: %v", failures)
		}
	})
}

func checkValue(t *testing.T, v *table.Vector, i int) {
	valid := true
	switch {
	case v.IsNull(i):
		valid = v.Type.IsBytes() && len(v.At(i)) == 0 || !v.Type.IsBytes() && v.Ints[i] == 0
	case v.Type.Kind == table.Text:
		valid = utf8.Valid(v.At(i)) && (v.Type.Length == 0 || utf8.RuneCount(v.At(i)) <= v.Type.Length)
	case v.Type.Kind == table.Decimal:
		valid = v.Decimal(i).FitsInPrecision(int32(v.Type.Precision))
	case v.Type == timestampType:
		valid = v.Ints[i] >= firstTimestamp && v.Ints[i] <= lastTimestamp
	}
	if !valid {
		t.Fatalf("row %d of %+v does not fit its type", i, v)
	}
}

var everyday = [][2]string{
	{"date_key", `YEAR(ordered) * 10000 + MONTH(ordered) * 100 + DAY(ordered)`},
	{"amount", `price * quantity * (1 - discount)`},
	{"choice", `name == "retail" ? "shop" : name`},
	{"quotient", `quantity == 0 ? 0 : (DT_NUMERIC,12,2)(price / quantity)`},
	{"label", `UPPER(LEFT(TRIM(name),3)) + "-" + (DT_WSTR,30)(price * quantity)`},
	{"parse", `name == "12" ? (DT_I4)name : 0`},
}

func TestNoAllocationPerRow(t *testing.T) {
	env, in := varied(500, 10)
	for _, c := range everyday {
		e := mustCompile(t, c[1], env).NewEvaluator()
		if allocations := testing.AllocsPerRun(50, func() { e.Eval(in) }); allocations > 5 {
			t.Errorf("%s allocates %v times for 500 rows", c[1], allocations)
		}
	}
}

func BenchmarkEval(b *testing.B) {
	env, in := varied(4096, 0)
	for _, c := range everyday {
		b.Run(c[0], func(b *testing.B) {
			e := mustCompile(b, c[1], env).NewEvaluator()
			for b.Loop() {
				e.Eval(in)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*in.Rows), "ns/row")
		})
	}
}

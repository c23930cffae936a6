package expr

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starload/starload/table"
)

// sample returns columns and an input whose rows are all alike.
func sample(rows int) (Env, *Input) {
	env := Env{Variables: map[string]*table.Vector{"Rate": single(intType, 7)}}
	in := &Input{Rows: rows, File: "orders\xff.csv", Batch: 12, Time: table.Days(2027, 1, 2) * table.MicrosPerDay}
	column := func(name string, t table.Type, add func(*table.Vector)) {
		v := table.NewVector(t)
		for range rows {
			add(v)
		}
		env.Columns, in.Columns = append(env.Columns, table.Field{Name: name, Type: t}), append(in.Columns, v)
	}
	all := func(x int64) func(*table.Vector) { return func(v *table.Vector) { v.AppendInt(x) } }
	column("quantity", intType, all(3))
	column("zero", intType, all(0))
	column("odd [name]", intType, all(7))
	column("twin", intType, all(1))
	column("Twin", intType, all(2))
	column("price", table.DecimalOf(12, 2), all(1999))
	column("discount", table.DecimalOf(4, 2), all(15))
	column("dt_created", table.Of(table.Date), all(table.Days(2024, 2, 29)))
	column("ordered", timestampType, all(table.Days(2025, 1, 1)*table.MicrosPerDay-1_876_600))
	column("name", textType, func(v *table.Vector) { v.AppendBytes([]byte("Zoë")) })
	column("none", intType, (*table.Vector).AppendNull)
	column("no_text", textType, (*table.Vector).AppendNull)
	in.Lines = slices.Repeat([]int64{2}, rows)
	return env, in
}

func compileText(text string, env Env) (*Program, error) {
	syntax, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return syntax.Compile(env)
}

func mustCompile(t testing.TB, text string, env Env) *Program {
	t.Helper()
	program, err := compileText(text, env)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func show(v *table.Vector, i int) string {
	if v.IsNull(i) {
		return "NULL"
	}
	return (&frame{Vector: v, rowMask: -1}).show(i)
}

// cases reads the lines "EXPRESSION => RESULT [as TYPE]" and "EXPRESSION => fails: REASON".
func cases(t testing.TB) (all [][2]string) {
	files, _ := filepath.Glob("testdata/*.txt")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				expression, want, _ := strings.Cut(line, " => ")
				all = append(all, [2]string{expression, want})
			}
		}
	}
	if len(all) == 0 {
		t.Fatal("no cases in testdata")
	}
	return all
}

func TestResults(t *testing.T) {
	env, in := sample(3)
	for _, c := range cases(t) {
		text, want := c[0], c[1]
		reason, fails := strings.CutPrefix(want, "fails: ")
		if fails {
			text = "zero == 0 ? (" + text + ") : (" + text + ")" // so that a constant fails by row too
		}
		program, err := compileText(text, env)
		if err != nil {
			t.Errorf("%s: %v", c[0], err)
			continue
		}
		result, failures := program.NewEvaluator().Eval(in)
		if fails {
			if len(failures) != in.Rows || !strings.Contains(failures[2].Reason, reason) || !result.IsNull(2) {
				t.Errorf("%s = %s with failures %v, want %q", c[0], show(result, 2), failures, reason)
			}
			continue
		}
		got := show(result, 2)
		if strings.Contains(want, " as ") {
			got += " as " + result.Type.String()
		}
		if got != want || len(failures) > 0 {
			t.Errorf("%s = %s with failures %v, want %s", text, got, failures, want)
		}
	}
}

func TestErrorsPointAtTheFault(t *testing.T) {
	env, _ := sample(0)
	for marked, want := range map[string]string{
		`▸`:                              "expected a value, but the expression ends",
		`(1 + 2▸`:                        `expected ")"`,
		`TRUE ? 1▸`:                      `expected ":"`,
		`quantity ▸= 1`:                  "compare with ==",
		`quantity ▸<> 1`:                 "write != for <>",
		`TRUE ▸and FALSE`:                "write && for AND",
		`unit ▸price`:                    "in [brackets]",
		`name == ▸'x'`:                   "double quotes",
		`name + ▸"x`:                     "no closing quote",
		`"C:▸\data"`:                     "unknown escape",
		`"▸\xD83D"`:                      "surrogate",
		`▸[name`:                         "closing ]",
		`▸2nd`:                           "not a number",
		`▸1e999`:                         "too large for a float",
		`none == ▸NULL`:                  "NULL needs a type",
		`1 + ▸quantty`:                   "did you mean quantity?",
		`▸TWIN`:                          `could be "twin" or "Twin"`,
		`▸@Rat`:                          "did you mean Rate?",
		`▸@[Usr::Rate]`:                  "unknown namespace",
		`▸@[System::MachineName]`:        "unknown system variable",
		`▸SUBSTR(name,1,2)`:              "did you mean SUBSTRING?",
		`▸SUBSTRING(name,1)`:             "write SUBSTRING(text, start, length)",
		`▸ISNULL(name,"")`:               "REPLACENULL",
		`LEFT(name,▸price)`:              "LEFT needs an int",
		`name + ▸(quantity * 2)`:         "(quantity * 2) is int",
		`▸price % 2`:                     "% needs an int",
		`▸ordered + 1`:                   "DATEADD",
		`name ▸== 1`:                     "cannot compare text with int",
		`▸quantity ? 1 : 2`:              "needs a condition",
		`TRUE && ▸1`:                     "needs a condition",
		`TRUE ▸? 1 : "a"`:                "one branch is int and the other text",
		`YEAR(▸"2027-01-02")`:            "needs a date",
		`DATEPART(▸name,ordered)`:        "must be a constant",
		`DATEPART("d",▸NULL(DT_DBTIME))`: "the day needs a date",
		`(▸DT_WSRT,5)name`:               "did you mean DT_WSTR?",
		`(▸DT_STR,5)name`:                "(DT_STR,length,code_page)",
		`(▸DT_STR,5,7)name`:              "unknown code page 7",
		`(▸DT_WSTR,4001)name`:            "from 1 to 4000",
		`(▸DT_NUMERIC,5,6)1`:             "from 0 to 5",
		`▸(DT_DBDATE)quantity`:           "cannot cast int to DT_DBDATE",
		`quantity + ▸1 / 0`:              "divided by zero",
		"▸\"\xff\"":                      "not valid UTF-8",
		"▸1" + strings.Repeat("0", 38):   "at most 38 digits",
	} {
		_, err := compileText(strings.Replace(marked, "▸", "", 1), env)
		var fault *Error
		if !errors.As(err, &fault) || fault.Offset != strings.Index(marked, "▸") || !strings.Contains(fault.Message, want) {
			t.Errorf("%s: got %v, want %q", marked, err, want)
		}
	}
}

func TestErrorShowsItsLineAndACaret(t *testing.T) {
	_, err := Parse("1 +\n\t\"é\" = 2 +\n3")
	if want := "unexpected '=': compare with ==\n   \"é\" = 2 +\n       ^"; err == nil || err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestNamesRead(t *testing.T) {
	syntax, err := Parse(`LEN(b) + [a c] + b + @X + @[$Project::X] + @[User::Y] + @[System::BatchNumber]`)
	if err != nil {
		t.Fatal(err)
	}
	if columns, variables := syntax.Columns(), syntax.Variables(); !slices.Equal(columns, []string{"b", "a c"}) || !slices.Equal(variables, []string{"X", "Y"}) {
		t.Errorf("columns %q, variables %q", columns, variables)
	}
}

func TestLimits(t *testing.T) {
	env, in := sample(40)
	for text, want := range map[string]string{
		strings.Repeat("(", 20_000):        "nested more than 1000 deep",
		strings.Repeat("-", 20_000):        "nested more than 1000 deep",
		strings.Repeat("1+", 20_000) + "1": "nested more than 1000 deep",
		strings.Repeat("ABS(", 5_000):      "nested more than 1000 deep",
		strings.Repeat("TRUE?1:", 5_000):   "nested more than 1000 deep",
		strings.Repeat(" ", 1<<20):         "at most 64 KiB",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 400 {
			t.Errorf("%s: got %v, want %q", shorten(text, 20), err, want)
		}
	}
	longCase := strings.Repeat("quantity == 0 ? 1 / zero : ", 900) + "5"
	if result, failures := mustCompile(t, longCase, env).NewEvaluator().Eval(in); result.Ints[39] != 5 || len(failures) > 0 {
		t.Errorf("900 cases gave %s, %v", result.String(39), failures)
	}
	result, failures := mustCompile(t, `REPLICATE(name, 2000000)`, env).NewEvaluator().Eval(in)
	if len(result.Bytes) > maxBatchText+maxText || len(failures) == 0 || !strings.Contains(failures[0].Reason, "more than 128 MiB") {
		t.Errorf("got %d bytes and %d failures", len(result.Bytes), len(failures))
	}
}

package selfbench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/starload/starload/internal/workload"
	"github.com/starload/starload/stage"
)

// outline runs a benchmark, and spells the parts of its result that do not depend on the machine.
func outline(t *testing.T, options Options) (text string) {
	t.Helper()
	options.Dir, options.Limits = t.TempDir(), stage.Limits{Threads: 2, Memory: 256 << 20}
	nights, err := Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(options.Dir); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
	for _, night := range nights {
		text += fmt.Sprintf("%s %d:", night.Name, night.Rows)
		for _, p := range night.Phases {
			if p.Seconds < 0 || p.PeakMemory <= 0 || p.Name == "parse" && p.Written != 0 || p.Name == "stage" && p.Written == 0 {
				t.Errorf("%+v", p)
			}
			text += " " + p.Name
		}
		text += "\n"
	}
	return text
}

func TestGeneratedData(t *testing.T) {
	var profile bytes.Buffer
	got := outline(t, Options{Workload: workload.Options{Rows: 1000, ChangeRate: 1e-9, Gzip: true}, Profile: &profile})
	if got != "first 1000: parse stage sort diff write\nnext 1000: parse stage sort diff write\n" || profile.Len() == 0 {
		t.Errorf("%d bytes of profile, and\n%s", profile.Len(), got)
	}
}

func TestOwnFile(t *testing.T) {
	for text, want := range map[string]string{
		"id,v\n1,a\n2,a\n":      "first 2: parse stage sort diff write\nnext 2: parse stage sort diff write\n",
		"a,b\n1,\n1,\n,2\n,3\n": "first 4: parse stage write\n",
	} {
		file := filepath.Join(t.TempDir(), "own.2020-02-02.csv")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := outline(t, Options{File: file}); got != want {
			t.Errorf("%q gave\n%s", text, got)
		}
	}
}

package faults

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// peakMemory watches a process until it ends. The figure that wait gives will not do, as
// it starts from the parent's.
func (p *process) peakMemory() (peak int64) {
	for ; ; time.Sleep(2 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes int64
		if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
			return peak
		}
		peak = kibibytes << 10
	}
}

const memoryCap = 256 << 20

func TestMillionRevisionsOfOneKey(t *testing.T) {
	t.Parallel()
	s := newShop(t, 0, 0)
	s.save("starload.yaml", `sources:
  prices: {files: "prices_{date}.csv", extract: changes, changed_at: since, columns: {sku: text, since: timestamp, cents: int, note: text, name: text}}
dimensions:
  dim_price: {source: prices, key: [sku], type2: [cents, note], type1: [name]}
`)
	const header = "sku,since,cents,note,name\n"
	drop, start := []byte(header), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for i := range 1_000_000 {
		drop = fmt.Appendf(drop, "tea,%s,%d,the price as it was at tick %[2]d,Tea\n", start.Add(time.Duration(2*i)*time.Second).Format(time.DateTime), i)
	}
	within := func(args string) {
		p := s.start(append(strings.Fields(args), "--memory", "256MiB")...)
		peak := p.peakMemory()
		if s.succeed(p); peak > memoryCap {
			t.Errorf("%s took %d MiB", args, peak>>20)
		}
		t.Logf("%s: %d MiB", args, peak>>20)
	}
	s.save("prices_2027-01-01.csv", string(drop))
	within("run")
	drop = []byte(header)
	for i := range 2000 {
		drop = fmt.Appendf(drop, "tea,%s,%d,next year,Green tea\n", start.AddDate(1, 0, 0).Add(time.Duration(i)*time.Second).Format(time.DateTime), i)
	}
	s.save("prices_2027-01-02.csv", string(drop))
	within("run")
	s.save("prices_2027-01-03.csv", header+"tea,2026-01-10 00:00:01,1,late,Tea\n")
	within("run")
	within("verify")
	within("export dim_price -o all.csv")
	all, err := os.ReadFile(s.path("all.csv"))
	if s.must(err); strings.Count(string(all), ",Green tea,") != 1_002_001 {
		t.Errorf("the export has %d versions with the new name", strings.Count(string(all), ",Green tea,"))
	}
}

func TestHostileJobFiles(t *testing.T) {
	t.Parallel()
	bomb := "sources:\n  s0: &a0 {files: x}\n"
	for i := range 40 {
		bomb += fmt.Sprintf("  s%d: &a%[1]d {<<: *a%d, nulls: [*a%[2]d, *a%[2]d]}\n", i+1, i)
	}
	numbered := func(format string, n int) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	for name, text := range map[string]string{
		"alias bomb":     bomb,
		"wide aliases":   "sources:\n  a: &a\n    nulls: [" + numbered("n%d,", 5000) + "]\n" + numbered("  s%d: *a\n", 5000),
		"long aliases":   "sources:\n  a:\n    files: &a '" + strings.Repeat("x", 200_000) + "'\n    nulls: [" + strings.Repeat("*a,", 20_000) + "]\n",
		"alias of self":  "sources: &a\n  x: *a\n  <<: *a\n",
		"brackets":       "sources: " + strings.Repeat("[", 1<<19),
		"braces":         "sources: " + strings.Repeat("{a: ", 250_000),
		"dashes":         "sources:\n" + strings.Repeat("- ", 500_000),
		"colons":         strings.Repeat("a: ", 340_000),
		"anchors":        "sources: " + strings.Repeat("&a ", 340_000),
		"tags":           "sources: " + strings.Repeat("!a ", 340_000),
		"many keys":      "variables:\n" + numbered("  v%d: 1\n", 80_000),
		"anchor lines":   "sources:\n" + strings.Repeat(" &a\n", 250_000),
		"many items":     "sources: [" + strings.Repeat("a,", 500_000) + "]",
		"many documents": strings.Repeat("---\n", 250_000),
		"expression":     strings.Replace(shopJob, "    lookups:", "    where: '"+strings.Repeat("(", 1<<17)+"'\n    lookups:", 1),
		"too large":      strings.Repeat("# comment\n", 1<<20),
	} {
		s := newShop(t, 0, 0)
		s.save("starload.yaml", text)
		p := s.start("run", "--memory", "256MiB")
		hung := time.AfterFunc(20*time.Second, func() { _ = p.Process.Kill() })
		peak, code := p.peakMemory(), p.exit()
		if hung.Stop(); code != 2 || peak > memoryCap || !strings.Contains(p.messages.String(), "error: starload.yaml") || p.messages.Len() > 2000 {
			t.Errorf("%s: %v in %d MiB, and %d bytes: %.300s", name, p.ProcessState, peak>>20, p.messages.Len(), &p.messages)
		}
	}
}

func TestTableNamesStayInTheirFolder(t *testing.T) {
	for _, name := range []string{"../../../escaped", "../000001", `..\..\escaped`, "..", "a/b", "manifest.json"} {
		s := newShop(t, 40, 2)
		s.save("starload.yaml", strings.NewReplacer("dim_customer", "'"+name+"'", "fact_order", "'"+name+"_f'").Replace(shopJob))
		s.succeed(s.start("run"))
		s.deliver(1, 3)
		s.succeed(s.start("replay"))
		s.must(filepath.WalkDir(filepath.Dir(s.dir), func(path string, entry fs.DirEntry, err error) error {
			relative, _ := filepath.Rel(filepath.Dir(s.dir), path)
			for _, pattern := range []string{"*/starload.yaml", "*/*_2027-01-0?.csv", "*/var/state/*", "*/var/state/data/*", "*/sent/out/00000?/*"} {
				if allowed, _ := filepath.Match(pattern, relative); allowed || err != nil || entry.IsDir() {
					return err
				}
			}
			return fmt.Errorf("the table %s wrote %s", name, path)
		}))
	}
}

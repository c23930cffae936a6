package report

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"sync/atomic"
	"testing"
	"time"
)

// inspector shows the report in a frame, and prints what the browser made of it.
const inspector = `<iframe src="/report" width="%d" height="800"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const boxes = all(".box, .date, .level").map(e => e.getBoundingClientRect()).filter(r => r.width);
  const bars = all(".bar rect:not(.slot)");
  document.querySelector("pre").textContent = JSON.stringify({
    Background: getComputedStyle(page.body).backgroundColor,
    Bars: all(".bar").length,
    Unseen: bars.filter(e => !e.getBBox().width || getComputedStyle(e).fill == "rgb(0, 0, 0)").length,
    Overlaps: boxes.filter((a, i) => boxes.slice(0, i).some(b => overlap(a, b))).length,
    Injected: all("#injected, script").length,
    Spills: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    Reason: all("#failures .reason").map(e => e.textContent)[0],
  });
};
</script>`

type inspection struct {
	Background                       string
	Bars, Unseen, Overlaps, Injected int
	Spills                           bool
	Reason                           string
}

func inspect(t *testing.T, page string, width int, dark bool) (seen inspection) {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("install chromium to test the report in a browser")
	}
	var fetches atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		switch r.URL.Path {
		case "/":
			fmt.Fprintf(w, inspector, width)
		case "/report":
			fmt.Fprint(w, page)
		case "/favicon.ico":
		default:
			fetches.Add(1)
		}
	}))
	defer server.Close()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--user-data-dir=" + t.TempDir(), "--dump-dom", server.URL,
	}
	if dark {
		args = append(args, "--blink-settings=preferredColorScheme=0")
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it will not start as root otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, chromium, args...).Output()
	printed := regexp.MustCompile(`<pre>(.+?)</pre>`).FindSubmatch(dom)
	if err != nil || printed == nil {
		t.Fatalf("chromium: %v\n%s", err, dom)
	}
	if err := json.Unmarshal([]byte(html.UnescapeString(string(printed[1]))), &seen); err != nil {
		t.Fatal(err)
	}
	if fetches.Load() > 0 {
		t.Error("the page fetched something")
	}
	return seen
}

func TestInBrowser(t *testing.T) {
	const light, dark = "rgb(244, 245, 248)", "rgb(14, 17, 24)"
	for _, c := range []struct {
		nights, width int
		background    string
	}{{0, 1200, light}, {3, 400, dark}, {365, 1200, light}, {365, 800, dark}} {
		t.Run(fmt.Sprintf("%d nights, %d wide", c.nights, c.width), func(t *testing.T) {
			d := shop(c.nights)
			d.Job, d.Sources[0].Files, d.Tables[3].Name = markup, markup, markup
			d.Tables[0].Versions = map[string]int64{markup: 1}
			d.Failures = append(d.Failures, Failure{firstNight, markup, markup})
			if c.nights > 0 {
				d.Batches[c.nights-1].Rejects = []Reject{{markup, 1, markup, markup, markup}}
			}
			want := inspection{Background: c.background, Bars: 3 * c.nights, Reason: markup}
			if seen := inspect(t, render(t, d), c.width, c.background == dark); seen != want {
				t.Errorf("the browser shows\n%+v, want\n%+v", seen, want)
			}
		})
	}
}

//go:build unix

// Bench times starload beside DuckDB, Polars and PostgreSQL, checks that all find the
// same changes, and prints a Markdown table. README.md gives the method.
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

//go:embed peers/*.py peers/*.sql
var peerScripts embed.FS

// bench is one invocation: its flags, and what it has prepared so far.
type bench struct {
	ctx                      context.Context
	rows, runs, growth       int
	dir, tmpfs               string
	python, duckdb, starload string
	peers                    []string
	postgres                 *postgres
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b := &bench{ctx: ctx}
	flag.IntVar(&b.rows, "rows", 10_000_000, "members of the yardstick; the other workloads are in proportion")
	flag.IntVar(&b.runs, "runs", 3, "runs to take the median of")
	flag.IntVar(&b.growth, "growth", 10, "how many times larger the growth workload is")
	flag.StringVar(&b.dir, "dir", filepath.Join(os.TempDir(), "starload-bench"), "folder for the data, which is kept for next time")
	flag.StringVar(&b.tmpfs, "tmpfs", "/dev/shm", "a folder in memory, for the threads workload")
	flag.StringVar(&b.python, "python", "python3", "a Python that has duckdb and polars")
	flag.StringVar(&b.duckdb, "duckdb", "duckdb", "the DuckDB client")
	flag.StringVar(&b.starload, "starload", "", "the program to time (default: build it)")
	only := flag.String("only", "", "workloads to run, with commas between (default: all but growth): "+strings.Join(workNames(b.works()), ", "))
	peers := flag.String("peers", "duckdb,polars,postgres", "peers to run, or none")
	flag.Parse()
	b.peers = strings.Split(*peers, ",")
	if err := b.run(*only); err != nil {
		log.Fatal(err)
	}
}

func workNames(works []work) (names []string) {
	for _, w := range works {
		names = append(names, w.name)
	}
	return names
}

func (b *bench) run(only string) error {
	if b.rows < 1000 || b.runs < 1 || b.growth < 1 {
		return errors.New("-rows must be at least 1000, and -runs and -growth at least 1")
	}
	all := workNames(b.works())
	chosen := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return name == "growth" })
	if only != "" {
		chosen = strings.Split(only, ",")
	}
	if err := errors.Join(checkNames("-only", chosen, all), checkNames("-peers", b.peers, []string{"duckdb", "polars", "postgres", "none"})); err != nil {
		return err
	}
	if err := b.setUp(); err != nil {
		return err
	}
	defer b.cleanUp()
	failed := 0
	fmt.Print(tableHeader)
	for _, w := range b.works() {
		if !slices.Contains(chosen, w.name) {
			continue
		}
		line, err := b.compare(w)
		if b.ctx.Err() != nil {
			return context.Cause(b.ctx)
		}
		if err != nil {
			log.Printf("%s: %v", w.name, err)
			line, failed = fmt.Sprintf("| %s | failed | | | | | | no |", w.title), failed+1
		}
		fmt.Println(line)
		b.freeDisk()
	}
	if failed > 0 {
		return fmt.Errorf("%d of the workloads failed", failed)
	}
	return nil
}

func checkNames(option string, names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("%s has no %q: choose from %s", option, name, strings.Join(known, ", "))
		}
	}
	return nil
}

// path names a file in the bench's folder.
func (b *bench) path(parts ...string) string { return filepath.Join(b.dir, filepath.Join(parts...)) }

// scratch names a file that lasts only for this invocation.
func (b *bench) scratch(parts ...string) string {
	return b.path("bench-scratch", filepath.Join(parts...))
}

func (b *bench) setUp() (err error) {
	// Commands run in other folders, so relative paths would not hold.
	for _, program := range []*string{&b.python, &b.duckdb, &b.starload} {
		if strings.Contains(*program, "/") {
			if *program, err = filepath.Abs(*program); err != nil {
				return err
			}
		}
	}
	if b.dir, err = filepath.Abs(b.dir); err != nil {
		return err
	}
	if err := errors.Join(emptyFolder(b.scratch()), os.CopyFS(b.scratch(), peerScripts)); err != nil {
		return err
	}
	if b.starload == "" {
		b.starload = b.scratch("starload")
		if err := b.build(b.starload, ""); err != nil {
			return err
		}
	}
	b.tmpfs = filepath.Join(b.tmpfs, fmt.Sprint("starload-bench-", os.Getpid()))
	return nil
}

func (b *bench) build(program, tags string) error {
	log.Print("building ", filepath.Base(program))
	build := b.command("", "go", "build", "-tags", tags, "-o", program, "github.com/starload/starload/cmd/starload")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err := output(build)
	return err
}

// freeDisk removes what no later workload will use.
func (b *bench) freeDisk() {
	b.stopPostgres()
	loaded, _ := filepath.Glob(b.scratch("loaded", "*"))
	for _, folder := range append(loaded, b.scratch("work"), b.tmpfs) {
		if folder != b.loadedFolder(b.yardstick()) && folder != b.loadedFolder(b.star()) {
			os.RemoveAll(folder)
		}
	}
}

func (b *bench) cleanUp() {
	b.freeDisk()
	os.RemoveAll(b.scratch())
}

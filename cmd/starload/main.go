// Starload turns nightly file drops into warehouse dimensions and facts.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/starload/starload/internal/engine"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/stage"
)

// The exit codes.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
	exitLocked = 3
)

// version is set by the release script.
var version string

// app holds the flags that every command takes.
type app struct {
	engine.Config
	memory      string
	json, quiet bool
	console     *console
	started     bool // the arguments were accepted
}

// exitError ends the program with a code of its own. It has no message if err is nil.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

func wrongUsage(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	a := &app{console: newConsole(os.Stderr)}
	command, err := a.root().ExecuteContextC(ctx)
	var (
		exit   exitError
		inJob  *job.Error
		usage  engine.UsageError
		locked *stage.LockedError
	)
	switch {
	case err == nil:
		return exitDone
	case errors.As(err, &exit):
	case !a.started:
		exit = exitError{exitUsage, fmt.Errorf("%w\nSee `%s --help`", err, command.CommandPath())}
	case errors.As(err, &inJob), errors.As(err, &usage):
		exit = exitError{exitUsage, err}
	case errors.As(err, &locked):
		exit = exitError{exitLocked, err}
	default:
		exit = exitError{exitFailed, err}
	}
	if exit.err != nil {
		a.console.fail(exit.err)
	}
	return exit.code
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "starload",
		Short: "Turn nightly file drops into warehouse dimensions and facts",
		Long: `Starload turns nightly file drops into warehouse dimensions and facts.

Exit codes: 0 done or nothing to do; 1 data refused or run failed; 2 wrong usage or
job file; 3 another run holds the lock.`,
		Example: `  starload init drops/customers_2027-01-01.csv
  starload run --apply
  starload export dim_customers`,
		Version:           programVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.start,
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.JobFile, "file", "f", "starload.yaml", "the job file")
	flags.StringVar(&a.memory, "memory", "1GiB", "the most memory that the whole process uses")
	flags.IntVar(&a.Limits.Threads, "threads", 0, "the most threads to work with (default: all)")
	flags.BoolVar(&a.json, "json", false, "report as JSON")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "print only errors and what was asked for")
	root.AddCommand(
		a.initCommand(),
		a.runCommand(),
		a.skipCommand(),
		a.applyCommand(),
		a.exportCommand(),
		a.logCommand(),
		a.replayCommand(),
		a.adoptCommand(),
		a.diffCommand(),
		a.verifyCommand(),
		a.pruneCommand(),
		a.packCommand(),
		a.publishCommand(),
		a.reportCommand(),
		a.benchCommand(),
		a.schemaCommand(),
	)
	return root
}

func programVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok && info.Main.Version != "(devel)" && info.Main.Version != "" {
		return info.Main.Version
	} else if version == "" {
		return "devel"
	}
	return version
}

// start turns the common flags into the configuration.
func (a *app) start(command *cobra.Command, _ []string) error {
	const leastMemory, memoryToThread = 64 << 20, 48 << 20
	memory, err := humanize.ParseBytes(a.memory)
	if err != nil || memory < leastMemory || memory > 1<<50 {
		return fmt.Errorf("--memory %s: give a size of at least 64MiB, such as 256MiB or 4GiB", a.memory)
	}
	if a.Limits.Threads < 0 {
		return errors.New("--threads must be 1 or more")
	}
	if err := command.ValidateRequiredFlags(); err != nil {
		return err
	}
	if a.Limits.Threads == 0 {
		a.Limits.Threads = runtime.GOMAXPROCS(0)
	}
	a.Limits.Memory, a.Limits.Threads = int64(memory), min(a.Limits.Threads, int(memory/memoryToThread))
	a.Limits.Apply()
	if a.started, a.Report = true, a.printSummary; !a.quiet {
		a.Note, a.Progress = a.console.note, a.console.progress
	}
	return nil
}

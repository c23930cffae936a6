package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/starload/starload/internal/draft"
	"github.com/starload/starload/internal/engine"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/stage"
)

// newCommand returns a command whose first line of help is its summary.
func newCommand(use string, args cobra.PositionalArgs, help, example string, run func(ctx context.Context, args []string) error) *cobra.Command {
	short, _, _ := strings.Cut(help, ".")
	checkArgs := func(c *cobra.Command, given []string) error {
		if args(c, given) != nil {
			return fmt.Errorf("the arguments do not fit: write `starload %s`", use)
		}
		return nil
	}
	return &cobra.Command{Use: use, Args: checkArgs, Short: short, Long: help, Example: "  " + strings.ReplaceAll(example, "\n", "\n  "),
		RunE: func(c *cobra.Command, args []string) error { return run(c.Context(), args) }}
}

func (a *app) asOfFlag(flags *pflag.FlagSet, usage string) {
	flags.Func("as-of", usage, func(text string) error {
		at, err := job.Moment(text)
		if a.AsOf = &at; err != nil {
			return errors.New("give a time, as in 2027-01-02 or 2027-01-02T03:04:05")
		}
		return nil
	})
}

// loadFlags adds the flags of the commands that load drops, and returns --apply.
func (a *app) loadFlags(flags *pflag.FlagSet) (apply *bool) {
	flags.BoolVar(&a.DryRun, "dry-run", false, "show what would change, and write nothing")
	flags.BoolVar(&a.AllowDeletes, "allow-deletes", false, "let one batch through that is empty or deletes more than max_deletes")
	a.asOfFlag(flags, "the `TIME` of drops whose names have no date; later dated drops are left for another run")
	flags.Func("set", "give a variable a value, as `NAME=VALUE`", func(text string) error {
		name, value, found := strings.Cut(text, "=")
		if !found {
			return errors.New("write NAME=VALUE")
		}
		if a.Set == nil {
			a.Set = map[string]string{}
		}
		if _, bare, qualified := strings.Cut(name, "::"); qualified {
			name = bare
		}
		a.Set[name] = value
		return nil
	})
	return flags.Bool("apply", false, "then apply the pending batches to the job's database")
}

// thenApply also applies the batches that came before a refused one.
func (a *app) thenApply(ctx context.Context, wanted bool, err error) error {
	var inJob *job.Error
	var locked *stage.LockedError
	if !wanted || a.DryRun || ctx.Err() != nil || errors.As(err, &inJob) || errors.As(err, &locked) {
		return err
	}
	if err != nil {
		a.Note = nil // "nothing to apply" would read as if all were well
	}
	return errors.Join(err, a.apply(ctx, ""))
}

func (a *app) apply(ctx context.Context, url string) error {
	a.Applied = func(batch int) { a.print(map[string]int{"applied": batch}, fmt.Sprintf("applied batch %d", batch)) }
	return engine.Apply(ctx, a.Config, url)
}

func (a *app) initCommand() *cobra.Command {
	return newCommand("init FILE...", cobra.MinimumNArgs(1),
		"Write a job file from sample drops. It finds the file pattern, the layout, the types and\na key, and never overwrites a job file.",
		"starload init drops/customers_2027-01-01.csv\nstarload init -f shop.yaml drops/*.csv",
		func(ctx context.Context, files []string) error {
			notes, err := draft.Write(ctx, files, a.JobFile, a.Limits.Threads)
			if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
				return wrongUsage("%w", err)
			} else if err != nil {
				return err
			}
			for i := 0; i < len(notes) && a.Note != nil; i++ {
				a.Note(notes[i])
			}
			a.print(map[string]any{"job": a.JobFile, "notes": append([]string{}, notes...)}, "wrote "+a.JobFile+". Read it through, then: starload run --apply")
			return nil
		})
}

func (a *app) runCommand() *cobra.Command {
	var apply *bool
	c := newCommand("run", cobra.NoArgs,
		"Load every new drop, oldest first. Each date becomes a batch: a folder of bulk-load\nfiles and an apply.sql. It stops at the first refused batch and keeps those before it.",
		"starload run\nstarload run --dry-run\nstarload run --apply --set Region=north",
		func(ctx context.Context, _ []string) error {
			return a.thenApply(ctx, *apply, engine.Run(ctx, a.Config))
		})
	apply = a.loadFlags(c.Flags())
	return c
}

func (a *app) replayCommand() *cobra.Command {
	var apply *bool
	var without []string
	c := newCommand("replay", cobra.NoArgs,
		"Rebuild history from raw staging and emit one correcting batch. It takes the job file\nas it is now, plus any late or corrected drops, less those named by --without.",
		"starload replay --dry-run\nstarload replay --without 2027-01-02\nstarload replay --without customers=2027-01-02 --apply",
		func(ctx context.Context, _ []string) error {
			return a.thenApply(ctx, *apply, engine.Replay(ctx, a.Config, without))
		})
	apply = a.loadFlags(c.Flags())
	c.Flags().StringSliceVar(&without, "without", nil, "withdraw the drops of a `DATE`, or of SOURCE=DATE")
	return c
}

func (a *app) skipCommand() *cobra.Command {
	return newCommand("skip FILE...", cobra.MinimumNArgs(1),
		"Mark an unloaded drop as not to be loaded. It is new again if its bytes change.",
		"starload skip drops/customers_2027-01-02.csv",
		func(ctx context.Context, files []string) error {
			for _, file := range files {
				if err := engine.Skip(ctx, a.Config, file); err != nil {
					return err
				}
				a.print(map[string]string{"skipped": file}, "")
			}
			return nil
		})
}

func (a *app) applyCommand() *cobra.Command {
	return newCommand("apply [URL]", cobra.MaximumNArgs(1),
		"Apply the pending batches to the database, in order. Without a URL it uses the job's\n`database`. Passwords can come from PGPASSWORD or MYSQL_PWD.",
		"starload apply\nstarload apply postgres://loader@localhost/warehouse",
		func(ctx context.Context, args []string) error { return a.apply(ctx, strings.Join(args, "")) })
}

func (a *app) adoptCommand() *cobra.Command {
	c := newCommand("adopt TABLE FILE", cobra.ExactArgs(2),
		"Start a dimension from the export of one that exists. Its keys are kept, and the\nscripts go on with the existing table.",
		"starload adopt dim_customer dim_customer.csv",
		func(ctx context.Context, args []string) error { return engine.Adopt(ctx, a.Config, args[0], args[1]) })
	c.Flags().BoolVar(&a.DryRun, "dry-run", false, "check the file, and write nothing")
	a.asOfFlag(c.Flags(), "the `TIME` for audit columns that the file lacks (default: now)")
	return c
}

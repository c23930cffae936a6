package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/starload/starload/internal/engine"
)

// reporting runs a command whose result is its notes, and with --json prints them as one object.
func (a *app) reporting(success string, command func() error) error {
	result := struct {
		OK    bool     `json:"ok"`
		Notes []string `json:"notes,omitempty"`
		Error string   `json:"error,omitempty"`
	}{}
	if a.json {
		a.Note = func(message string) { result.Notes = append(result.Notes, message) }
	}
	err := command()
	if result.OK = err == nil; err != nil {
		result.Error, success = err.Error(), ""
	}
	a.print(result, success)
	return err
}

func (a *app) verifyCommand() *cobra.Command {
	return newCommand("verify", cobra.NoArgs,
		"Check the state. Every file must match its checksum, no member's versions may overlap,\nand no key may have been given out twice.",
		"starload verify",
		func(ctx context.Context, _ []string) error {
			return a.reporting("the state is sound", func() error { return engine.Verify(ctx, a.Config) })
		})
}

func (a *app) pruneCommand() *cobra.Command {
	var before string
	c := newCommand("prune --before DATE", cobra.NoArgs,
		"Free old raw staging. The history up to that date becomes the point that replays start\nfrom, and those drops can no longer be corrected or withdrawn.",
		"starload prune --before 2026-01-01 --dry-run",
		func(ctx context.Context, _ []string) error {
			return a.reporting("", func() error { return engine.Prune(ctx, a.Config, before) })
		})
	c.Flags().StringVar(&before, "before", "", "free the drops before this `DATE`")
	c.Flags().BoolVar(&a.DryRun, "dry-run", false, "say what would be lost and freed, and change nothing")
	_ = c.MarkFlagRequired("before") // it was just defined
	return c
}

func (a *app) packCommand() *cobra.Command {
	return newCommand("pack", cobra.NoArgs,
		"Compress old raw staging. Every drop but each source's latest becomes Parquet, and\nreplays the same.",
		"starload pack",
		func(ctx context.Context, _ []string) error {
			return a.reporting("", func() error { return engine.Pack(ctx, a.Config) })
		})
}

func (a *app) publishCommand() *cobra.Command {
	return newCommand("publish [BATCH...]", cobra.ArbitraryArgs,
		"Write batch folders again from the state. Without numbers it writes them all.",
		"starload publish 12",
		func(ctx context.Context, args []string) error {
			numbers, err := batchNumbers(args)
			if err != nil {
				return err
			}
			return a.reporting("", func() error { return engine.Publish(ctx, a.Config, numbers) })
		})
}

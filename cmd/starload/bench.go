package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/starload/starload/internal/selfbench"
	"github.com/starload/starload/internal/workload"
)

const benchHelp = `Time the phases of a load, on generated data or your own file. It loads a first night and
the next in a temporary folder, and never touches a job's state. Your file gets the job
that ` + "`init`" + ` would write, and comes again unchanged as the next night.

A load overlaps its phases, so each night is read three times, from the page cache:

  parse   a pass that only turns the file into typed columns
  stage   a pass that also writes raw staging
  sort    the real load, until the rows that may have changed are hashed and sorted
  diff    on until the rules have run, and the changes and bulk files are encoded
  write   on until all is synced, committed and published

"seconds" and "written" are what a phase adds to those before it. "elapsed" and the
rates include those, so the last line is the whole load.`

func (a *app) benchCommand() *cobra.Command {
	var options selfbench.Options
	var profile string
	data, shape := &options.Workload, pflag.NewFlagSet("", pflag.ContinueOnError)
	shape.IntVar(&data.Rows, "rows", 1_000_000, "the members to generate")
	shape.IntVar(&data.Columns, "columns", 12, "the columns to generate, from 12 to 1000")
	shape.StringVar(&data.Key, "key", workload.Keys[0], "the `KIND` of key: "+strings.Join(workload.Keys, ", "))
	shape.Float64Var(&data.ChangeRate, "change-rate", 0.04, "the `SHARE` of members that change, leave or are new on the next night")
	shape.BoolVar(&data.Sorted, "sorted", false, "generate rows in key order")
	shape.BoolVar(&data.Quoted, "quoted", false, "put every field in quotes")
	shape.BoolVar(&data.Gzip, "gzip", false, "compress the drops")
	c := newCommand("bench [FILE]", cobra.MaximumNArgs(1), benchHelp,
		"starload bench\nstarload bench --rows 10000000 --key text --memory 256MiB\nstarload bench customers.csv --cpuprofile cpu.pprof",
		func(ctx context.Context, args []string) (err error) {
			options.File, options.Limits = strings.Join(args, ""), a.Limits
			shape.VisitAll(func(f *pflag.Flag) {
				if f.Changed && options.File != "" {
					err = wrongUsage("--%s shapes generated data, so it does not go with a file", f.Name)
				}
			})
			if data.ChangeRate == 0 {
				data.ChangeRate = 1e-12 // to the generator, 0 means its default
			}
			switch wrong := data.Check(); {
			case err != nil:
				return err
			case wrong != nil:
				return wrongUsage("%w", wrong)
			case sameFile(profile, options.File):
				return wrongUsage("--cpuprofile %s: that is the file to time", profile)
			case profile == "":
				return a.bench(ctx, options)
			}
			return writeTo(profile, func(w io.Writer) error {
				options.Profile = w
				return a.bench(ctx, options)
			})
		})
	c.Flags().AddFlagSet(shape)
	c.Flags().StringVar(&options.Dir, "dir", "", "the `FOLDER` to work in, on the disk to measure (default: that for temporary files)")
	c.Flags().StringVar(&profile, "cpuprofile", "", "write a CPU profile of the last night's load to a `FILE`, for go tool pprof")
	return c
}

func (a *app) bench(ctx context.Context, options selfbench.Options) error {
	nights, err := selfbench.Run(ctx, options)
	if err != nil {
		return err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d threads, %s of memory\n", a.Limits.Threads, humanize.IBytes(uint64(a.Limits.Memory)))
	for _, night := range nights {
		fmt.Fprintf(&text, "\n%s night: %s rows, %s\n", night.Name, humanize.Comma(night.Rows), humanize.Bytes(uint64(night.Bytes)))
		w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
		fmt.Fprintln(w, "phase\tseconds\telapsed\tMB/s\trows/s\tpeak memory\twritten\t")
		for _, p := range night.Phases {
			fmt.Fprintf(w, "%s\t%.3f\t%.3f\t%.0f\t%s\t%s\t%s\t\n", p.Name, p.Seconds, p.Elapsed, p.MBPerSecond,
				humanize.Comma(p.RowsPerSecond), humanize.IBytes(uint64(p.PeakMemory)), humanize.Bytes(uint64(p.Written)))
		}
		_ = w.Flush() // into memory
		for _, t := range night.Tables {
			fmt.Fprintln(&text, "  "+describeCounts(t.Counts))
		}
	}
	a.quiet = false
	a.print(map[string]any{"threads": a.Limits.Threads, "memory": a.Limits.Memory, "nights": nights}, strings.TrimSpace(text.String()))
	return nil
}

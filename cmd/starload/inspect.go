package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/starload/starload/internal/engine"
	"github.com/starload/starload/internal/job"
	"github.com/starload/starload/stage"
)

// writeTo fills a file, which appears whole or not at all. With no name it fills standard output.
func writeTo(name string, fill func(io.Writer) error) error {
	if name == "" {
		out := bufio.NewWriterSize(os.Stdout, 64<<10)
		if err := fill(out); err != nil {
			return err
		}
		return out.Flush()
	}
	outputs := stage.Outputs{FS: stage.OS{}, Mode: 0o666, Durable: true}
	partial := filepath.Join(filepath.Dir(name), "."+filepath.Base(name)+".partial")
	out, err := outputs.Create(partial)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", name, cmp.Or(errors.Unwrap(err), err))
	}
	defer os.Remove(partial)
	out.Uncached = true
	if err := errors.Join(fill(out), out.Close(), outputs.Wait()); err != nil {
		return err
	}
	return os.Rename(partial, name)
}

func (a *app) exportCommand() *cobra.Command {
	var output string
	options := engine.ExportOptions{Format: "csv"}
	c := newCommand("export TABLE", cobra.ExactArgs(1),
		"Print a table as CSV, by key and then valid_from. It is what the database's table\nholds once every batch is applied.",
		"starload export dim_customer --key 7\nstarload export dim_customer --as-of 2027-01-02 -o customers.parquet",
		func(ctx context.Context, args []string) error {
			if options.Output = output; output != "" {
				if options.Format = strings.ToLower(strings.TrimPrefix(filepath.Ext(output), ".")); options.Format != "csv" && options.Format != "parquet" {
					return wrongUsage("-o %s: the name must end in .csv or .parquet", output)
				}
			}
			return writeTo(output, func(w io.Writer) error { return engine.Export(ctx, a.Config, args[0], options, w) })
		})
	c.Flags().StringVarP(&output, "output", "o", "", "write to a .csv or .parquet `FILE`")
	c.Flags().StringArrayVar(&options.Key, "key", nil, "only the member with this `VALUE`; repeat it for a composite key")
	a.asOfFlag(c.Flags(), "only the versions that were valid at this `TIME`")
	return c
}

func batchNumbers(args []string) (numbers []int, err error) {
	for _, arg := range args {
		number, err := strconv.Atoi(arg)
		if err != nil {
			return nil, wrongUsage("%q is not the number of a batch", arg)
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}

func (a *app) logCommand() *cobra.Command {
	return newCommand("log [BATCH]", cobra.MaximumNArgs(1),
		"Show the job log, or one batch in full. It has each batch, each failed command, and\nthe one that is running.",
		"starload log\nstarload log 12 --json",
		func(ctx context.Context, args []string) error {
			numbers, err := batchNumbers(args)
			if err != nil {
				return err
			}
			entries, err := engine.Log(ctx, a.Config)
			if err != nil {
				return err
			}
			if a.quiet = false; len(numbers) > 0 {
				if entries = slices.DeleteFunc(entries, func(s engine.Summary) bool { return s.Batch != numbers[0] }); len(entries) == 0 {
					return wrongUsage("there is no batch %d", numbers[0])
				}
			} else if !a.json {
				a.print(nil, describeLog(entries))
				return nil
			}
			for i := range entries {
				a.print(entries[i], describeEntry(&entries[i]))
			}
			return nil
		})
}

func (a *app) schemaCommand() *cobra.Command {
	return newCommand("schema", cobra.NoArgs,
		"Print the JSON Schema of the job file, for editors.",
		"starload schema > starload.schema.json",
		func(context.Context, []string) error {
			_, err := os.Stdout.Write(job.JSONSchema())
			return err
		})
}

// Package apply runs a job's pending batches against its database, with no client installed.
package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/starload/starload/writer"
)

// connection is one session with a database. Closing it undoes an open transaction.
type connection interface {
	exec(ctx context.Context, sql string) error
	// firstRow returns the first row of a query as text, or nil.
	firstRow(ctx context.Context, sql string) ([]string, error)
	load(ctx context.Context, step writer.Step, file *os.File) error
	close()
}

// URLError says that a URL is malformed, or cannot serve the job's target.
type URLError struct{ error }

// opener starts a session.
type opener func(ctx context.Context) (connection, error)

// Pending applies the batches that the database's ledger lacks, in order, each in its
// own transaction. The folders are those of one job and target, oldest first and named
// by their numbers; only the last and the pending ones need to exist. A relative sqlite:
// path starts at baseDir. Each pending batch is reported when it is done, with applied
// false if another process got there first.
func Pending(ctx context.Context, url, baseDir string, folders []string, report func(batch int, applied bool)) error {
	if len(folders) == 0 {
		return nil
	}
	last, err := readManifest(folders[len(folders)-1])
	if err != nil {
		return err
	}
	open, err := openerFor(last.Target.Dialect, url, baseDir)
	if err != nil {
		return URLError{err}
	}
	if _, err := last.Steps(); err != nil {
		return err
	}
	latest, id, err := latestBatch(ctx, open, &last.Plan)
	if err != nil {
		return fmt.Errorf("cannot use the database, so the batches wait for a later `starload apply`: %w", err)
	}
	if latest > last.Batch || latest == last.Batch && id != last.ID {
		return fmt.Errorf("the database has a batch %d of this job that this state folder did not write: was the state restored from a backup, or copied?", latest)
	}
	for _, folder := range folders {
		number, err := strconv.Atoi(filepath.Base(folder))
		if err != nil {
			return fmt.Errorf("%s is not named by a batch's number", folder)
		}
		if number <= latest {
			continue
		}
		applied, err := applyFolder(ctx, open, folder, number)
		if err != nil {
			return fmt.Errorf("batch %d waits for a later `starload apply`: %w", number, err)
		}
		if report != nil {
			report(number, applied)
		}
	}
	return nil
}

func readManifest(folder string) (*writer.Manifest, error) {
	path := filepath.Join(folder, "manifest.json")
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var m writer.Manifest
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return &m, nil
}

// latestBatch returns the job's last entry in the ledger, or 0.
func latestBatch(ctx context.Context, open opener, plan *writer.Plan) (batch int, id string, err error) {
	db, err := open(ctx)
	if err != nil {
		return 0, "", err
	}
	defer db.close()
	exists, latest := plan.LedgerQueries()
	row, err := db.firstRow(ctx, exists)
	if row != nil {
		row, err = db.firstRow(ctx, latest)
	}
	if row == nil {
		return 0, "", err
	}
	batch, err = strconv.Atoi(row[0])
	return batch, row[1], err
}

// applyFolder has a session of its own, so that no temporary table or setting outlives it.
func applyFolder(ctx context.Context, open opener, folder string, number int) (applied bool, err error) {
	m, err := readManifest(folder)
	if err == nil {
		err = checkFiles(folder, &m.Plan)
	}
	if err != nil {
		return false, fmt.Errorf("%w. `starload publish %d` writes the folder again", err, number)
	}
	if m.Batch != number {
		return false, fmt.Errorf("%s holds batch %d", folder, m.Batch)
	}
	steps, err := m.Steps()
	if err != nil {
		return false, err
	}
	db, err := open(ctx)
	if err != nil {
		return false, err
	}
	defer db.close()
	for _, step := range steps {
		var row []string
		switch {
		case step.Stop:
			row, err = db.firstRow(ctx, step.SQL)
		case step.File != "":
			err = withFile(folder, step.File, func(f *os.File) error { return db.load(ctx, step, f) })
		case step.SQL != "":
			err = db.exec(ctx, step.SQL)
		}
		if err != nil && step.Failure != "" && strings.Contains(err.Error(), writer.FailurePrefix) {
			err = errors.New(step.Failure)
		}
		if err != nil || row != nil {
			return false, err
		}
	}
	return true, nil
}

// checkFiles checks the bulk files. The folder's other files are not used here, and
// people do edit rejects.csv.
func checkFiles(folder string, plan *writer.Plan) error {
	for _, t := range plan.Tables {
		for _, l := range t.Loads {
			err := withFile(folder, l.File.Name, func(f *os.File) error {
				sum, err := writer.SumOf(f)
				if err == nil && sum != l.File.Sum {
					return fmt.Errorf("%s is cut short or changed: its checksum is not the one in manifest.json", f.Name())
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func withFile(folder, name string, use func(*os.File) error) error {
	f, err := os.OpenInRoot(folder, name)
	if err != nil {
		return err
	}
	defer f.Close()
	return use(f)
}

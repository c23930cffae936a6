package apply

import (
	"bufio"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"

	"github.com/starload/starload/writer"
)

// The scripts build floats with ieee754, a function of the sqlite3 client.
func init() {
	sqlite.MustRegisterDeterministicScalarFunction("ieee754", 2, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		mantissa, _ := args[0].(int64)
		exponent, _ := args[1].(int64)
		return math.Ldexp(float64(mantissa), int(exponent)), nil
	})
}

func sqliteOpener(path, baseDir string) (opener, error) {
	if path = strings.TrimPrefix(path, "//"); path == "" {
		return nil, errors.New("the database URL names no file: write it as sqlite:warehouse.db")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(baseDir, path)
	}
	source := "file:" + url.PathEscape(filepath.ToSlash(path)) + "?_pragma=busy_timeout(3600000)"
	return func(ctx context.Context) (connection, error) {
		pool, err := sql.Open("sqlite", source)
		if err != nil {
			return nil, err
		}
		s, err := openSession(ctx, pool)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return sqliteConnection{s}, nil
	}, nil
}

type sqliteConnection struct{ session }

func (c sqliteConnection) load(ctx context.Context, step writer.Step, file *os.File) error {
	insert, err := c.conn.PrepareContext(ctx, step.SQL)
	if err != nil {
		return err
	}
	defer insert.Close()
	// The driver starts a goroutine for each statement that can be cancelled.
	steady := context.WithoutCancel(ctx)
	lines := bufio.NewReaderSize(file, 1<<20)
	var fields []any
	for ctx.Err() == nil {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		fields = fields[:0]
		for field := range strings.SplitSeq(line, "\t") {
			fields = append(fields, field)
		}
		if _, err := insert.ExecContext(steady, fields[:len(fields)-1]...); err != nil {
			return err
		}
	}
	return ctx.Err()
}

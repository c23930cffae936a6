package apply

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/starload/starload/writer"
)

// postgresOpener takes what the URL leaves out from the PG* variables and ~/.pgpass.
func postgresOpener(url string) (opener, error) {
	config, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("%w; or else a parameter, a file that it names or a PG* variable is wrong", errMalformed)
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "starload")
	return func(ctx context.Context) (connection, error) {
		conn, err := pgconn.ConnectConfig(ctx, config)
		return postgresConnection{conn}, err
	}, nil
}

type postgresConnection struct{ conn *pgconn.PgConn }

func (c postgresConnection) exec(ctx context.Context, sql string) error {
	return c.conn.Exec(ctx, sql).Close()
}

func (c postgresConnection) firstRow(ctx context.Context, sql string) (row []string, err error) {
	results, err := c.conn.Exec(ctx, sql).ReadAll()
	if err != nil || len(results[0].Rows) == 0 {
		return nil, err
	}
	for _, value := range results[0].Rows[0] {
		row = append(row, string(value))
	}
	return row, nil
}

func (c postgresConnection) load(ctx context.Context, step writer.Step, file *os.File) error {
	_, err := c.conn.CopyFrom(ctx, file, step.SQL)
	return err
}

func (c postgresConnection) close() { _ = c.conn.Close(context.Background()) }

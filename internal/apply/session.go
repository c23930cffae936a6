package apply

import (
	"context"
	"database/sql"
)

// session is one connection of a database/sql driver. A pool would replace a lost
// connection and carry on outside the transaction.
type session struct {
	pool *sql.DB
	conn *sql.Conn
}

func openSession(ctx context.Context, pool *sql.DB) (session, error) {
	conn, err := pool.Conn(ctx)
	if err != nil {
		_ = pool.Close()
	}
	return session{pool, conn}, err
}

func (s session) exec(ctx context.Context, statements string) error {
	_, err := s.conn.ExecContext(ctx, statements)
	return err
}

func (s session) firstRow(ctx context.Context, query string) ([]string, error) {
	rows, err := s.conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	if !rows.Next() {
		return nil, rows.Err()
	}
	row, places := make([]string, len(names)), make([]any, len(names))
	for i := range row {
		places[i] = &row[i]
	}
	if err := rows.Scan(places...); err != nil {
		return nil, err
	}
	return row, nil
}

func (s session) close() {
	_ = s.conn.Close()
	_ = s.pool.Close()
}

// Package dbtest gives tests a real, empty database and its own client. Servers listen
// on private sockets and are shared by the tests of a process, whose TestMain calls Main.
package dbtest

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// Dialects lists the targets that Start can provide.
var Dialects = []string{"sqlite", "postgres", "mysql", "duckdb"}

// DB is a database that belongs to one test.
type DB struct {
	Dialect string
	// Schema, if set, is where Dump looks for tables.
	Schema string

	url    string
	client []string // the command that runs SQL from its standard input
	env    []string
}

var databases atomic.Int64

// Start returns a new, empty database. If a program that it needs is not installed,
// it skips the test, or fails it when the variable CI is set.
func Start(t testing.TB, dialect string) *DB {
	t.Helper()
	db := &DB{Dialect: dialect}
	name := fmt.Sprintf("test%d", databases.Add(1))
	switch dialect {
	case "sqlite":
		path := filepath.Join(t.TempDir(), "warehouse.db")
		db.url, db.client = "sqlite:"+path, []string{need(t, "sqlite3"), path}
	case "duckdb":
		path := filepath.Join(t.TempDir(), "warehouse.duckdb")
		db.url, db.client = "duckdb:"+path, []string{need(t, "duckdb"), path}
	case "postgres":
		db.client = []string{need(t, "psql")}
		dir := postgresServer.dir(t)
		db.env = []string{"PGHOST=" + dir, "PGPORT=5432", "PGUSER=starload", "PGDATABASE=postgres"}
		db.create(t, name)
		db.env = append(db.env, "PGDATABASE="+name)
		db.url = fmt.Sprintf("postgres://starload@/%s?host=%s&port=5432", name, url.QueryEscape(dir))
	case "mysql":
		client := need(t, "mariadb")
		socket := mysqlSocket(mysqlServer.dir(t))
		db.client = []string{client, "--no-defaults", "--socket=" + socket, "--user=root", "--local-infile"}
		db.create(t, name)
		db.client = append(db.client, name)
		db.url = fmt.Sprintf("mysql://root@/%s?socket=%s", name, url.QueryEscape(socket))
	default:
		t.Fatalf("there is no test database for %q", dialect)
	}
	return db
}

func (db *DB) create(t testing.TB, name string) {
	t.Helper()
	if err := db.Exec("CREATE DATABASE " + name); err != nil {
		t.Fatal(err)
	}
}

// URL returns the database's address, as `starload apply` takes it.
func (db *DB) URL() string { return db.url }

// command starts the client with none of the user's own settings.
func (db *DB) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, db.client[0], append(db.client[1:len(db.client):len(db.client)], args...)...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "PSQLRC=" + os.DevNull, "LC_ALL=C.UTF-8"}, db.env...)
	return cmd
}

// RunScript runs a batch's apply.sql from inside its folder, as a user would, and
// returns all that the client printed.
func (db *DB) RunScript(folder string) (output string, err error) {
	return db.RunScriptContext(context.Background(), folder)
}

// RunScriptContext is RunScript with a context whose end kills the client.
func (db *DB) RunScriptContext(ctx context.Context, folder string) (output string, err error) {
	script, err := os.Open(filepath.Join(folder, "apply.sql"))
	if err != nil {
		return "", err
	}
	defer script.Close()
	cmd := db.command(ctx)
	if db.Dialect == "postgres" {
		cmd = db.command(ctx, "-f", "apply.sql")
	} else {
		cmd.Stdin = script
	}
	cmd.Dir = folder
	printed, err := cmd.CombinedOutput()
	return string(printed), err
}

var queryFlags = map[string][]string{
	"sqlite":   {"-bail", "-list", "-noheader"},
	"duckdb":   {"-bail", "-list", "-noheader"},
	"postgres": {"--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=on"},
	"mysql":    {"--skip-column-names", "--default-character-set=utf8mb4"},
}

// Query runs statements and returns a line for each row of their results.
func (db *DB) Query(sql string) ([]string, error) {
	cmd := db.command(context.Background(), queryFlags[db.Dialect]...)
	var problems bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(sql+";\n"), &problems
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", filepath.Base(db.client[0]), err, &problems)
	}
	lines := strings.Split(string(printed), "\n")
	return lines[:len(lines)-1], nil
}

// Exec runs statements, stopping at the first that fails.
func (db *DB) Exec(sql string) error {
	_, err := db.Query(sql)
	return err
}

// Quote returns a name as an identifier.
func (db *DB) Quote(name string) string {
	mark := `"`
	if db.Dialect == "mysql" {
		mark = "`"
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

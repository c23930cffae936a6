package apply

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

const connectTimeout = 20 * time.Second

// errMalformed quotes nothing of the URL, as there is no telling which part is the password.
var errMalformed = errors.New("the database URL is malformed: write it as SCHEME://USER:PASSWORD@HOST:PORT/DATABASE, " +
	"with any of @ / ? # % and space in a value percent-encoded (@ is %40)")

var dialectOfScheme = map[string]string{
	"sqlite": "sqlite", "postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql",
}

var exampleURL = map[string]string{
	"sqlite": "sqlite:warehouse.db", "postgres": "postgres://USER@HOST/DATABASE", "mysql": "mysql://USER@HOST/DATABASE",
}

var clientCommand = map[string]string{"duckdb": "duckdb DATABASE < apply.sql", "sqlserver": "sqlcmd -i apply.sql"}

func openerFor(dialect, url, baseDir string) (opener, error) {
	if command, ok := clientCommand[dialect]; ok {
		return nil, fmt.Errorf("starload cannot connect to %s itself: run `%s` inside each batch's folder, in order", dialect, command)
	}
	scheme, rest, _ := strings.Cut(url, ":")
	if dialectOfScheme[strings.ToLower(scheme)] != dialect {
		return nil, fmt.Errorf("the job's target is %s, and the database URL is not for it: give one like %s, as `database` in the job file or after `starload apply`",
			dialect, exampleURL[dialect])
	}
	if dialect == "sqlite" {
		return sqliteOpener(rest, baseDir)
	}
	// An @ past the host means that a / ? or # cut a password short. Its pieces would be
	// taken for a host and a database, and so appear in messages.
	address, ok := strings.CutPrefix(rest, "//")
	if end := strings.IndexAny(address, "/?#"); !ok || strings.Count(address, "@") > 1 || end >= 0 && strings.Contains(address[end:], "@") {
		return nil, errMalformed
	}
	if dialect == "postgres" {
		return postgresOpener("postgres:" + rest)
	}
	return mysqlOpener("mysql:" + rest)
}

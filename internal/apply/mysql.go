package apply

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/starload/starload/writer"
)

// mysqlOpener takes what the URL leaves out from the variables that the mysql client reads.
func mysqlOpener(address string) (opener, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, errMalformed
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errMalformed
	}
	for name := range query {
		if name != "socket" && name != "tls" {
			return nil, errors.New("a mysql:// URL takes only the parameters socket and tls")
		}
	}
	config := mysql.NewConfig()
	password, _ := u.User.Password()
	config.User = cmp.Or(u.User.Username(), os.Getenv("MYSQL_USER"), os.Getenv("USER"), os.Getenv("USERNAME"))
	config.Passwd = cmp.Or(password, os.Getenv("MYSQL_PWD"))
	config.DBName = strings.TrimPrefix(u.Path, "/")
	config.Net, config.Addr = "unix", query.Get("socket")
	host := cmp.Or(u.Hostname(), os.Getenv("MYSQL_HOST"), "localhost")
	if host == "localhost" && u.Port() == "" {
		config.Addr = cmp.Or(config.Addr, os.Getenv("MYSQL_UNIX_PORT"))
	}
	if config.Addr == "" {
		config.Net, config.Addr = "tcp", net.JoinHostPort(host, cmp.Or(u.Port(), os.Getenv("MYSQL_TCP_PORT"), "3306"))
		config.TLSConfig = "preferred"
	}
	config.TLSConfig = cmp.Or(query.Get("tls"), config.TLSConfig)
	config.MultiStatements, config.Timeout, config.Logger = true, connectTimeout, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, errors.New("the parameter tls of a mysql:// URL is true, false, preferred or skip-verify")
	}
	return func(ctx context.Context) (connection, error) {
		s, err := openSession(ctx, sql.OpenDB(connector))
		return mysqlConnection{s}, err
	}, nil
}

type mysqlConnection struct{ session }

// load offers the server this one file, under a name that it cannot guess beforehand.
func (c mysqlConnection) load(ctx context.Context, step writer.Step, file *os.File) error {
	name := rand.Text()
	mysql.RegisterReaderHandler(name, func() io.Reader { return file })
	defer mysql.DeregisterReaderHandler(name)
	err := c.exec(ctx, strings.Replace(step.SQL, "'"+step.File+"'", "'Reader::"+name+"'", 1))
	const notAllowed, disabledInMySQL, disabledInMariaDB = 1148, 3948, 4166
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok && (e.Number == notAllowed || e.Number == disabledInMySQL || e.Number == disabledInMariaDB) {
		return fmt.Errorf("the server needs local_infile = ON: %w", err)
	}
	return err
}

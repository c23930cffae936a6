package apply_test

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starload/starload/internal/apply"
	"github.com/starload/starload/internal/dbtest"
	"github.com/starload/starload/writer"
)

func TestCatchesUpWithOnlyPendingFolders(t *testing.T) {
	s := &site{job: newJob(t, writer.Target{Dialect: "sqlite"}, 1)}
	base := filepath.Join(t.TempDir(), "a b?#%20")
	check(t, os.Mkdir(base, 0o755))
	var reported []int
	run := func(folders []string) error {
		return apply.Pending(t.Context(), "sqlite:warehouse.db", base, folders, func(batch int, _ bool) { reported = append(reported, batch) })
	}
	for range 4 {
		s.night(writer.TableChange{After: dimension("d", "name", "text")})
		s.publish()
	}
	check(t, run(s.folders[:2]))
	check(t, os.RemoveAll(s.folders[0]))
	check(t, run(s.folders))
	check(t, run(s.folders))
	if !slices.Equal(reported, []int{1, 2, 3, 4}) {
		t.Errorf("reported %v", reported)
	}
	_, err := os.Stat(filepath.Join(base, "warehouse.db"))
	check(t, err)
	if err := run(s.folders[:3]); err == nil || !strings.Contains(err.Error(), "this state folder did not write") {
		t.Errorf("with a database that is ahead: %v", err)
	}
}

func TestMessagesKeepPasswords(t *testing.T) {
	nowhere := url.QueryEscape(filepath.Join(t.TempDir(), "none"))
	for _, c := range []struct{ dialect, url, want string }{
		{"postgres", "postgres://u:s3cret@/db?host=" + nowhere, "the batches wait"},
		{"mysql", "mysql://u:s3cret@/db?socket=" + nowhere, "the batches wait"},
		{"sqlite", "sqlite:no/such/folder.db", "the batches wait"},
		{"postgres", "postgres://u:1/s3cret@/db?host=" + nowhere, "malformed"},
		{"postgres", "postgres://u:x@s3cret@/db?host=" + nowhere, "malformed"},
		{"postgres", "postgres://u:s3cret%zz@/db?host=" + nowhere, "malformed"},
		{"postgres", "postgres://u:s3cret@/db?connect_timeout=x&host=" + nowhere, "malformed"},
		{"mysql", "mysql://u:s3cret%zz@/db?socket=" + nowhere, "malformed"},
		{"mysql", "mysql:u:s3cret@/db?socket=" + nowhere, "malformed"},
		{"mysql", "mysql://u@/db?password=s3cret&socket=" + nowhere, "only the parameters"},
		{"postgres", "password=s3cret", "the job's target is postgres"},
		{"sqlite", "mysql://u:s3cret@/db", "the job's target is sqlite"},
		{"duckdb", "sqlite:warehouse.db", "duckdb DATABASE < apply.sql"},
		{"sqlserver", "sqlserver://u:s3cret@/db", "sqlcmd -i apply.sql"},
	} {
		folder := newJob(t, writer.Target{Dialect: c.dialect}, 1).publish()
		err := apply.Pending(t.Context(), c.url, t.TempDir(), []string{folder}, nil)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q and no password", c.url, err, c.want)
		}
	}
}

func TestPasswordFromTheEnvironment(t *testing.T) {
	db := dbtest.Start(t, "mysql")
	check(t, db.Exec("CREATE USER IF NOT EXISTS loader@localhost IDENTIFIED BY 's3cret'; GRANT ALL ON * TO loader@localhost"))
	address := strings.Replace(db.URL(), "root@", "loader@", 1)
	folders := []string{newJob(t, writer.Target{Dialect: "mysql"}, 1).publish()}
	t.Setenv("MYSQL_PWD", "wrong")
	if err := apply.Pending(t.Context(), address, "", folders, nil); err == nil || !strings.Contains(err.Error(), "Access denied") {
		t.Errorf("with a wrong password: %v", err)
	}
	t.Setenv("MYSQL_PWD", "s3cret")
	check(t, apply.Pending(t.Context(), address, "", folders, nil))
}

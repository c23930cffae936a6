//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// postgres is a private server, with the yardstick's first night in the database "loaded".
type postgres struct {
	programs, folder, socket string
}

// nobody runs the server in place of root, which it refuses.
const nobody = 65534

func findPostgres() (string, error) {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/pg_ctl")
	slices.Reverse(debian)
	for _, candidate := range append([]string{"pg_ctl"}, debian...) {
		if path, err := exec.LookPath(candidate); err == nil {
			path, err = filepath.EvalSymlinks(path) // psql lies beside the real one
			return filepath.Dir(path), err
		}
	}
	return "", errors.New("pg_ctl is not installed: add PostgreSQL's programs to PATH")
}

func (p *postgres) control(ctx context.Context, args ...string) error {
	cmd := exec.CommandContext(ctx, filepath.Join(p.programs, "pg_ctl"), append([]string{"-D", p.folder}, args...)...)
	cmd.Dir = p.socket
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	_, err := output(cmd)
	return err
}

func (p *postgres) url(database string) string {
	return fmt.Sprintf("postgres://bench@/%s?host=%s&port=5432", database, url.QueryEscape(p.socket))
}

func (p *postgres) psql(database string, args ...string) []string {
	return append([]string{filepath.Join(p.programs, "psql"), "-XqAt", "-v", "ON_ERROR_STOP=on", "-d", p.url(database)}, args...)
}

func (b *bench) startPostgres(d data, dir string) (err error) {
	p := &postgres{folder: b.scratch("postgres")}
	if p.programs, err = findPostgres(); err != nil {
		return err
	}
	log.Print("loading the first night into PostgreSQL")
	// A socket's path must be short, and this folder keeps other users out.
	if p.socket, err = os.MkdirTemp("", "starload-bench"); err != nil {
		return err
	}
	b.postgres = p
	if err = emptyFolder(p.folder); err == nil && os.Geteuid() == 0 {
		err = errors.Join(os.Chown(p.folder, nobody, nobody), os.Chown(p.socket, nobody, nobody))
	}
	if err != nil {
		return err
	}
	if err := p.control(b.ctx, "init", "-o", "--username=bench --auth=trust --encoding=UTF8 --locale=C"); err != nil {
		return err
	}
	settings := fmt.Sprintf("-k '%s' -p 5432 -c listen_addresses= -c shared_buffers=2GB -c max_wal_size=8GB", p.socket)
	if err := p.control(b.ctx, "start", "-w", "-l", filepath.Join(p.socket, "log"), "-o", settings); err != nil {
		return err
	}
	if err := b.resume(d, dir); err != nil {
		return err
	}
	for _, command := range [][]string{
		p.psql("postgres", "-c", "CREATE DATABASE loaded"),
		{b.starload, "apply", p.url("loaded")},
		p.psql("loaded", "-c", "VACUUM ANALYZE"),
	} {
		if _, err := b.do(dir, command...); err != nil {
			return err
		}
	}
	return emptyFolder(dir)
}

func (b *bench) stopPostgres() {
	if p := b.postgres; p != nil {
		if err := p.control(context.Background(), "stop", "-m", "immediate"); err != nil {
			log.Print(err)
		}
		os.RemoveAll(p.folder)
		os.RemoveAll(p.socket)
		b.postgres = nil
	}
}

// resetWarehouse makes the database "warehouse" a fresh copy of "loaded".
func (b *bench) resetWarehouse(d data, dir string) error {
	if b.postgres == nil {
		if err := b.startPostgres(d, dir); err != nil {
			return err
		}
	}
	_, err := b.do(dir, b.postgres.psql("postgres", "-c", "DROP DATABASE IF EXISTS warehouse",
		"-c", "CREATE DATABASE warehouse TEMPLATE loaded STRATEGY file_copy", "-c", "CHECKPOINT")...)
	return err
}

func (b *bench) digestWarehouse(dir string) (string, error) {
	return b.do(dir, b.postgres.psql("warehouse", "-f", b.scratch("peers", "postgres_digest.sql"))...)
}

func (b *bench) applyToPostgres(d data) entry {
	e := b.nextNight(d, "--apply")
	resume := e.prepare
	e.digest = b.digestWarehouse
	e.prepare = func(dir string) ([]string, error) {
		if err := b.resetWarehouse(d, dir); err != nil {
			return nil, err
		}
		command, err := resume(dir)
		if err != nil {
			return nil, err
		}
		path := filepath.Join(dir, "starload.yaml")
		job, err := os.ReadFile(path)
		return command, errors.Join(err, os.WriteFile(path, fmt.Appendf(job, "database: %q\n", b.postgres.url("warehouse")), 0o666))
	}
	return e
}

func (b *bench) diffInPostgres(d data) entry {
	return entry{
		name: entryName("postgres", "next", d), peer: "postgres", label: "COPY and SQL", data: d, onServer: true,
		prepare: func(dir string) ([]string, error) {
			if err := b.resetWarehouse(d, dir); err != nil {
				return nil, err
			}
			return b.postgres.psql("warehouse", "-f", b.scratch("peers", "postgres_next.sql")), b.deliver(d, dir, d.drop(2))
		},
		digest: b.digestWarehouse,
	}
}

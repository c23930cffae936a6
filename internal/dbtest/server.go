package dbtest

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Main runs a package's tests and stops the servers that they started.
func Main(m *testing.M) int {
	defer Shutdown()
	return m.Run()
}

// Shutdown stops the servers and deletes their data.
func Shutdown() {
	postgresServer.stop()
	mysqlServer.stop()
}

// need finds a program, also where Debian keeps servers.
func need(t testing.TB, program string) string {
	t.Helper()
	versions, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program)
	slices.Reverse(versions)
	for _, candidate := range slices.Concat([]string{program, "/usr/sbin/" + program}, versions) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed", program)
	}
	t.Skipf("%s is not installed", program)
	return ""
}

// server is a database server with its data and its socket in one temporary folder.
type server struct {
	setupProgram, serveProgram string
	arguments                  func(dir string) (setup, serve []string)
	ready                      func(dir string) bool
	stopSignal                 os.Signal

	mutex   sync.Mutex
	folder  string
	process *os.Process
	exited  chan struct{}
}

var postgresServer = &server{
	setupProgram: "initdb", serveProgram: "postgres", stopSignal: syscall.SIGQUIT,
	arguments: func(dir string) (setup, serve []string) {
		data := filepath.Join(dir, "data")
		return []string{"-D", data, "--username=starload", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"},
			[]string{"-D", data, "-k", dir, "-p", "5432", "-c", "listen_addresses=", "-c", "fsync=off"}
	},
	ready: func(dir string) bool {
		status, _ := os.ReadFile(filepath.Join(dir, "data", "postmaster.pid"))
		return bytes.Contains(status, []byte("\nready"))
	},
}

var mysqlServer = &server{
	setupProgram: "mariadb-install-db", serveProgram: "mariadbd", stopSignal: syscall.SIGKILL,
	arguments: func(dir string) (setup, serve []string) {
		shared := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir,
			"--innodb-log-file-size=16M", "--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0", "--debug-no-sync"}
		return slices.Concat(shared, []string{"--auth-root-authentication-method=normal", "--skip-test-db"}),
			slices.Concat(shared, []string{"--skip-networking", "--socket=" + mysqlSocket(dir)})
	},
	ready: func(dir string) bool {
		conn, err := net.Dial("unix", mysqlSocket(dir))
		return err == nil && conn.Close() == nil
	},
}

func mysqlSocket(dir string) string { return filepath.Join(dir, "mysql.sock") }

// dir returns the server's folder, starting it if need be.
func (s *server) dir(t testing.TB) string {
	t.Helper()
	setup, serve := need(t, s.setupProgram), need(t, s.serveProgram)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.folder == "" {
		if err := s.start(setup, serve); err != nil {
			s.remove()
			t.Fatalf("starting %s: %v", s.serveProgram, err)
		}
	}
	return s.folder
}

func (s *server) start(setupPath, servePath string) (err error) {
	if s.folder, err = os.MkdirTemp("", "starload-db"); err != nil {
		return err
	}
	attributes, err := serverAttributes(s.folder)
	if err != nil {
		return err
	}
	setupArguments, serveArguments := s.arguments(s.folder)
	setup, serve := exec.Command(setupPath, setupArguments...), exec.Command(servePath, serveArguments...)
	setup.Dir, setup.SysProcAttr, serve.Dir, serve.SysProcAttr = s.folder, attributes, s.folder, attributes
	if printed, err := setup.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, printed)
	}
	log, err := os.Create(filepath.Join(s.folder, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	serve.Stdout, serve.Stderr = log, log
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The server ends with the thread that starts it, so nothing else may use that thread.
		runtime.LockOSThread()
		started <- serve.Start()
		_ = serve.Wait()
		close(exited)
	}()
	if err := <-started; err != nil {
		return err
	}
	s.process, s.exited = serve.Process, exited
	for deadline := time.After(2 * time.Minute); !s.ready(s.folder); {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		printed, _ := os.ReadFile(log.Name())
		return fmt.Errorf("it did not come up: %s", printed)
	}
	return nil
}

func (s *server) stop() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.remove()
}

func (s *server) remove() {
	if s.process != nil {
		_ = s.process.Signal(s.stopSignal)
		<-s.exited
	}
	_ = os.RemoveAll(s.folder)
	s.folder, s.process = "", nil
}

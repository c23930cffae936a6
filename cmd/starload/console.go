package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

// console writes messages and progress: in place on a terminal, and as timestamped lines in a log.
type console struct {
	out              *os.File
	terminal, colour bool

	mutex          sync.Mutex
	file           string
	began, updated time.Time
	showing        bool
}

func newConsole(out *os.File) *console {
	terminal := term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb"
	return &console{out: out, terminal: terminal, colour: terminal && os.Getenv("NO_COLOR") == ""}
}

// printable keeps text from a drop from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (c *console) clear() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.erase()
}

func (c *console) erase() {
	if c.showing {
		fmt.Fprint(c.out, "\r\x1b[K")
		c.showing = false
	}
}

func (c *console) line(text string) {
	if c.erase(); !c.terminal {
		text = time.Now().UTC().Format("2006-01-02T15:04:05Z ") + text
	}
	fmt.Fprintln(c.out, text)
}

func (c *console) note(message string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.line(printable(message))
}

func (c *console) fail(err error) {
	label := "error: "
	if c.colour {
		label = "\x1b[1;31merror:\x1b[0m "
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.line(label + printable(err.Error()))
}

// progress shows how far a file has been read, once that has taken a moment.
func (c *console) progress(file string, done, total int64) {
	interval := 10 * time.Second
	if c.terminal {
		interval = 100 * time.Millisecond
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	now := time.Now()
	if file != c.file {
		c.file, c.began, c.updated = file, now, now
	}
	finished := done >= total
	if now.Sub(c.updated) < interval && (!finished || !c.showing) {
		return
	}
	c.updated = now
	rate := float64(done) / now.Sub(c.began).Seconds()
	left := (time.Duration(float64(total-done)/max(rate, 1)) * time.Second).String() + " left"
	if finished {
		left = "comparing and writing"
	}
	text := fmt.Sprintf("%d%%  %s/s  %s  %s", min(100, 100*done/max(total, 1)), humanize.Bytes(uint64(rate)), left, printable(file))
	if !c.terminal {
		c.line(text)
		return
	}
	if width, _, err := term.GetSize(int(c.out.Fd())); err == nil && width > 1 {
		text = fmt.Sprintf("%.*s", width-1, text)
	}
	fmt.Fprint(c.out, "\r\x1b[K"+text)
	c.showing = true
}

package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/starload/starload/internal/job"
)

const checkout = "../.."

var (
	fencedBlock    = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")
	shownCommand   = regexp.MustCompile("(?m)(?:^|`)starload ([a-z][^`#|>\n]*)")
	relativeLink   = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	notInAnAnchor  = regexp.MustCompile(`[^\w -]`)
	sectionHeading = regexp.MustCompile(`(?m)^#+ (.*)`)
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func eachPage(t *testing.T, check func(t *testing.T, path, text string)) {
	pages, _ := filepath.Glob(filepath.Join(checkout, "docs", "*.md"))
	for _, path := range append(pages, filepath.Join(checkout, "README.md")) {
		t.Run(filepath.Base(path), func(t *testing.T) { check(t, path, readPage(t, path)) })
	}
}

// shell runs commands with the program on the PATH, where TestMain has put it.
func shell(t *testing.T, dir, commands string) string {
	t.Helper()
	for _, program := range []string{"bash", "sqlite3"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
			t.Skipf("%s is not installed", program)
		}
	}
	command := exec.Command("bash", "-e", "-c", commands)
	command.Dir = dir
	printed, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v\n%s", commands, err, printed)
	}
	return string(printed)
}

// A text block in the tutorial is part of what the commands before it print.
func TestTutorial(t *testing.T) {
	dir, printed := t.TempDir(), ""
	for _, block := range fencedBlock.FindAllStringSubmatch(readPage(t, filepath.Join(checkout, "docs", "tutorial.md")), -1) {
		if block[1] == "sh" {
			printed = shell(t, dir, block[2])
		} else if !strings.Contains(printed, strings.TrimSuffix(block[2], "\n")) {
			t.Fatalf("the tutorial shows\n%s\nand the commands print\n%s", block[2], printed)
		}
	}
}

func TestReadme(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "fixtures", "shop", "drops"), os.DirFS(filepath.Join(checkout, "fixtures", "shop", "drops"))); err != nil {
		t.Fatal(err)
	}
	shop := readPage(t, filepath.Join(checkout, "fixtures", "shop", "starload.yaml"))
	if err := os.WriteFile(filepath.Join(dir, "fixtures", "shop", "starload.yaml"), []byte(shop), 0o666); err != nil {
		t.Fatal(err)
	}
	blocks := fencedBlock.FindAllStringSubmatch(readPage(t, filepath.Join(checkout, "README.md")), -1)
	first, _, _ := strings.Cut(blocks[0][2], "\n")
	shell(t, dir, strings.Replace(first, "go run ./cmd/starload", "starload", 1)+"\ntest -s fixtures/shop/warehouse.db")
	printed := shell(t, dir, "mkdir drops; printf 'id,city\\n1,Leeds\\n' >drops/customers_2027-01-01.csv\n"+blocks[1][2])
	if !strings.Contains(printed, "|Leeds|") {
		t.Errorf("the query shows no row:\n%s", printed)
	}
}

func TestShownCommandsExist(t *testing.T) {
	eachPage(t, func(t *testing.T, _, text string) {
		// A line of prose may start with the program's name too.
		prose := strings.ReplaceAll(fencedBlock.ReplaceAllString(text, ""), "\n", " ")
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			prose += "\n" + block[2]
		}
		for _, shown := range shownCommand.FindAllStringSubmatch(prose, -1) {
			root := (&app{}).root()
			root.InitDefaultCompletionCmd()
			command, rest, err := root.Find(strings.Fields(shown[1]))
			if err == nil {
				command.InitDefaultHelpFlag()
				err = command.ParseFlags(rest)
			}
			if err != nil && !strings.Contains(err.Error(), "needs an argument") {
				t.Errorf("starload %s: %v", shown[1], err)
			}
		}
	})
}

func TestShownJobFilesLoad(t *testing.T) {
	eachPage(t, func(t *testing.T, _, text string) {
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			if block[1] != "yaml" || !strings.Contains("\n"+block[2], "\ndimensions:") {
				continue
			}
			file := filepath.Join(t.TempDir(), "starload.yaml")
			if err := os.WriteFile(file, []byte(block[2]), 0o666); err != nil {
				t.Fatal(err)
			}
			if _, err := job.Load(file, nil); err != nil {
				t.Errorf("%v\n%s", err, block[2])
			}
		}
	})
}

func TestLinksLeadSomewhere(t *testing.T) {
	eachPage(t, func(t *testing.T, path, text string) {
		for _, link := range relativeLink.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
			target := text
			if link[1] != "" {
				target = readPage(t, filepath.Join(filepath.Dir(path), link[1]))
			}
			found := link[2] == ""
			for _, heading := range sectionHeading.FindAllStringSubmatch(target, -1) {
				found = found || strings.ReplaceAll(notInAnAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == link[2]
			}
			if !found {
				t.Errorf("%s has no such section", link[0])
			}
		}
	})
}

func TestSchemaFileIsCurrent(t *testing.T) {
	if !bytes.Equal([]byte(readPage(t, filepath.Join(checkout, "docs", "starload.schema.json"))), job.JSONSchema()) {
		t.Error("write it again: go run ./cmd/starload schema >docs/starload.schema.json")
	}
}

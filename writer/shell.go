package writer

import (
	"fmt"
	"slices"
)

// The sqlite3 and duckdb clients have no "if", but they can write a query's result to
// a file and then run that file. So apply.sql takes the lock and reads the ledger, and
// a one-line file either runs the rest of the steps or says that there is no need.
const (
	changesFile = "changes.sql"
	choiceFile  = ".next.sql"
)

func shellStopIfApplied(s *script) {
	// The lines are equally long, so that a client that has just finished with one finds
	// nothing more to read if the next client has already written the other.
	skip := ".print " + s.appliedNote()
	proceed := fmt.Sprintf("%-*s", len(skip), ".read "+changesFile)
	s.steps = append(s.steps, Step{SQL: "SELECT 1 WHERE " + s.isApplied(), Stop: true, printed: fmt.Sprintf(
		".once %s\nSELECT CASE WHEN %s\n  THEN '%s'\n  ELSE '%s' END;\n.read %[1]s", choiceFile, s.isApplied(), skip, proceed)})
}

func shellPrint(command string) func(s *script) map[string][]byte {
	return func(s *script) map[string][]byte {
		files := map[string][]byte{}
		if stop := slices.IndexFunc(s.steps, func(step Step) bool { return step.Stop }); stop >= 0 {
			files[changesFile] = []byte("-- Run apply.sql, which reads this file if the batch is not applied yet.\n" + printSteps(s.steps[stop+1:]))
			s.steps = slices.Clone(s.steps[:stop+1])
			s.fail("NOT "+s.isApplied(), "batch %d was not applied: %s is cut short, or another run is using this folder", s.plan.Batch, changesFile)
		}
		files["apply.sql"] = []byte(s.heading(command) + printSteps(s.steps))
		return files
	}
}

package writer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/starload/starload/table"
)

// Ledger is the table in the target that records each batch.
const Ledger = ownPrefix + "batches"

// FailurePrefix starts the message of every check in a script.
const FailurePrefix = "starload: "

// Step is a piece of a batch's script. All steps run in order on one connection,
// which is closed at the first error.
type Step struct {
	SQL string // one statement or more; empty if only the database's own client needs the step
	// File, if not empty, is the bulk file that SQL reads. For PostgreSQL it is the
	// standard input of COPY. For MySQL, SQL names it. For SQLite, SQL is run for each
	// line, with its tab-separated fields, but for the last, as the parameters.
	File string
	// Stop means that SQL is a query, and that if it returns a row, the batch is already
	// applied and the remaining steps are to be left out.
	Stop bool
	// Failure is what it means if the step gives an error that holds FailurePrefix.
	Failure string

	printed string // what apply.sql has in place of SQL, if they differ
}

func (s Step) print() string { return cmp.Or(s.printed, s.SQL+";") }

// script gathers the steps of a plan.
type script struct {
	*dialect
	plan   *Plan
	ledger string
	tables []*tableChange
	steps  []Step
	names  int // how many working tables have been named
}

// tableChange is a TableChange as its steps are written.
type tableChange struct {
	TableChange
	name         string // the quoted name that statements use
	fresh        bool   // the batch creates the table, or creates it again
	inheritsView bool   // it is adopted, and an earlier job may have left its view
	loads        []*stagedLoad
	flags        map[string]string // for bool columns of an adopted table, the table of their spellings
}

func (p *Plan) newScript() *script {
	s := &script{dialect: dialects[p.Target.Dialect], plan: p}
	s.ledger = s.qualify(Ledger)
	return s
}

// Steps returns what applies the batch, or an error if the target cannot load the bulk format.
func (p *Plan) Steps() ([]Step, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	s := p.newScript()
	if problem := s.formatProblem(); problem != "" {
		return nil, errors.New(problem)
	}
	s.build()
	return s.steps, nil
}

// Files returns apply.sql and the other small files that it needs, by name.
func (p *Plan) Files() (map[string][]byte, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	s := p.newScript()
	if problem := s.formatProblem(); problem != "" {
		s.begin(s)
		s.fail("1 = 1", "%s", problem)
	} else {
		s.build()
	}
	return s.print(s), nil
}

// LedgerQueries returns a query for a row if the target has a ledger, and one for the
// number and ID of this job's latest batch in it, which has no row if there is none.
func (p *Plan) LedgerQueries() (exists, latest string) {
	s := p.newScript()
	return "SELECT 1 FROM (SELECT 1 AS one) AS one WHERE " + s.exists(s, Ledger),
		"SELECT " + fmt.Sprintf(s.firstRow, "batch, id FROM "+s.ledgerRows("applied_at IS NOT NULL")+" ORDER BY batch DESC")
}

func (p *Plan) check() error {
	if err := p.Target.Check(); err != nil {
		return err
	}
	for _, t := range p.Tables {
		var names []string
		if t.After.View != nil {
			for _, c := range t.After.View.Where {
				names = append(names, c.Column)
			}
		}
		for _, l := range t.Loads {
			if !slices.Contains([]Op{Insert, Update, Delete, Copy}, l.Op) || (l.Op == Insert) != (len(l.Match) == 0) || l.File.Name == "" {
				return fmt.Errorf("load %s of %s has no file, or does not fit its operation %q", l.Name, t.After.Name, l.Op)
			}
			names = slices.Concat(names, l.Match.Names(), l.Set.Names())
			if l.Guard != nil {
				names = append(names, l.Guard.Column)
			}
		}
		for _, name := range slices.Concat(names, slices.Concat(t.After.Indexes...)) {
			if t.After.column(name) == nil {
				return fmt.Errorf("the plan uses the column %q, which %s does not have", name, t.After.Name)
			}
		}
	}
	return nil
}

func (s *script) formatProblem() string {
	if slices.Contains(s.formats, s.plan.Target.fileFormat()) {
		return ""
	}
	return fmt.Sprintf("%s cannot safely load bulk_format: %s. Load the files with your own tools, or take bulk_format out of the job file",
		s.title, s.plan.Target.BulkFormat)
}

func (s *script) build() {
	for _, change := range s.plan.Tables {
		s.tables = append(s.tables, s.newTableChange(change))
	}
	s.begin(s)
	s.checkLedger()
	for _, t := range s.tables {
		s.checkPresence(t)
	}
	// Files are read before any table is touched, so that its locks are held briefly.
	for _, t := range s.tables {
		s.stageLoads(t)
	}
	for _, t := range s.tables {
		s.define(t)
	}
	if s.startChanges != nil {
		s.startChanges(s)
	}
	for _, t := range s.tables {
		s.applyLoads(t)
	}
	s.commit(s)
}

func (s *script) checkLedger() {
	p := s.plan
	const outOfOrder = "batch %d is out of order, or belongs to another database: apply the batches in the order of their numbers"
	if p.After != "" {
		s.fail("NOT ("+s.exists(s, Ledger)+")", outOfOrder, p.Batch)
	} else if p.Target.Schema != "" {
		s.createSchema(s)
	}
	if p.Target.Schema != "" && s.useSchema != nil {
		s.useSchema(s)
	}
	if p.After == "" {
		id, integer, moment := s.columnType(table.Type{Length: 32}), s.columnType(table.Of(table.Int)), s.columnType(table.Of(table.Timestamp))
		s.createLedger(s, fmt.Sprintf("%s (job %s NOT NULL, batch %s NOT NULL, id %[2]s NOT NULL, batch_time %[4]s NOT NULL, applied_at %[4]s NULL, PRIMARY KEY (job, batch))",
			s.ledger, id, integer, moment))
	}
	s.stopIfApplied(s)
	if p.After == "" {
		s.fail(s.inLedger(fmt.Sprintf("batch >= %d", p.Batch)), outOfOrder, p.Batch)
		return
	}
	s.fail("NOT "+s.inLedger(fmt.Sprintf("id = %s AND applied_at IS NOT NULL AND batch = (SELECT MAX(batch) FROM %s)",
		s.literal(p.After), s.ledgerRows("batch > 0"))), outOfOrder, p.Batch)
}

func (s *script) ledgerRows(condition string) string {
	return fmt.Sprintf("%s WHERE job = %s AND %s", s.ledger, s.literal(s.plan.Job), condition)
}

func (s *script) inLedger(condition string) string {
	return "EXISTS (SELECT 1 FROM " + s.ledgerRows(condition) + ")"
}

// thisBatch is the condition on the ledger that finds the plan's batch.
func (s *script) thisBatch() string {
	return fmt.Sprintf("batch = %d AND id = %s", s.plan.Batch, s.literal(s.plan.ID))
}

func (s *script) isApplied() string { return s.inLedger(s.thisBatch() + " AND applied_at IS NOT NULL") }

func (s *script) appliedNote() string {
	return fmt.Sprintf("%sbatch %d is already applied, so nothing was changed", FailurePrefix, s.plan.Batch)
}

func (s *script) record(appliedAt string) {
	p := s.plan
	s.run("INSERT INTO %s (job, batch, id, batch_time, applied_at) VALUES (%s, %d, %s, %s, %s)",
		s.ledger, s.literal(p.Job), p.Batch, s.literal(p.ID), s.literal(string(table.AppendTimestamp(nil, p.Time))), appliedAt)
}

func recordAndCommit(s *script) {
	s.record(s.now)
	s.add("COMMIT")
}

// add appends a step as it is.
func (s *script) add(format string, args ...any) {
	s.steps = append(s.steps, Step{SQL: fmt.Sprintf(format, args...)})
}

// run appends a statement on the user's tables.
func (s *script) run(format string, args ...any) {
	if s.dialect.run != nil {
		s.dialect.run(s, fmt.Sprintf(format, args...))
	} else {
		s.add(format, args...)
	}
}

// tellClient appends lines that only the database's own client needs.
func (s *script) tellClient(lines ...string) {
	s.steps = append(s.steps, Step{printed: strings.Join(lines, "\n")})
}

// forClientOnly leaves the steps that write appends to apply.sql alone.
func (s *script) forClientOnly(write func()) {
	start := len(s.steps)
	write()
	for i, step := range s.steps[start:] {
		s.steps[start+i] = Step{printed: step.print()}
	}
}

// fail appends a check that ends the script if the condition holds.
func (s *script) fail(condition, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	s.failIf(s, condition, FailurePrefix+message)
	s.steps[len(s.steps)-1].Failure = message
}

func (s *script) qualify(name string) string {
	if schema := s.plan.Target.Schema; schema != "" && s.useSchema == nil {
		return s.quote(schema) + "." + s.quote(name)
	}
	return s.quote(name)
}

// workName returns a new name for a temporary table.
func (s *script) workName(purpose string) string {
	s.names++
	return fmt.Sprintf("%s%s_%d", ownPrefix, purpose, s.names)
}

// heading is the comment at the top of apply.sql.
func (s *script) heading(command string) string {
	return fmt.Sprintf("-- Batch %d, written by starload for %s. Run it from inside this folder:\n--   %s\n", s.plan.Batch, s.title, command)
}

func printSteps(steps []Step) string {
	var text strings.Builder
	for _, step := range steps {
		text.WriteString(step.print() + "\n")
	}
	return text.String()
}

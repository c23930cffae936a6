// Package writer turns a batch into bulk files and the SQL that applies them, for
// SQLite, PostgreSQL, MySQL, DuckDB and SQL Server. It knows nothing of why a row changed.
//
// A [Plan] lists what happens to each table as generic loads: insert, update, delete
// and copy. The rows of each load go through a [Bulk], whose encoders run in parallel
// and commit in order. The plan then yields [Step] values, which [Plan.Files] prints
// as apply.sql and which a program can also execute over a connection:
//
//	take the lock; stop if the ledger has this batch; check that it has the one before
//	load each bulk file into a temporary table and count its rows
//	create or alter the tables
//	run one statement for each load and count the rows that it matched
//	add the batch to the ledger and commit
//
// Scripts hold names and counts, never row data.
package writer

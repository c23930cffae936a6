package dbtest

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/starload/starload/table"
)

// hexText is a format that gives a value's text in hexadecimal, or "-" for NULL.
var hexText = map[string]string{
	"sqlite":   "CASE WHEN %s IS NULL THEN '-' ELSE hex(%[1]s) END",
	"duckdb":   "COALESCE(hex(encode(CAST(%s AS VARCHAR))), '-')",
	"postgres": "COALESCE(encode(convert_to(CAST(%s AS text), 'UTF8'), 'hex'), '-')",
	"mysql":    "COALESCE(HEX(CAST(%s AS CHAR)), '-')",
}

// Dump returns the given columns of a table or view, a string for each row, spelled
// as `starload export` spells CSV and sorted. It shares no code with the writer.
func (db *DB) Dump(tableName string, schema table.Schema) ([]string, error) {
	columns := make([]string, len(schema))
	for i, f := range schema {
		column := db.Quote(f.Name)
		if db.Dialect == "sqlite" {
			// Without its table, a name in quotes that is no column is taken for text.
			if column = "t." + column; f.Type.Kind == table.Float {
				column = "ieee754_to_blob(" + column + ")"
			}
		}
		columns[i] = fmt.Sprintf(hexText[db.Dialect], column)
	}
	from := db.Quote(tableName)
	if db.Schema != "" {
		from = db.Quote(db.Schema) + "." + from
	}
	rows, err := db.Query("SELECT " + strings.Join(columns, ", ") + " FROM " + from + " AS t")
	if err != nil {
		return nil, err
	}
	for r, row := range rows {
		fields := strings.Split(strings.ReplaceAll(row, "\t", "|"), "|")
		if len(fields) != len(schema) {
			return nil, fmt.Errorf("the client printed %q for a row of %d columns", row, len(schema))
		}
		for i, field := range fields {
			if fields[i], err = db.respell(field, schema[i].Type.Kind); err != nil {
				return nil, fmt.Errorf("column %s: %w", schema[i].Name, err)
			}
		}
		rows[r] = strings.Join(fields, ",")
	}
	slices.Sort(rows)
	return rows, nil
}

var bools = map[string]string{"0": "false", "false": "false", "1": "true", "true": "true"}

func (db *DB) respell(field string, kind table.Kind) (string, error) {
	if field == "-" {
		return "", nil
	}
	raw, err := hex.DecodeString(field)
	if err != nil {
		return "", err
	}
	text := string(raw)
	switch kind {
	case table.Text:
		if text == "" || strings.ContainsAny(text, ",\"\r\n") || strings.Trim(text, " ") != text {
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}
	case table.Bool:
		if word, ok := bools[text]; ok {
			text = word
		}
	case table.Float:
		var x float64
		if db.Dialect == "sqlite" {
			x = math.Float64frombits(binary.BigEndian.Uint64(raw))
		} else if x, err = strconv.ParseFloat(text, 64); err != nil {
			return "", err
		}
		v := table.NewVector(table.Of(kind))
		v.AppendFloat(x)
		text = v.String(0)
	case table.Decimal:
		// DuckDB leaves out the zero of a decimal that has no room before its point.
		if digits := strings.TrimPrefix(text, "-"); db.Dialect == "duckdb" && strings.HasPrefix(digits, ".") {
			text = strings.Replace(text, ".", "0.", 1)
		}
	case table.Time, table.Timestamp:
		if db.Dialect == "mysql" && strings.Contains(text, ".") {
			text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
		}
	}
	return text, nil
}

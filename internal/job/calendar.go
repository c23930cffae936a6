package job

import (
	"github.com/starload/starload/diff"
	"github.com/starload/starload/table"
)

const calendarKey = "date_key"

// CalendarSchema is the columns of a date dimension.
var CalendarSchema = func() (schema table.Schema) {
	for _, c := range []struct {
		name string
		kind table.Kind
	}{
		{calendarKey, table.Int}, {"date", table.Date}, {"year", table.Int}, {"quarter", table.Int}, {"month", table.Int}, {"day", table.Int},
		{"day_of_year", table.Int}, {"day_of_week", table.Int}, {"iso_year", table.Int}, {"iso_week", table.Int},
		{"month_name", table.Text}, {"day_name", table.Text}, {"is_weekend", table.Bool},
	} {
		schema = append(schema, table.Field{Name: c.name, Type: table.Of(c.kind)})
	}
	return schema
}()

func (j *Job) compileCalendar(d *DimensionFile, at path) (*Table, error) {
	if d.Source != "" || len(d.Key)+len(d.Type1)+len(d.Type2)+len(d.Meta)+len(d.Derive)+len(d.Lookups) > 0 {
		return nil, j.fail(at, "a calendar takes only `from` and `to`")
	}
	t := &Table{Name: d.Name, Schema: CalendarSchema, Days: &[2]int64{}, Shape: plainShape(d.Name, CalendarSchema, 1)}
	t.Shape.Rules.Deletes = diff.Ignore
	for i, text := range []string{d.Calendar.From, d.Calendar.To} {
		moment, err := Moment(text)
		if t.Days[i], _ = table.SplitTimestamp(moment); err != nil || t.Days[i] < t.Days[0] {
			return nil, j.fail(at.to("calendar"), "it needs two dates in order, as in {from: 2000-01-01, to: 2040-12-31}")
		}
	}
	return t, nil
}

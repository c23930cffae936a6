package reader

import (
	"errors"
	"strings"
	"testing"
)

type textCase struct{ name, columns, options, content, want string }

func runCases(t *testing.T, file string, cases []textCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			requireMatch(t, readEveryWay(t, writeFile(t, file, c.content), parseSpec(t, c.columns, c.options)), c.want)
		})
	}
}

const idName = "id int; name"

func TestDelimited(t *testing.T) {
	runCases(t, "f.csv", []textCase{
		{"quotes", idName, "", "id,name\n1,\"a,\"\"b\"\"\nc\"\n2,5'10\"\n3,x", "2: 1|a,\"b\"\nc\n4: 2|5'10\"\n5: 3|x"},
		{"line ends", idName, "", "id,name\r\n1,a\r2,b\n3,\"c\r\nd\"\r\n4,e\r", "2: 1|a\n3: 2|b\n4: 3|c\r\nd\n6: 4|e"},
		{"blank rows", idName, "", "id,name\n\n,\n  \n\"\",\"\"\n1,a\n,,,\n\x1a", "6: 1|a"},
		{"title and order", idName, "", "\"Report\n\nName ;Extra; I.D.\na;x;1\n", "4: 1|a"},
		{"separator hint", idName, "", "\ufeffsep=:\nid:name\n1:a,b\n", "3: 1|a,b"},
		{"long separator", idName, "delimiter: '||'", "id||name\n1||a|b\n2||\"c||d\"\n", "2: 1|a|b\n3: 2|c||d"},
		{"escape", idName, `escape: '\'`, "id,name\n1,\"a\\\"b\"\n\\N,c\\,d\\\\\\t\n", "2: 1|a\"b\n3: NULL|c,d\\\\t"},
		{"no quote", idName, "quote: none", "id,name\n1,\"a\n2,\"b\"\n", "2: 1|\"a\n3: 2|\"b\""},
		{"single quotes", idName, "", "'id','name'\n1,'a'\n", "refused: f.csv line 1: ...`quote..."},
		{"comments", idName, "comment: '#'", "#id,name\nid,name\n#1,\"a\n2,b\n#3,c\n", "4: 2|b"},
		{"skips", idName, "header: false, skip_first: 2, skip_last: 2", "H\n0|z\n1|a\n2|b\nT|\"\nend\n\n", "3: 1|a\n4: 2|b"},
		{"padding", "a; b text trim: false; c text trim: true", "", "a,b,c\n x , x , x \n \" y \" ,\" y \",\" y \"\n", "2: x| x |x\n3:  y | y |y"},
		{"nulls", "a int; b; c text nulls: [NA]", "", "a,b,c\nNULL,NULL,NA\n\\N,NA,\"\"\n", "2: NULL|NULL|NULL\n3: NULL|NA|NULL"},
		{"null words that are values", "a int; b date", "nulls: ['0', '1900-01-01']", "a,b\n0,1900-01-01\n1,1900-01-02\n", "2: NULL|NULL\n3: 1|1900-01-02"},
		{"quoted empty", idName, "quoted_empty: text", "id,name\n1,\"\"\n2,\n", "2: 1|\n3: 2|NULL"},
		{"required and default", "id int required: true; n int default: '5'; o text optional: true; d date optional: true, default: '2027-01-02'", "",
			"id,n\n1,\n,2\n", "2: 1|5|absent|2027-01-02\n3 bad: NULL|2|NULL|2027-01-02: id: ...`required`..."},
		{"one column twice", "code; n int from: [code]", "", "code\n007\n", "2: 007|7"},
		{"text length", "a text(2)", "", "a\nøå\nabc\n", "2: øå\n3 bad: NULL: a: 3 characters..."},
		{"decimal comma", "a decimal(9,2); f float", "decimal: ',', thousands: .", "a;f\n1.234,5;0,25\n12,50;1.000\n1.5;1\n", "2: 1234.50|0.25\n3: 12.50|1000\n4 bad: NULL|1: a: ...`decimal`..."},
		{"zone", "t timestamp", "timezone: Europe/Oslo", "t\n2027-07-01 12:00:00\n2027-07-01T12:00:00Z\n2027-10-31 02:30:00\n2027-03-28 02:30:00\n",
			"2: 2027-07-01 10:00:00\n3: 2027-07-01 12:00:00\n4: 2027-10-31 00:30:00\n5 bad: ...`timezone`..."},
		{"ragged", idName, "", "id,name\n1,a,b\n2\n3,c\n4", "2 bad: 1|NULL: : 3 fields...\n3 bad: 2|NULL: : 1 field ...\n4: 3|c\n5 bad: NULL|NULL: : 1 field ..."},
		{"ragged key not first", idName, "", "name,id\na,b,1\n", "2 bad: NULL|a: : 3 fields..."},
		{"stray quote swallows a row", idName, "", "id,name\n1,\"a\n2,\"b\"\n3,c\n", "2 bad: NULL|NULL: : field 2 has text after...\n4: 3|c"},
		{"cut inside quotes", idName, "", "id,name\n1,a\n2,\"b\n3,c\n", "refused: f.csv line 3: the quote ... never closed..."},
		{"header again", "id; name", "", "id,name\n1,a\nid,name\n", "2: 1|a\n3 bad: id|NULL: : the header comes a second time..."},
		{"header only", idName, "", "id,name", ""},
		{"no bytes", idName, "", "", "refused: f.csv: the file is empty..."},
		{"only blank lines", idName, "", "\n\n", "refused: f.csv: the file has no header..."},
		{"missing column", idName, "", "title\nid,town\n1,a\n", `refused: f.csv line 2: missing column "name": the file has "id", "town"...`},
		{"no header", idName, "", "1,a\n2,b\n", "refused: f.csv: no header...`header: false`"},
		{"renamed", "id int; city text from: [City, Town]", "", "TOWN,id\na,1\n", "2: 1|a"},
		{"repeated name", idName, "", "id,name,name\n1,a,b\n", "refused: ...columns 2 and 3 both fit...`from: name_2`"},
		{"repeated name declared", "name; name_2", "", "name,name\na,b\n", "2: a|b"},
		{"all optional", "a text optional: true", "", "x,y\n1,2\n", "2: absent"},
		{"nothing declared", "", "", "Stock;;\nAs of;today\n\nsku;n;\na,1;2;\nb,2;3;\n", "5: a,1|2|NULL\n6: b,2|3|NULL"},
		{"unnamed index", "", "", ",name\n0,a\n", "2: 0|a"},
		{"UTF-16", idName, "", "\xff\xfei\x00d\x00\t\x00n\x00a\x00m\x00e\x00\n\x001\x00\t\x00\xf8\x00", "2: 1|ø"},
		{"UTF-16 with no mark", idName, "", "i\x00d\x00,\x00n\x00a\x00m\x00e\x00\n\x00", "refused: ...`encoding`..."},
		{"not UTF-8", idName, "", "id,name\n1,a\n2,K\xf6ln\n", "refused: f.csv line 3: byte 0xF6 after \"2,K\" ...`encoding`..."},
		{"code page 865", idName, "encoding: '865'", "id,name\n1,\x9b\n", "2: 1|ø"},
		{"wrong code page", idName, "encoding: shift_jis", "id,name\n1,\x81 \n", "refused: f.csv line 2: ...`encoding`..."},
		{"misnamed", idName, "", "\x1f\x8b\x08\x00", "refused: ... .gz"},
	})
}

func TestFixedWidth(t *testing.T) {
	const columns = "id int at: 1-3; name text at: 4-8; note text at: 9-"
	runCases(t, "f.txt", []textCase{
		{"characters", columns, "", "007Søren x y\r\n  8Bo\n\n", "1: 7|Søren|x y\n2: 8|Bo|NULL"},
		{"header by its names", columns, "", "ID NAME NOTE\n  1a    b\n", "2: 1|a|b"},
		{"header by option", columns, "header: true", "Nr.Navn\n  1a    b\n", "2: 1|a|b"},
		{"padding kept", columns, "trim: false", "  1a    b \n", "1: 1|a    |b "},
		{"cut", columns, "", "  1a    b\n  2c", "1: 1|a|b\n2 bad: NULL|NULL|NULL: : the last line stops..."},
	})
}

func TestJSONLines(t *testing.T) {
	runCases(t, "f.jsonl", []textCase{
		{"values", idName, "", `{"id":1,"name":" a\u00e9\ud83d\ude00\n"}` + "\r\n\n" + `{ "name" : {"x":["}"]}, "id" : "2" }` + "\n" + `{"id":3e0,"name":null}`,
			"1: 1| aé😀\n\n3: 2|{\"x\":[\"}\"]}\n4: 3|NULL"},
		{"numbers have no locale", "a decimal(9,3)", "decimal: ','", "{\"a\":1.234}\n{\"a\":\"1,234\"}\n{\"a\":NaN}\n", "1: 1.234\n2: 1.234\n3 bad: NULL: a: not a number..."},
		{"broken lines", idName, "", "{\"id\":1,\"name\":\"a\"}\n{\"id\":2,\"id\":3}\n{\"id\":4,\"na", "1: 1|a\n2 bad: NULL|NULL: : \"id\" comes more than once...\n3 bad: NULL|NULL: : not valid JSON..."},
		{"array", idName, "", "[{\"id\":1}]", "refused: ...JSON array..."},
		{"indented", idName, "", "{\n\"id\":1\n}\n", "refused: f.jsonl line 1: not valid JSON..."},
		{"missing column", idName, "", "{\"id\":1}\n", "refused: f.jsonl: missing column \"name\"..."},
		{"no records", idName, "", "\n", ""},
	})
}

func TestXML(t *testing.T) {
	runCases(t, "f.xml", []textCase{
		{"values", "id int; name; address_city; price_unit", "", `<?xml version="1.0"?><!DOCTYPE r [<!ELEMENT r ANY>]>
<r xmlns:n="u"><meta><by>x</by></meta><!-- <c> -->
<n:c id='1'><name>a &amp; <![CDATA[<c>]]>&#xe9;</name><address><city>
  Oslo
</city></address><price unit="a>b">2</price></n:c>
<n:c id="2"><name xsi:nil="true"/></n:c></r>
`, "3: 1|a & <c>é|Oslo|a>b\n6: 2|NULL|NULL|NULL"},
		{"attributes only", "", "", `<r><x a="1" b="2"/><x b="3"/></r>`, "1: 1|2\n1: NULL|3"},
		{"declared encoding", "a", "", "<?xml version='1.0' encoding='ISO-8859-1'?><r><x><a>\xf8</a></x></r>", "1: ø"},
		{"inner record", "n int", "record: line", "<r><o><line><n>1</n></line><line><n>2</n></line></o></r>", "1: 1\n1: 2"},
		{"wrong record", "n int", "record: row", "<r><line><n>1</n></line></r>", "refused: ...<line> has the declared columns..."},
		{"no records", idName, "", "<rows/>", ""},
		{"own entity", "a", "", "<!DOCTYPE r [<!ENTITY e SYSTEM 'x'>]><r><x><a>1</a></x><x><a>&e;</a></x></r>", "1: 1\n1 bad: NULL: : ...entities..."},
		{"cut between records", "a", "", "<r><x><a>1</a></x>\n", "refused: ...cut short"},
		{"cut in a record", "a", "", "<r><x><a>1</a></x>\n<x><a>2", "refused: f.xml line 2: ...cut short..."},
		{"bare <", "a", "", "<r><x><a>1</a></x><x><a>1 < 2</a></x></r>", "refused: ...&lt;"},
		{"too deep", "a", "record: x", "<r><x>" + strings.Repeat("<a>", 100), "refused: ...limit of 64..."},
	})
}

func TestCheck(t *testing.T) {
	for _, c := range [][3]string{
		{"a", "format: csv2", "format"}, {"a", "encoding: klingon", "encoding"}, {"a", "timezone: Local", "timezone"},
		{"a", "timezone: Mars/Base", "timezone"}, {"a", "quote: ab", "quote"}, {"a", `delimiter: '"'`, "delimiter"},
		{"a", "decimal: ',', thousands: ','", "thousands"}, {"a", "member: '['", "member"}, {"a", "skip_last: -1", "skip_last"},
		{"a date format: dd/mm/yyyy", "", "format"}, {"a int format: yyyy", "", "format"}, {"a int default: x", "", "default"},
		{"a text at: 5-2", "", "at"}, {"a text at: 1-2; b", "", "at"}, {"a; a", "", "columns"}, {"", "format: fixed", "columns"},
	} {
		var mistake *OptionError
		if err := parseSpec(t, c[0], c[1]).Check(); !errors.As(err, &mistake) || mistake.Option != c[2] {
			t.Errorf("%s with %s: got %v, want a mistake in %s", c[0], c[1], err, c[2])
		}
	}
	for name := range strings.FieldsSeq("UTF-8 utf8 utf-16 UTF-16BE latin1 1252 cp1252 windows-1251 cp437 850 IBM865 037 cp1140 932 gb18030 iso-8859-15") {
		if err := (&Spec{Encoding: name}).Check(); err != nil {
			t.Error(err)
		}
	}
}

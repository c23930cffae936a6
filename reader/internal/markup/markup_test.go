package markup

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

// standardOutline spells the tags and text that encoding/xml finds.
func standardOutline(document string) (outline string, ok bool) {
	for decoder := xml.NewDecoder(strings.NewReader(document)); ; {
		token, err := decoder.Token()
		if err != nil {
			return outline, errors.Is(err, io.EOF)
		}
		switch t := token.(type) {
		case xml.StartElement:
			outline += "<" + t.Name.Local
			for _, a := range t.Attr {
				outline += fmt.Sprintf(" %s=%q", a.Name.Local, a.Value)
			}
			outline += ">"
		case xml.EndElement:
			outline += "</" + t.Name.Local + ">"
		case xml.CharData:
			outline += string(t)
		case xml.Directive: // it takes some that XML forbids
			return "", false
		}
	}
}

func FuzzScanner(f *testing.F) {
	f.Add("<n:a xmlns:n='u' b = \"1>2\">x&lt;&#233;&#xE9;\r\n<![CDATA[<&]]><!-- <c> --><?p ?><d/></n:a >")
	f.Fuzz(func(t *testing.T, content string) {
		document := "<r>" + content + "</r>"
		want, ok := standardOutline(document)
		got, decodeErr := "", error(nil)
		decode := func(text []byte, kind Kind) string {
			decoded, err := Decode(nil, text, kind)
			decodeErr = errors.Join(decodeErr, err)
			return string(decoded)
		}
		for s := (Scanner{Source: []byte(document)}); s.Next(); {
			switch s.Kind {
			case Start:
				got += "<" + string(s.Name)
				for a := (Attribute{}); s.NextAttribute(&a); {
					got += fmt.Sprintf(" %s=%q", a.Name, decode(a.Value, Text))
				}
				got += ">"
			case End:
				got += "</" + string(s.Name) + ">"
			case Text, CData:
				got += decode(s.Content, s.Kind)
			}
		}
		// encoding/xml lets through names with a stray colon, and halves of surrogate pairs.
		if ok && !strings.ContainsAny(want, ":\ufffd") && (got != want || decodeErr != nil) {
			t.Errorf("got %q, %v, want %q", got, decodeErr, want)
		}
	})
}

package reader

import (
	"fmt"
	"io"
)

func (s *session) readKeyed(p *Part, _ *member) error              { return s.readArrow(p, nil) }
func (s *session) readWorkbook(p *Part, r *io.SectionReader) error { return s.readArrow(p, r) }
func (s *session) readParquet(p *Part, r *io.SectionReader) error  { return s.readArrow(p, r) }
func (s *session) readArrow(p *Part, _ *io.SectionReader) error {
	return fmt.Errorf("%s: cannot read %s", p.Name(), p.Format)
}
func newJSONSplitter(*binding) splitter { return nil }
func newXMLSplitter(*binding) splitter  { return nil }

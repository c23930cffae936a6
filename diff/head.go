package diff

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/starload/starload/table"
)

// hashed lists the groups of columns that a Head has a hash of, each as its first role
// and the role after its last.
var hashed = [...][2]Role{{Historic, Overwritten}, {Overwritten, Fixed}, {Fixed, Previous}}

// Head is a member's entry in the index: its last version, with hashes in place of values.
type Head struct {
	Version        // without the audit times; Row is set only in a head just made, as a revision
	Durable, Count int64
	Epoch          int64 // of the rules under which it was made
	Logged         bool  // the member's revisions are in a log
	LastRevision   int64 // the time of the latest of those
	Incomplete     bool  // a column has had no value yet
	hashes         [len(hashed)]xxh3.Uint128
}

// HeadOf returns the head of a whole history that has at least one version.
func (r *Rules) HeadOf(m *Member) Head {
	last := m.Versions[len(m.Versions)-1]
	h := Head{Version: last, Durable: m.Durable, Count: int64(len(m.Versions)), Epoch: r.Epoch}
	r.hashValues(&h)
	return h
}

// hashValues hashes the groups of h.Row that are known, and trims the row to a revision's columns.
func (r *Rules) hashValues(h *Head) {
	start, _ := h.Row.Skip(0, r.Start(Historic))
	for g, roles := range hashed {
		end, gaps := h.Row.Skip(start, r.Start(roles[1])-r.Start(roles[0]))
		if h.Incomplete = h.Incomplete || gaps&table.HasAbsent != 0; gaps&table.HasUnknown == 0 && end > start {
			hash := xxh3.Hash128(h.Row[start:end])
			h.hashes[g].Lo, h.hashes[g].Hi = hash.Lo, hash.Hi
		}
		start = end
	}
	h.Row = h.Row[:start]
}

const (
	headDeleted = 1 << iota
	headInferred
	headIncomplete
	headOpen
	headLogged
	headHashed // and the next bits, one for each group
)

func flagIf(condition bool, flag byte) byte {
	if condition {
		return flag
	}
	return 0
}

// appendTime takes three bytes for a midnight.
func appendTime(dst []byte, t int64) []byte {
	if t%table.MicrosPerDay == 0 {
		return binary.AppendVarint(dst, t/table.MicrosPerDay<<1)
	}
	return binary.AppendVarint(dst, t<<1|1)
}

// Append encodes the head.
func (h *Head) Append(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, flagIf(h.Deleted, headDeleted)|flagIf(h.Inferred, headInferred)|flagIf(h.Incomplete, headIncomplete)|
		flagIf(h.To == Open, headOpen)|flagIf(h.Logged, headLogged))
	for _, n := range [...]int64{h.SK, h.Previous, h.SK - h.Durable, h.Count, h.Epoch} {
		dst = binary.AppendVarint(dst, n)
	}
	dst = appendTime(appendTime(dst, h.From), h.LastRevision)
	if h.To != Open {
		dst = appendTime(dst, h.To)
	}
	for g, hash := range h.hashes {
		if hash != (xxh3.Uint128{}) {
			dst[start] |= headHashed << g
			dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, hash.Lo), hash.Hi)
		}
	}
	return dst
}

// Read decodes what Append wrote.
func (h *Head) Read(b []byte) {
	flags := b[0]
	b = b[1:]
	number := func() int64 {
		n, size := binary.Varint(b)
		b = b[size:]
		return n
	}
	time := func() int64 {
		n := number()
		if n&1 == 0 {
			return n >> 1 * table.MicrosPerDay
		}
		return n >> 1
	}
	*h = Head{Incomplete: flags&headIncomplete != 0, Logged: flags&headLogged != 0}
	h.Deleted, h.Inferred, h.To = flags&headDeleted != 0, flags&headInferred != 0, Open
	h.SK, h.Previous = number(), number()
	h.Durable, h.Count, h.Epoch = h.SK-number(), number(), number()
	h.From, h.LastRevision = time(), time()
	if flags&headOpen == 0 {
		h.To = time()
	}
	for g := range h.hashes {
		if flags&(headHashed<<g) != 0 {
			h.hashes[g], b = xxh3.Uint128{Lo: binary.LittleEndian.Uint64(b), Hi: binary.LittleEndian.Uint64(b[8:])}, b[16:]
		}
	}
}

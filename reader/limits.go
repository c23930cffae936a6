package reader

// The limits on input. Past one, a file is refused at once.
const (
	maxRowBytes            = 8 << 20 // a record, and so a field
	maxColumns             = 16384
	headBytes              = 1 << 20 // how far the search for a header goes
	maxHeaderLines         = 1000
	maxHeaderWork          = 32 * headBytes // as quotes can make every line run on to the end
	maxNesting             = 64             // of XML elements
	maxMembers             = 10000
	maxExpansion           = 500      // times the size of a compressed file,
	freeExpansion          = 64 << 20 // beyond this much
	maxWindow              = 128 << 20
	maxSharedStrings       = 1 << 24 // of a workbook
	maxSharedBytes   int64 = 2 << 30
	maxSkipLast            = 1000
	maxBatchBytes          = 1 << 30 // one buffer of an Arrow record batch
)

const (
	// defaultChunkSize keeps a chunk, its index and its vectors in a core's L2 cache.
	defaultChunkSize = 256 << 10
	// maxBlockCells bounds a block whose rows are far shorter than its header.
	maxBlockCells = 1 << 18
)

// blockRows returns the most rows in a block of the given width.
func blockRows(width int) int { return min(MaxBlockRows, maxBlockCells/max(width, 1)) }

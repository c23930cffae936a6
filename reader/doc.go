// Package reader turns the files of a drop into blocks of typed columns and bad rows.
//
// It reads delimited and fixed-width text, xlsx, XML, JSON Lines, Parquet and Arrow,
// also from inside compressed files and archives. Every format comes down to the same
// cells, and one converter turns those into values:
//
//	file -> member -> chunks -> records -> grid of cells -> Block -> Visit
//	        unpack    chunks    index or    grid             convert
//	                            a splitter
//
// # Parallel reading
//
// Workers take chunks that fit their cache, cut at guessed record boundaries, and
// finish each before the next. A short step in file order confirms the guess and
// hands out line and block numbers, so threads and chunk size never change a result.
// Regular delimited text is indexed by a vector scan and converted a column at a
// time; a chunk with anything odd in it goes through the tolerant parser, and a
// value with an unusual spelling through package value.
//
// # Raw vectors
//
// Block.Raw holds the records without loss, mostly in the very vectors of
// Block.Columns. From those and the Part, a Restorer gives the block again once the
// file is gone: at next to no cost under the same Spec, and as the file would have
// read under a changed one.
package reader

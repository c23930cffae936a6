// Package faults holds only tests. They fail each file operation of a command in turn,
// cut the power at each, kill the real program and damage its state, and then require
// the same tables and batch folders as an unbroken run gives.
//
// By default they sample the fault points. STARLOAD_FAULTS=all tries every one, and
// with -v they print their counts.
package faults

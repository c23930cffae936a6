// Package model has only tests. They load seeded random histories with the engine and
// with a naive model, made of maps and strings, that shares no code with it.
//
// A failure prints its seed, job files, drops and commands. These variables steer the tests:
//
//	STARLOAD_ROUNDS=20      run twenty times as many seeds
//	STARLOAD_SEED=17        run that seed alone, and keep its folders
//	STARLOAD_SOAK=200000    run the soak with that many members
//	STARLOAD_NIGHTS=365     the soak's length
package model

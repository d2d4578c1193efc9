// Package simulation has only tests. They run the real handlers on real
// PostgreSQL with a manual clock, while a seeded generator loses, repeats and
// delays messages, crashes and stalls handlers, and picks the provider's answers.
//
// To repeat one seed:
//
//	make test PACKAGES=./apps/internal/testing/simulation TESTFLAGS='-run Promises -v' SEED=17
package simulation

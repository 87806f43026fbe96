// Package simulation holds one seeded test, which drives a store through random steps of every feature and compares it
// with a plain model after each. A new feature adds its step to the table in steps_test.go.
//
// A failure prints its seed and its steps. To run that seed alone:
//
//	go test ./internal/testing/simulation -run 'TestSimulation/seed=7$' -seeds 8
package simulation

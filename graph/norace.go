//go:build !race

package graph

// raceDetector is whether the program was built with -race.
const raceDetector = false

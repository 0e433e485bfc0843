// Package agent stands for a user's package that has the name of one of the library's.
package agent

// Progress is an event of the user's own.
type Progress struct{ Percent int }

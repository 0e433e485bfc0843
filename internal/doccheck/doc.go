// Package doccheck holds only tests, which keep the Markdown true. Each Go block
// must appear in a Go file of the repository, and each relative link must resolve.
//
// Lines are compared without their spacing. In a block, the line "// ..." stands
// for any number of lines.
package doccheck

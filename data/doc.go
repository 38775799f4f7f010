// Package data reads and writes the files that hold numbers: finite MDPs, tables of points, and NumPy archives.
//
// A file that is malformed gives an error that names the file and, where there is one, the line. Every writer
// replaces its target in one step, so a failure leaves an earlier file as it was.
package data

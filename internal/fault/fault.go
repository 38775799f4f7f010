// Package fault is the error for input that lehr refuses, as opposed to a job that failed.
package fault

import (
	"errors"
	"fmt"
)

// A Position is a place in an input. Line and Column count from 1, and are 0 when unknown.
type Position struct {
	File         string
	Line, Column int
}

// An Error is a fault in what the user gave, told in the user's own names.
type Error struct {
	Position
	Message string
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		if place != "" {
			place += ":"
		}
		place += fmt.Sprint(e.Line)
		if e.Column > 0 {
			place += fmt.Sprintf(":%d", e.Column)
		}
	}
	if place == "" {
		return e.Message
	}
	return place + ": " + e.Message
}

// New returns an Error with no position.
func New(format string, args ...any) error {
	return At(Position{}, format, args...)
}

// At returns an Error at a position.
func At(p Position, format string, args ...any) error {
	return &Error{p, fmt.Sprintf(format, args...)}
}

// Is reports whether err is, or wraps, an Error.
func Is(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

package fault

type raised struct{ err error }

// Raise abandons a recursive descent with err, unless it is nil. Every exported way into that descent defers Catch.
func Raise(err error) {
	if err != nil {
		panic(raised{err})
	}
}

// Catch stores in *err what Raise was given. It must be deferred directly. Other panics pass through.
func Catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case raised:
		*err = r.err
	default:
		panic(r)
	}
}

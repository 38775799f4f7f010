package model

import _ "embed" // for the schema

//go:embed schema.json
var schema string

// Schema returns a JSON Schema of the model file, with which an editor completes keys and checks their layout.
func Schema() string { return schema }

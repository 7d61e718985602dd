package hostmcp

import _ "embed" // for the schema

//go:embed docs/hostmcp.schema.json
var configSchema string

// ConfigSchema returns the JSON Schema of hostmcp.yaml, for editors. It checks
// names and types; only [ParseConfig] and [New] say whether a file is valid.
func ConfigSchema() string { return configSchema }

package programs

import "regexp"

// No flag may choose another cluster, identity or configuration, or name a file.
var kubectl = &program{
	values: kubeNamespace, scanner: scanKubectl,
	subcommands: map[string]*program{
		"get": {
			switches: `-A -w --all-namespaces --watch --watch-only --no-headers --show-labels --show-kind --ignore-not-found
				--show-managed-fields`,
			values:  kubeSelectors + " -L --label-columns --sort-by --chunk-size",
			limited: kubeOutput,
			each:    &kubeObjects, operands: text,
		},
		"describe": {switches: "-A --all-namespaces", values: kubeNamespace + " -l --selector", optional: "--show-events", each: &kubeObjects, operands: text},
		"logs": {
			switches: "-f -p --follow --ignore-errors",
			values:   kubeNamespace + " -c -l --container --selector --tail --since --since-time --limit-bytes --max-log-requests",
			optional: "--all-containers --all-pods --prefix --previous --timestamps",
			each:     &kubeObjects, operands: text,
		},
		"events": {switches: "-A -w --all-namespaces --watch --no-headers", values: kubeNamespace + " --for --types", limited: kubeOutput},
		"top": {
			switches: "-A --all-namespaces --containers --no-headers --sum",
			values:   kubeSelectors + " --sort-by",
			operands: text, finish: verbs("node nodes no pod pods po"),
		},
		"rollout": {subcommands: map[string]*program{"history": kubeRollout, "status": kubeRollout}},
		"auth": {subcommands: map[string]*program{
			"can-i":  {switches: "-A -q --all-namespaces --list --quiet", values: kubeNamespace, operands: text},
			"whoami": {limited: kubeOutput},
		}},
		"config": {subcommands: map[string]*program{
			"current-context": {}, "get-clusters": {}, "get-contexts": {switches: "--no-headers", limited: kubeOutput, operands: text},
		}},
		"api-resources": {switches: "--no-headers", values: "--api-group --sort-by --verbs", optional: "--namespaced", limited: kubeOutput},
		"api-versions":  {},
		"cluster-info":  {},
		"explain":       {switches: "--recursive", values: "--api-version", operands: text},
		"version":       {switches: "--short", optional: "--client", limited: kubeOutput},
	},
}

const (
	kubeNamespace list = "-n --namespace --request-timeout"
	kubeSelectors list = kubeNamespace + " -l --selector --field-selector"
)

var (
	kubeRollout = &program{values: kubeNamespace + " --revision --timeout", optional: "--watch", each: &kubeObjects, operands: text}

	kubeFormat = matching(`=?(json|yaml|wide|name|(jsonpath|jsonpath-as-json|custom-columns|go-template)=(?s:.*))`,
		"json, yaml, wide, name, jsonpath=, custom-columns= or go-template=")
	kubeOutput = map[string]rule{"-o": kubeFormat, "--output": kubeFormat}

	// kubectl joins a word that ends in a comma to the next, and ignores case.
	kubeObjects = matching(`\w[\w.:-]*([,/]\w[\w.:-]*)*`, "TYPE, TYPE NAME or TYPE/NAME, of any type but Secrets").
			but(`(?i)(^|,)secrets?($|[.,/])`)
)

// kubeEarly matches the flags that kubectl looks for before it parses its words,
// and so finds in values too. A kuberc file can add any flag, and -v prints responses.
var kubeEarly = regexp.MustCompile(`--kuberc|^--?v(=|\d|$)`)

func scanKubectl(in *invocation) error {
	for _, word := range in.words {
		if kubeEarly.MatchString(word.Text) {
			return refuse("leave it out", "kubectl: %q is not known to be read-only, even as a value", word.Text)
		}
		if err := in.unexpanded(arg{Word: word}); err != nil {
			return err
		}
	}
	return in.scanUsually(anywhere)
}

package programs

import "maps"

// containerPrograms ask an engine or a cluster about what it runs. No flag may
// choose another engine or configuration.
var containerPrograms = map[string]*program{
	"docker": engine(map[string]*program{
		// The engine hands these words to ps, on its own host.
		"top":  {order: first, operands: text, finish: finishDockerTop},
		"diff": {operands: text},
	}, map[string]*program{
		"compose": dockerCompose,
		"node":    dockerSwarm,
		"service": dockerSwarm,
		"context": {subcommands: map[string]*program{"ls": dockerList, "show": {}}},
	}),
	"docker-compose": dockerCompose,
	"podman": engine(
		map[string]*program{"top": {operands: text, single: true}},
		map[string]*program{"pod": {subcommands: map[string]*program{"ls": dockerList, "ps": dockerList, "inspect": dockerInspect}}},
	),
	"kubectl": kubectl,
}

// engine adds what docker and podman have in common to their own subcommands.
// Those about a container may also be written after the word "container".
func engine(aboutContainer, others map[string]*program) *program {
	maps.Copy(aboutContainer, map[string]*program{
		"inspect": dockerInspect,
		"logs":    {switches: "-f -t --follow --timestamps --details", values: "--tail --since --until", limited: dockerCount, operands: text},
		"port":    {operands: text},
		"ps":      dockerList,
		"stats":   {switches: "-a --all --no-stream --no-trunc", values: "--format", operands: text},
	})
	history := &program{switches: "-H -q --human --quiet --no-trunc", values: "--format", operands: text}
	events := &program{values: "-f --filter --format --since --until"}
	all := map[string]*program{
		"":          {},
		"events":    events,
		"history":   history,
		"images":    dockerList,
		"info":      dockerInspect,
		"version":   dockerInspect,
		"container": dockerObject(aboutContainer),
		"image":     dockerObject(map[string]*program{"history": history}),
		"network":   dockerObject(nil),
		"volume":    dockerObject(nil),
		"system": {subcommands: map[string]*program{
			"df": {switches: "-v --verbose", values: "--format"}, "events": events, "info": dockerInspect,
		}},
	}
	maps.Copy(all, aboutContainer)
	maps.Copy(all, others)
	return &program{switches: "-v", subcommands: all}
}

func dockerObject(more map[string]*program) *program {
	subcommands := map[string]*program{"ls": dockerList, "list": dockerList, "inspect": dockerInspect}
	maps.Copy(subcommands, more)
	return &program{subcommands: subcommands}
}

var (
	// In podman, which may be installed as docker, -n often takes no value, so the next word is a flag.
	dockerCount = map[string]rule{"-n": matching(`=?(-?\d+|all)`, "a number")}

	dockerList = &program{
		switches: "-a -l -q -s --all --latest --quiet --size --no-trunc --digests",
		values:   "-f --filter --format --last",
		limited:  dockerCount,
		operands: text,
	}
	dockerInspect = &program{switches: "-s -v --size --verbose", values: "-f --format --type", operands: text}
	dockerSwarm   = dockerObject(map[string]*program{"ps": dockerList})

	dockerCompose = &program{
		values: composeProject, files: composeFiles,
		// Whoever writes a Compose file can have it load any other, and quote that in an error.
		fileNames: new(matching(`[^:]+`, "-f FILE with a file on disk, not standard input or a URL").but(`^-$|^=|^github\.com/|(^|/)(std(in|out|err)|\d+)$`)),
		subcommands: map[string]*program{
			"":       {},
			"config": composeConfig,
			"images": {switches: "-q --quiet", values: "--format", operands: text},
			"logs": {
				switches: "-f -t --follow --timestamps --no-color --no-log-prefix",
				values:   "-n --tail --since --until",
				operands: text,
			},
			"ls":      {switches: "-a -q --all --quiet", values: "--filter --format"},
			"port":    {values: "--index --protocol", operands: text},
			"ps":      {switches: "-a -q --all --quiet --services --no-trunc", values: "--filter --format --status", operands: text},
			"top":     {operands: text},
			"version": {switches: "--short", values: "--format"},
		},
	}
	// The whole configuration holds the contents of each env_file.
	composeConfig = &program{
		switches: composeSummaries + " --no-interpolate --no-normalize",
		values:   "--format",
		needs:    composeSummaries,
		operands: text,
	}
)

const (
	composeProject   list = "-p --project-name --profile"
	composeFiles     list = "-f --file --env-file"
	composeSummaries list = "-q --quiet --services --volumes --networks --images --profiles"
)

func finishDockerTop(in *invocation) error {
	if _, err := in.claim(); err != nil || len(in.args) == 0 {
		return err
	}
	_, err := ps.inspect(in.words[in.args[0].index-1:])
	in.args = nil
	return err
}

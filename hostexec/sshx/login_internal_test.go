package sshx

import (
	"testing"

	"github.com/hostmcp/hostmcp/policy"
)

func TestOnlyTheConfiguredLoginIsNotTheCallersChoice(t *testing.T) {
	for args, want := range map[connectionArgs]bool{
		{}: false, {User: "deploy", JumpPort: defaultPort, Timeout: 5}: false,
		{User: "root"}: true, {Key: "other"}: true, {Password: "x"}: true,
		{JumpHost: "a"}: true, {JumpUser: "a"}: true, {JumpKey: "a"}: true, {JumpPassword: "a"}: true, {JumpPort: 2222}: true,
	} {
		if got := args.choosesLogin(policy.SSHHost{User: "deploy"}); got != want {
			t.Errorf("%+v: got %v", args, got)
		}
	}
}

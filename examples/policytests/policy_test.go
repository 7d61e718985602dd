// Package policytests shows how a project tests its own hostmcp.yaml. It needs
// no Docker and no server, and compiles neither.
package policytests

import (
	"testing"

	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/policytest"
)

func TestPolicy(t *testing.T) {
	p := policytest.Load(t, "hostmcp.yaml")
	p.Run(t, []policytest.Case{
		{Action: policy.ContainerLogs, Target: "shop-db", Want: policytest.Allow},
		{Action: policy.ContainerLogs, Target: "billing-api", Want: policytest.Deny},

		{Action: policy.ContainerExec, Target: "shop-api", Command: "npm test", Want: policytest.Allow},
		{Action: policy.ContainerExec, Target: "shop-api", Command: "npm test", Caller: "ci-nightly", Want: policytest.Deny},
		{Action: policy.ContainerExec, Target: "shop-api", Command: "npm run migrate", Want: policytest.Ask},
		{Action: policy.ContainerExec, Target: "shop-api", Command: "npm install", Want: policytest.Deny},
		{Action: policy.ContainerExec, Target: "shop-db", Command: "npm test", Want: policytest.Deny},

		{Action: policy.FileRead, Target: "shop-api", Path: "/app/package.json", Want: policytest.Allow},
		{Action: policy.FileRead, Target: "shop-api", Path: "/app/src/../private/notes.txt", Want: policytest.Blocked},
	})
	p.RequireCoverage(t) // a rule with no case fails the test
}

package policy_test

import (
	"fmt"
	"log"

	"github.com/hostmcp/hostmcp/policy"
)

func ExampleNew() {
	cfg := policy.DefaultConfig()
	cfg.AllowedContainers = []string{"shop-*"}
	cfg.ExecWhitelist = map[string][]string{"shop-api": {"npm test"}}
	evaluator, err := policy.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	d := evaluator.Evaluate(policy.Request{Action: policy.ContainerExec, Target: "shop-api", Command: []string{"npm", "install"}})
	fmt.Println(d.Effect)
	fmt.Println(d.Reason)
	fmt.Println(d.Hint)
	// Output:
	// deny
	// command not whitelisted: npm install
	// Allowed here: npm test. The user can add it to security.exec_whitelist.
}

func ExampleEvaluator_Explain() {
	cfg, err := policy.Parse("hostmcp.yaml", []byte(`security:
  allowed_containers: [shop-*]
  exec_whitelist: {shop-api: ["npm run *"]}
  rules:
    - {effect: ask, command: "npm run migrate*", reason: changes the database}
`))
	if err != nil {
		log.Fatal(err)
	}
	evaluator, err := policy.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	x := evaluator.Explain(policy.Request{Action: policy.ContainerExec, Target: "shop-api", Script: "npm run migrate"})
	fmt.Println(x.Decision.Reason)
	for _, rule := range x.Rules {
		fmt.Println(rule.Effect, rule.Source)
	}
	// Output:
	// a rule asks for a human's approval: npm run migrate (changes the database)
	// ask hostmcp.yaml:5 (security.rules[0])
	// allow hostmcp.yaml:2 (security.allowed_containers[0])
	// allow hostmcp.yaml:3 (security.exec_whitelist.shop-api[0])
}

package doccheck

import (
	"go/ast"
	"go/constant"
	"go/token"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp"
)

func TestLimitsPageMatchesTheCode(t *testing.T) {
	code := constants{t, map[string][]ast.Spec{}}.get
	defaults := hostmcp.DefaultConfig()
	// By the start of the row.
	limits := map[string][]int64{
		"A request,":               code("mcpserver", "maxMessageBytes"),
		"JSON depth":               code("mcpserver", "maxJSONDepth", "maxBatch"),
		"Open HTTP requests":       code("mcpserver", "maxRequests"),
		"Sessions":                 code("mcpserver", "maxSessions", "maxCallerSessions"),
		"Calls a second":           {int64(defaults.Limits.CallsPerSecond)},
		"Calls at once":            code("policy/gate", "maxCallsAtOnce"),
		"A result's text":          {int64(defaults.Limits.MaxResultBytes)},
		"A call's own":             {maximumOf(t, "get_logs", "max_bytes")},
		"The wait for an answer":   {int64(defaults.Limits.Wait)},
		"A container command":      {int64(defaults.Policy.ExecTimeout)},
		"A host command or script": {int64(defaults.HostTools.Timeout)},
		"A job with no timeout":    code("policy/gate", "defaultJobTimeout"),
		"Shell text":               code("internal/shell", "MaxBytes"),
		"Jobs in the background":   code("policy/gate", "maxBackgroundJobs", "maxRunningJobs"),
		"Calls waiting":            code("policy/gate", "maxJobWaiters"),
		"Output kept":              code("policy/gate", "defaultKeepBytes"),
		"Jobs kept":                code("policy/gate", "maxKeptJobs", "maxKeptJobBytes"),
		"Terminal sessions":        code("dockerx/internal/terminal", "MaxSessions", "DefaultIdleTime"),
		"Open questions":           code("policy/gate", "maxQuestions", "maxQuestionsOfCaller"),
		"A question's life":        code("policy/gate", "questionLife"),
		"A grant":                  code("policy/gate", "maxGrant"),
		"`content`":                code("dockerx", "maxTextBytes"),
		"An image":                 code("dockerx", "maxImageBytes"),
		"Entries in a container":   code("dockerx/internal/containerfs", "MaxWalkEntries"),
		"Files that one command":   code("internal/guard", "MaxEntries"),
		"A file over SSH":          code("hostexec/sshx", "maxFileBytes"),
		"A host script":            code("hosttools", "maxScriptBytes"),
		"A config or test file":    code("internal/configfile", "MaxBytes"),
		"Its depth":                code("internal/configfile", "maxDepth", "maxValues", "maxTextBytes"),
		"Imported rules":           code("internal/denyimport", "MaxRules"),
		"Tokens":                   code("internal/state", "maxTokens"),
	}
	for _, line := range Read(t, "docs/limits.md").Prose {
		cells := strings.Split(line.Text, "| ")
		if len(cells) < 4 || cells[1] == "What " || cells[2] == "" {
			continue
		}
		var want []int64
		for start, values := range limits {
			if strings.HasPrefix(cells[1], start) {
				want = values
				delete(limits, start)
			}
		}
		if got := figures(cells[2]); !slices.Equal(got, want) {
			t.Errorf("docs/limits.md:%d: %sis %v, and in the code %v", line.Number, cells[1], got, want)
		}
	}
	for start := range limits {
		t.Errorf("docs/limits.md has no row for %q", start)
	}
}

// figures reads a cell such as "1,024; 16 MiB; 10 min".
func figures(cell string) (values []int64) {
	units := map[string]int64{"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "s": int64(time.Second), "min": int64(time.Minute), "h": int64(time.Hour)}
	for figure := range strings.SplitSeq(strings.ReplaceAll(cell, ",", ""), ";") {
		digits, unit, _ := strings.Cut(strings.TrimSpace(figure), " ")
		n, _ := strconv.ParseInt(digits, 10, 64) // a mistake reads as 0, which no limit is
		values = append(values, n*units[unit])
	}
	return values
}

func maximumOf(t *testing.T, name, arg string) (most int64) {
	for _, tool := range newServer(t, "").Gate().Tools(t.Context()) {
		if tool.Info().Name == name {
			most, _ = argumentsOf(t, tool).Properties[arg].Maximum.Int64()
		}
	}
	return most
}

// constants reads the values of constants from the source, since few are exported.
type constants struct {
	t        *testing.T
	packages map[string][]ast.Spec
}

func (c constants) get(dir string, names ...string) (values []int64) {
	for _, name := range names {
		value, _ := constant.Int64Val(c.eval(dir, ast.NewIdent(name)))
		values = append(values, value)
	}
	return values
}

func (c constants) eval(dir string, expr ast.Expr) constant.Value {
	switch e := expr.(type) {
	case *ast.BasicLit:
		return constant.MakeFromLiteral(e.Value, e.Kind, 0)
	case *ast.BinaryExpr:
		x, y := c.eval(dir, e.X), c.eval(dir, e.Y)
		if bits, _ := constant.Uint64Val(y); e.Op == token.SHL {
			return constant.Shift(x, e.Op, uint(bits))
		}
		return constant.BinaryOp(x, e.Op, y)
	case *ast.SelectorExpr:
		if unit, ok := map[string]time.Duration{"Second": time.Second, "Minute": time.Minute, "Hour": time.Hour}[e.Sel.Name]; ok {
			return constant.MakeInt64(int64(unit))
		}
	case *ast.Ident:
		if c.packages[dir] == nil {
			c.packages[dir] = declarations(c.t, dir)
		}
		for _, spec := range c.packages[dir] {
			if value, ok := spec.(*ast.ValueSpec); ok && value.Names[0].Name == e.Name && len(value.Values) > 0 {
				return c.eval(dir, value.Values[0])
			}
		}
	}
	c.t.Fatalf("%s: cannot work out the constant %v", dir, expr)
	return nil
}

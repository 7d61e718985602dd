package hosttools

import (
	"reflect"
	"strings"
	"testing"
)

func TestHeaders(t *testing.T) {
	for _, c := range []struct {
		ext, source string
		want        Script
	}{
		{".sh", "#!/bin/bash\n# build.sh\n#\n# Builds it\n# More.\n# @timeout: x\n# @timeout: 0\n# @timeout: 300\n# Usage: build.sh [-v]\n#   -v  loud\n#\n# @timeout: 5\n# Examples:\n#   build.sh -v\n# ---\n# hidden\n",
			Script{Description: "Builds it", Usage: "build.sh [-v]\n-v  loud", Examples: []string{"build.sh -v"}, TimeoutSeconds: 300}},
		{".sh", "\ufeff#!/bin/sh\r\n# @timeout: 9\r\n# ビルド\r\n# 使用法:\r\n#  b\r\n", Script{Description: "ビルド", Usage: "b", TimeoutSeconds: 9}},
		{".sh", "#!/bin/bash\n\n# After a blank line\n", Script{}},
		{".sh", "# d\n" + strings.Repeat("#\n", 48) + "# @timeout: 7\n", Script{Description: "d", TimeoutSeconds: 7}},
		{".sh", "# d\n" + strings.Repeat("#\n", 49) + "# @timeout: 7\n", Script{Description: "d"}},
		{".sh", "# d\n# @timeout: 99999999999999999999\n# @timeout: -1\n", Script{Description: "d"}},
		{".go", "//go:build ignore\n\n// Counts\n\n// Usage:\n//   count N\npackage main\n// @timeout: 4\n", Script{Description: "Counts", Usage: "count N"}},
		{".py", "#!/usr/bin/env python3\n# -*- coding: utf-8 -*-\n\n# Fixes encoding: any\n# Usage: x\n# @timeout: 8\nimport os\n", Script{Description: "Fixes encoding: any", TimeoutSeconds: 8}},
		{".py", "# @pin: a b\n# d\n#@pin:c\n", Script{Description: "d", Pinned: []string{"a", "b", "c"}}},
		{".py", "\"\"\"Doc\"\"\"\n# late\n", Script{}},
	} {
		c.want.Name, c.want.Extension = "t"+c.ext, c.ext
		if got := parseHeader(c.want.Name, []byte(c.source)); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%q:\n got %+v\nwant %+v", c.source, got, c.want)
		}
	}
}

func FuzzHeader(f *testing.F) {
	f.Add("# d\n# Usage: u\n# @timeout: 3\n# Examples:\n# e\n")
	f.Add("// d\n// Examples: e\npackage main")
	f.Fuzz(func(t *testing.T, source string) {
		for _, name := range []string{"t.sh", "t.go", "t.py"} {
			s := parseHeader(name, []byte(source))
			for _, line := range append(s.Examples, s.Description) {
				if !strings.Contains(source, line) || strings.Contains(line, "\n") || s.TimeoutSeconds < 0 {
					t.Fatalf("%s: %+v", name, s)
				}
			}
		}
	})
}

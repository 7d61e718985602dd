package audit

import (
	"bytes"
	"fmt"
	"slices"
)

const maxProjects = 1000

// Projects returns the projects that the log at path and its rotated files have
// records of, up to 1,000, in the order of their first records.
func Projects(path string) ([]string, error) {
	all, err := snapshot(path)
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	defer all.close()
	projects, err := all.projects()
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	return projects, nil
}

// projects parses one record for each project, which is many times quicker than parsing all.
func (all parts) projects() ([]string, error) {
	var projects []string
	seen := map[string]bool{}
	for _, p := range all {
		for line, err := range p.lines(0) {
			if err != nil {
				return nil, err
			}
			_, rest, found := bytes.Cut(line.text, []byte(`,"project":"`))
			spelling, _, _ := bytes.Cut(rest, []byte(`","`))
			if !found || seen[string(spelling)] {
				continue
			}
			// In a record with no project, what was found is a call's argument.
			record, err := parseRecord(line.text)
			if err != nil || record.Project == "" || slices.Contains(projects, record.Project) {
				continue
			}
			seen[string(spelling)], projects = true, append(projects, record.Project)
			if len(projects) == maxProjects {
				return projects, nil
			}
		}
	}
	return projects, nil
}

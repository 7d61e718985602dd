//go:build linux

package hostmcp_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// gitTree has blocked files in its history, its index and its working tree. The
// program "trap" leaves the file "ran".
const gitTree = `
export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.com GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.com
printf '#!/bin/sh\ntouch %s/ran\n' "$PWD" >trap; chmod +x trap
git init -q -b main .; mkdir config src
for f in .env config/prod.yml gone.key; do echo "$CANARY" >$f; done
echo first >src/a.txt; echo same >src/same.txt
git add .env config src gone.key; git commit -qm one
git tag -a -m 'the first' v1; git tag blob HEAD:.env; git tag tree HEAD:config
git mv gone.key kept.txt; echo "renamed" >kept.txt; git commit -qam two
echo second >>src/a.txt; git commit -qam three
echo "$CANARY again" >>.env; echo third >>src/a.txt
touch -d tomorrow src/same.txt config/prod.yml
git notes add -C HEAD:.env HEAD
`

// gitTraps names a program in each key that a looking command obeys.
const gitTraps = `
for key in core.fsmonitor core.pager pager.log diff.external diff.x.textconv diff.x.command gpg.program; do git config $key "$PWD/trap"; done
git config log.showSignature true; git config format.pretty 'tformat:%G? %s'
echo '* diff=x' >.git/info/attributes
cp trap .git/hooks/post-index-change
git update-ref refs/heads/signed $(git cat-file commit HEAD | sed '/^committer/a gpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----' |
	git hash-object -t commit -w --stdin)
cp .git/index index.before
`

var lookingGit = []commandCase{
	{command: "git status --short", prints: "M src/a.txt"},
	{command: "timeout 20 git -C src log --oneline -5", prints: "three"},
	{command: "git log -1 signed", prints: "three"},
	{command: "git log --stat", prints: "gone.key"},
	{command: "git diff --stat", prints: ".env"},
	{command: "git diff -- src", prints: "+third"},
	{command: "git diff -- ':!.env'", prints: "+third"},
	{command: "git show", prints: "+second"},
	{command: "git show HEAD:src/a.txt", prints: "second"},
	{command: "git log -p -- src", prints: "+first"},
	{command: "git blame src/a.txt", prints: "third"},
	{command: "git grep -n third -- src", prints: "a.txt:3"},
	{command: "git status -uno", prints: "a.txt"},
	{command: "git diff -M -U1 -- src config", prints: "+third"},
	{command: "git diff --name-only HEAD~1 HEAD", prints: "src/a.txt"},
	{command: "git log --diff-filter=D --summary", prints: "gone.key"},
	{command: "git log -1 --format=medium", prints: "three"},
	{command: "git --version", prints: "git version"},
	{command: "git reflog", prints: "three"},
	{command: "git branch --merged", prints: "main"},
	{command: "git branch -a", prints: "signed"},
}

func TestGitInEveryBackEnd(t *testing.T) {
	needPrograms(t, "git")
	site := newCommandSite(t)
	for _, r := range site.runners(t, site.serve(t, "", "git *", "timeout *")) {
		site.lay(t, gitTree+gitTraps)
		for _, c := range lookingGit {
			r.check(t, c)
		}
		site.sh(t, "cmp .git/index index.before")
		for _, c := range slices.Concat(
			blocked("git show HEAD:.env", "git log -p", "git diff", "git show v1", "git show HEAD~1", "git show HEAD:config/prod.yml",
				"git -C config show HEAD:./prod.yml", "git -C src show HEAD:config/prod.yml", "git -C .git show HEAD:config/prod.yml",
				"git diff v1 HEAD", "git log -p --stat -- config", "git -C config blame prod.yml", "git grep sings", "git cat-file -p HEAD:.env",
				"git diff --no-index config src", "git diff src ../home/config", "git diff --exit-code", "git diff --color-moved", "git log --quiet -p --graph", "git log --patch-with-stat"),
			[]commandCase{
				{command: "git log -1 signed --no-abbrev", prints: "three"},
				{command: "git diff --color-moved -- src", prints: "+third"},
				{command: "git -C .git blame HEAD -- config/prod.yml", refused: "inside the working tree"},
				{command: "git show blob", refused: "is a commit"},
				{command: "git show -s blob", refused: "is a commit"},
				{command: "git diff tree HEAD", refused: "is a commit"},
				{command: "git grep sings v1 -- src", refused: "working tree"},
			}) {
			r.check(t, c)
		}

		site.sh(t, `git config filter.x.clean "$PWD/trap"; echo '* filter=x' >.git/info/attributes`)
		r.check(t, commandCase{command: "git status", refused: "filter.x.clean"})
		r.check(t, commandCase{command: "git diff --unknown-flag", refused: "filter.x.clean"})
		r.check(t, commandCase{command: "git log --oneline", prints: "three"})

		site.sh(t, "ln -s ../.env .git/packed-refs")
		r.check(t, blocked("git log --oneline")[0])
		site.sh(t, "rm .git/packed-refs; mkdir -p alt/info; ln -s ../../.env alt/info/alternates; echo $PWD/alt >.git/objects/info/alternates")
		r.check(t, commandCase{command: "git log --oneline", refused: "borrows objects"})
		site.sh(t, "ln -s ../.env .git/commondir")
		r.check(t, commandCase{command: "git log --oneline", refused: "not in a git repository"})
		if _, err := os.Stat(filepath.Join(site.dir, "ran")); err == nil {
			t.Errorf("%s ran a program that the repository named", r.tool.Info().Name)
		}
	}
}

func TestLookingGitNeedsNoQuestionOverSSH(t *testing.T) {
	needPrograms(t, "git")
	site := newCommandSite(t)
	// A submodule has a config of its own, and a partial clone fetches what it lacks.
	site.lay(t, gitTree+`
		git init -q sub; echo a >sub/a; git -C sub add a; git -C sub commit -qm a; git add sub 2>/dev/null; touch -d tomorrow sub/a
		git -C sub config filter.x.clean "$PWD/trap"; echo '* filter=x' >sub/.git/info/attributes`+gitTraps+`
		git config core.repositoryFormatVersion 1; git config extensions.partialClone origin
		git config remote.origin.url "$PWD/none"; git config remote.origin.uploadpack "$PWD/trap"`)
	for _, r := range site.runners(t, site.serve(t, "", "true")) {
		if r.tool.Info().Name != "ssh_exec" {
			continue
		}
		for _, c := range lookingGit {
			r.check(t, c)
		}
		r.check(t, commandCase{command: "cd src && time git status | grep -c a.txt", prints: `"1\n"`})
		r.check(t, commandCase{command: "git log " + strings.Repeat("1", 40), prints: "bad object"})
		for _, command := range []string{
			"git -c a=b status", "git log --help", "git --version --help", "git log -Ssings", "git log --grep -L1,1:.en? --oneline", "git diff src /nowhere", "git status -v",
			"git diff --output=x -- src", "git diff --ext-diff -- src", "git branch new", "git tag new", "git stash", "git remote show origin", "git config -l",
			"git reflog expire", "git log --format=%GS", "git grep -O x -- src", "env git status", "git tag -l '--format=%(raw)'",
			"git rev-parse HEAD:src/a.txt", "git diff --name-only",
		} {
			r.check(t, commandCase{command: command, refused: "approval"})
		}
	}
	if _, err := os.Stat(filepath.Join(site.dir, "ran")); err == nil {
		t.Error("a program that the repository named has run")
	}
}

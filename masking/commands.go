package masking

import (
	"bytes"
	"strings"
)

// maxCommand is how far after a program's name its password is looked for.
const maxCommand = 256

// commandRules find passwords among the arguments of programs, where no name marks them.
func commandRules() []rule {
	var rules []rule
	// Each list has programs or subcommands, separated by commas.
	add := func(list string, match func(s *scanner, at, end int)) {
		for program := range strings.SplitSeq(list, ",") {
			rules = append(rules, rule{anchor: program, wordStart: true, match: func(s *scanner, at int) {
				inValue := s.resume.command.Start <= at && at < s.resume.command.End
				isLabel := s.byteAt(at+len(program)) == ':' && !strings.HasSuffix(program, " ")
				if !inValue && !isLabel {
					match(s, at, at+len(program))
				}
			}})
		}
	}
	add("mysql,mariadb,7z ,7za ", flagValue(" -p", false))
	add("sshpass,mongosh,mongo ,mongodump,mongorestore,mongoexport,mongoimport,cqlsh,cypher-shell,rabbitmqadmin,"+
		"docker login,podman login,nerdctl login,skopeo login,buildah login,registry login,az login,oc login", flagValue(" -p", true))
	add("sqlcmd,bcp ,ipmitool,mosquitto_pub,mosquitto_sub,zip ,unzip ", flagValue(" -P", true)) //nolint:misspell // the broker's name
	add("redis-cli,redis-benchmark,valkey-cli,keydb-cli", flagValue(" -a", true))
	add(ldapTools, flagValue(" -w", true))
	add("ldappasswd,slappasswd", flagValue(" -s ", true))
	add("ldappasswd", flagValue(" -a ", true))
	add("openssl enc,openssl aes", flagValue(" -k ", true))
	add("ssh-keygen", flagValue(" -N ", true))
	add("mysqladmin,mariadb-admin", flagValue(" password ", true))
	add("curl ,etcdctl", afterUser(':', " -u ", " -u", " -su ", " -sSu ", " -ku ", " --user ", " --user=", " -U ", " --proxy-user "))
	add("smbclient,rpcclient", afterUser('%', " -U ", " --user="))
	add("lftp ", afterUser(',', " -u "))
	add("sqlplus ", afterUser('/', " "))
	add("htpasswd ,mosquitto_passwd ", (*scanner).matchHtpasswd) //nolint:misspell // the broker's name
	add("rabbitmqctl add_user ,rabbitmqctl change_password ,rabbitmqctl authenticate_user ,sentinel auth-pass ",
		func(s *scanner, at, end int) { s.maskOperand(at, end, 1) })
	add("mc alias set ", func(s *scanner, at, end int) { s.maskOperand(at, end, 3) })
	return rules
}

const ldapTools = "ldapsearch,ldapadd,ldapmodify,ldapdelete,ldapmodrdn,ldappasswd,ldapwhoami,ldapcompare,ldapexop"

// flagValue masks the value of a flag. The value is attached to the flag or, if
// separate is true, may also be the next word.
func flagValue(flag string, separate bool) func(s *scanner, at, end int) {
	return func(s *scanner, at, _ int) {
		start := s.afterFlag(at, flag)
		if start < 0 {
			return
		}
		if separate {
			start = s.skipBlanks(start)
		}
		if flag != " -p" || !s.publishesPorts(at, start) {
			s.maskArgument(at, start)
		}
	}
}

var portsChar = chars(digits + ".:")

// publishesPorts reports whether the flag is not the program's, as in docker run --name mongo -p 80:80.
func (s *scanner) publishesPorts(name, start int) bool {
	end := portsChar.skip(upTo(s.text, start+maxWord), start)
	s.dependsOn(start, end)
	return (end == len(s.text) || s.text[end] == ' ') && bytes.ContainsRune(s.text[start:end], ':') &&
		index(s.text[:name], max(name-maxCommand, 0), " run ") >= 0
}

var loginChar = allBut(" \t\"'`<>/?#:,[")

// afterUser masks the password in a flag's value of the form user:password.
func afterUser(separator byte, flags ...string) func(s *scanner, at, end int) {
	return func(s *scanner, at, _ int) {
		for _, flag := range flags {
			if user := s.afterFlag(at, flag); user >= 0 {
				s.maskAfterUser(at, user, separator)
			}
		}
	}
}

func (s *scanner) maskAfterUser(name, user int, separator byte) {
	user += s.quoteAt(user)
	login, _, _ := bytes.Cut(upTo(s.text[user:], maxName), []byte{separator})
	if end := user + loginChar.skip(login, 0); s.byteAt(end) == separator && (end > user || separator == ':') {
		s.maskArgument(name, end+1)
	}
}

// afterFlag returns the end of flag in the command at text[at:], or -1.
func (s *scanner) afterFlag(at int, flag string) int {
	text := upTo(s.text, at+maxCommand)
	i := index(text, at, flag)
	if i < 0 || bytes.ContainsAny(text[at:i], "|;&") {
		return -1
	}
	return i + len(flag)
}

// maskArgument masks the password at text[start:], an argument of the command at text[name].
func (s *scanner) maskArgument(name, start int) {
	resume := s.resume.assignment
	s.resume.assignment = start
	s.maskValue(assignment{name: Span{name, name}, kind: password, separator: argument, value: start})
	s.resume.command, s.resume.assignment = Span{start, s.resume.assignment}, resume
}

// matchHtpasswd masks the password that -b takes after the file and the user. With -n
// there is no file.
func (s *scanner) matchHtpasswd(name, at int) {
	batch, operands := false, 2
	for text := upTo(s.text, at+maxCommand); byteAt(text, at) == '-'; {
		end := nonBlank.skip(text, at)
		flags := text[at:end]
		batch = batch || bytes.ContainsRune(flags, 'b')
		if bytes.ContainsRune(flags, 'n') {
			operands = 1
		}
		if at = blank.skip(text, end); oneOf(text[end-1], "Cr") { // these take a number
			at = blank.skip(text, digit.skip(text, at))
		}
	}
	if batch {
		s.maskOperand(name, at, operands)
	}
}

// maskOperand masks the argument that follows the first n at text[at:].
func (s *scanner) maskOperand(name, at, n int) {
	text := upTo(s.text, at+maxCommand)
	for ; n > 0; n-- {
		end := nonBlank.skip(text, at)
		if end == len(text) || bytes.ContainsAny(text[at:end], "|;&") {
			return
		}
		at = blank.skip(text, end)
	}
	s.maskArgument(name, at)
}

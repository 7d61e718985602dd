package masking

import (
	"bytes"
	"encoding/base64"
	"strings"
)

// A tokenFormat is a family of tokens that are recognized by their prefix.
type tokenFormat struct {
	prefixes string // separated by spaces
	body     *charset
	min, max int  // length of the body; max 0 is unlimited
	random   bool // the prefix also starts ordinary names, so the body must not read as words
	inURL    bool // the prefix is a URL, which is not masked
}

func tokenFormats() []tokenFormat {
	dashed, dotted := base64URLChar, nameChar
	path, crypt := chars(alnums+"_-/:@"), chars(alnums+"./$=,+")
	return []tokenFormat{
		{prefixes: "hostmcp_", body: hexDigit, min: 64}, // our own

		// Clouds and hosting.
		{prefixes: "AKIA ASIA ABIA ACCA", body: upperAlnum, min: 16, max: 16}, // AWS
		{prefixes: "AIza", body: dashed, min: 30},                             // Google
		{prefixes: "GOCSPX-", body: dashed, min: 20},
		{prefixes: "ya29. 1//0", body: dotted, min: 30},
		{prefixes: "LTAI", body: alnum, min: 12, max: 24, random: true},                 // Alibaba
		{prefixes: "dop_v1_ doo_v1_ dor_v1_", body: alnum, min: 32},                     // DigitalOcean
		{prefixes: "HRKU- nfp_ sbp_ sb_secret_", body: dashed, min: 24},                 // Heroku, Netlify, Supabase
		{prefixes: "fo1_ fm2_", body: chars(alnums + "_-+/="), min: 32},                 // Fly.io
		{prefixes: "pscale_tkn_ pscale_pw_ AVNS_", body: dashed, min: 16},               // PlanetScale, Aiven
		{prefixes: "dapi pul-", body: hexDigit, min: 32},                                // Databricks, Pulumi
		{prefixes: "hvs. hvb. hvr. dp.pt. dp.st.", body: dotted, min: 24, random: true}, // Vault, Doppler
		{prefixes: "tskey-", body: dashed, min: 20},                                     // Tailscale
		{prefixes: "AGE-SECRET-KEY-1", body: alnum, min: 50},

		// Forges and registries.
		{prefixes: "ghp_ gho_ ghu_ ghs_ ghr_", body: alnum, min: 20},
		{prefixes: "github_pat_", body: identifierChar, min: 22},
		{prefixes: "glpat- gldt- glrt- glptt- glcbt- gloas- glagent-", body: dotted, min: 20},
		{prefixes: "ATATT ATCTT ATBB", body: chars(alnums + "_-="), min: 28, random: true}, // Atlassian
		{prefixes: "npm_", body: alnum, min: 30},
		{prefixes: "pypi-AgE dckr_pat_ dckr_oat_ CCIPAT_ bkua_", body: dashed, min: 20},
		{prefixes: "rubygems_ AKCp sqp_ squ_ sqa_", body: alnum, min: 40},

		// Payments and shops.
		{prefixes: "sk_live_ sk_test_ rk_live_ rk_test_", body: alnum, min: 10}, // Stripe
		{prefixes: "whsec_", body: base64Char, min: 20},
		{prefixes: "sq0atp- sq0csp-", body: dashed, min: 22},            // Square
		{prefixes: "shpat_ shpss_ shpca_ shppa_", body: alnum, min: 32}, // Shopify

		// Chat, mail and monitoring.
		{prefixes: "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xoxc- xapp-", body: dashed, min: 16}, // Slack
		{prefixes: "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/ " +
			"discord.com/api/webhooks/ discordapp.com/api/webhooks/ webhook.office.com/webhookb2/",
			body: path, min: 20, inURL: true},
		{prefixes: "api.telegram.org/bot", body: chars(alnums + "_-:"), min: 30, inURL: true},
		{prefixes: "SG.", body: dotted, min: 50}, // SendGrid
		{prefixes: "xkeysib- lin_api_ ntn_ PMAK- NRAK- glsa_", body: dashed, min: 26, random: true},
		{prefixes: "glc_ sntrys_ sntryu_", body: chars(alnums + "_+/="), min: 32, random: true}, // Grafana, Sentry

		// AI providers.
		{prefixes: "sk-", body: alnum, min: 20},
		{prefixes: "sk-", body: dashed, min: 20, random: true},
		{prefixes: "sk-proj- sk-ant- sk-svcacct- sk-admin- sk-or-", body: dashed, min: 12},
		{prefixes: "hf_ r8_ gsk_ xai- pplx-", body: alnum, min: 30},
		{prefixes: "nvapi- pcsk_ lsv2_", body: dashed, min: 32, random: true},

		// Password hashes, and private keys encoded once more.
		{prefixes: "$2a$ $2b$ $2y$ $5$ $6$ $y$ $argon2 $apr1$ $1$ $7$ $gy$ $P$ $pbkdf2 pbkdf2_sha256$", body: crypt, min: 30},
		{prefixes: "SCRAM-SHA-256$", body: chars(alnums + "+/=$:"), min: 30},
		{prefixes: "{SHA} {SSHA} {SSHA256} {SSHA512} {MD5} {SMD5}", body: base64Char, min: 24},
		{prefixes: encodedKeyHeaders(), body: base64Char, min: 20},
	}
}

func encodedKeyHeaders() string {
	var prefixes []string
	for _, kind := range []string{"", "RSA ", "EC ", "OPENSSH ", "ENCRYPTED "} {
		header := []byte(pemBegin + kind + "PRIVATE KEY")
		prefixes = append(prefixes, base64.StdEncoding.EncodeToString(header[:len(header)/3*3]))
	}
	return strings.Join(prefixes, " ")
}

func tokenRules() []rule {
	rules := []rule{{anchor: "eyJ", wordStart: true, anchorMasked: true, match: (*scanner).matchJWT}}
	for _, format := range tokenFormats() {
		for prefix := range strings.FieldsSeq(format.prefixes) {
			rules = append(rules, rule{
				anchor: prefix, wordStart: true, anchorMasked: !format.inURL,
				match: func(s *scanner, at int) { s.matchToken(&format, at, at+len(prefix)) },
			})
		}
	}
	return rules
}

func (s *scanner) matchToken(format *tokenFormat, start, body int) {
	if start > s.resume.token.Start && start < s.resume.token.End-maxInspected {
		return // deep inside a token that is masked already
	}
	if format.inURL {
		start = body
	}
	end := format.body.skip(upTo(s.text, body+maxInspected), body)
	s.dependsOn(start, end)
	sample := bytes.TrimRight(s.text[body:end], ".,")
	if len(sample) < format.min || format.max > 0 && len(sample) > format.max ||
		format.random && !isGenerated(sample) && (!upper.any(sample) || !digit.any(sample)) {
		return
	}
	end = format.body.skip(s.text, end)
	s.dependsOn(start, end)
	s.resume.token = Span{start, end}
	s.mask(start, body+len(bytes.TrimRight(s.text[body:end], ".,")))
}

var jwtChar = chars(alnums + "_-.=")

// matchJWT masks a signed or encrypted JSON Web Token: three to five parts, the
// first of which encodes a JSON object.
func (s *scanner) matchJWT(start int) {
	if start < s.resume.jwt {
		return
	}
	const shortest = 24
	end := jwtChar.skip(s.text, start)
	s.resume.jwt = end
	s.dependsOn(start, end)
	if token := s.text[start:end]; len(token) >= shortest && bytes.Count(token, []byte(".")) >= 2 {
		s.mask(start, start+len(bytes.TrimRight(token, ".")))
	}
}

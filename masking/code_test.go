package masking

import "testing"

func TestLinesThatAreCodeOnTheirOwn(t *testing.T) {
	check(t, new(Masker), "", `token = current_token`, `auth.token = creds.token`, `def f(token: Token)`, `{ token: otp } = x`,
		`AF_KEY = 0x1e`, `secret = parts[1]`)
}

func TestWhatShowsATextToBeCode(t *testing.T) {
	for _, line := range []string{"import os", "from a import b", "package a", "class A:", "    def f(self):", "  const a = 1", "export const a = 1", "async def f():", `'use strict'`, "(function () {"} {
		check(t, new(Masker), "", line+"\n\n    token = other")
	}
	for _, line := range []string{"[github]", "class = handlers.File", "    import os", stamp + "import done", "export A=import b"} {
		check(t, new(Masker), defaultReplacement, line+"\n\n    token = «other»")
	}
	check(t, mustNew(t, Config{Patterns: []string{"import"}}), defaultReplacement, "«import» os\n    token = «other»")
}

func TestSourceCodeIsUnchanged(t *testing.T) {
	checkAfter(t, "import os\n",
		`password = auth[2]`, `    user, password = pair`, `headers["Authorization"] = signature`,
		`passwd = passwd + 'anonymous@'`, `def f(password: FilterOrBool = False):`, `    user.password = new_password`,
		`f(secret_key=aws_secret_access_key, n=1)`, `    auth_token=auth_token`, `self.secret = gen_salt(20)`,
		`:param password: Secret to use`, `@type password: L{bytes}`, `"{} password: ".format(user)`,
		`line = &Line{Token: []string{"go", version}}`, `password = f"{user}-{n}"`,
		`user_pass = '%s:%s' % pair`, `USER_AGENT_KEY = 'HTTP_USER_AGENT'`, `NEW_PASSWORD = "newPassword"`,
		`"input_token": "next_token",`, `Token: '#d0d0d0',`, `SERVER_AUTH = '1.3.6.1.5.5.7.3.1'`,
		`.filter(token => token.type === "Line")`, `token = &oauth2.Token{`, "\tx.Password = v", "\tPrivateKey: priv,", `a ? token : other`,
		`"AWS::ApiGateway::ApiKey": "48205d4ffd7feba3",`, "from a import Token, Text\nfrom b import one, two",
	)
}

func TestSettingsOfPlainWordsAreMasked(t *testing.T) {
	checkAfter(t, "",
		"\ttoken = «swordfish»", `api_token = «my_token»`, `secret = «my_secret»`, `SECRET_KEY = «dev_secret_key»`,
		`client_secret: «SuperSecretKey123»`, `api_key = «correct.horse.battery»`, `Config(user=ann, password=«my_secret»)`,
		`login user=ann, token=«two_words»`, `{User:ann Token:«devtoken»}`, `MAIL_KEY = "«two-words»"`, `secret = «0xdeadbeef»`,
		`{"password": "«p@ss{w}ord»"}`, `password = «winter[24]»`, `--password «%secret»`, `password: «admin.secret»`,
	)
}

func checkAfter(t *testing.T, start string, marked ...string) {
	t.Helper()
	m := new(Masker)
	for _, text := range marked {
		check(t, m, defaultReplacement, start+text)
	}
}

func TestSettingsInCodeAreMasked(t *testing.T) {
	checkAfter(t, "import os\n", `password = "«%secret»"`, `password = "«p@ss{w}ord»"`, `FLASK_KEY = "«my-secret-key»"`,
		`password = «swordfish»`, "\tpassword = «my_secret_password»", `password = «correct.horse.battery»`,
		`password = «Summer(2024)»`, `password = «0x1234»`, `password: «MySecretPassword»`, `password: "«password»"`,
		`spring.datasource.password = «password»`, `Login(user=ann, password=«Swordfish»)`, `password = «black or white»`,
		`secret = «swordfish»`, `token = «abc123»`, `token = «{alnum:32}»`, `token = «s.{alnum:24}»`, `API_TOKEN=«my_token»`,
		`SECRET_KEY = "«development»"`, `STRIPE_KEY = "«abc123»"`, `PRIVATE_KEY = «0x{hex:64}»`, `"token": "«my_token»"`,
	)
}

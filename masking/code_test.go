package masking

import "testing"

func TestSourceCodeIsUnchanged(t *testing.T) {
	check(t, new(Masker), "",
		`token = current_token`, `auth.token = creds.token`, `def f(token: Token)`, `{ token: otp } = x`, `AF_KEY = 0x1e`,
		`secret = parts[1]`, `password = auth[2]`, `    user, password = pair`, `headers["Authorization"] = signature`,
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

func TestSettingsThatResembleCodeAreMasked(t *testing.T) {
	check(t, new(Masker), defaultReplacement,
		`password = «swordfish»`, "\tpassword = «my_secret_password»", `password = «correct.horse.battery»`,
		`password = «Summer(2024)»`, `password = «0x1234»`, `password: «MySecretPassword»`, `password: "«password»"`,
		`spring.datasource.password = «password»`, `Login(user=ann, password=«Swordfish»)`, `password = «black or white»`,
		`secret = «swordfish»`, `token = «abc123»`, `token = «{alnum:32}»`, `token = «s.{alnum:24}»`, `API_TOKEN=«my_token»`,
		`SECRET_KEY = "«development»"`, `STRIPE_KEY = "«abc123»"`, `PRIVATE_KEY = «0x{hex:64}»`, `"token": "«my_token»"`,
	)
}

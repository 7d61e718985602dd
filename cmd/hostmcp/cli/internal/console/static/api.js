// Signs in, and sends requests with the secret.
//
// The secret is kept in sessionStorage, which survives a reload but belongs to one tab
// and one port. A cookie would be sent to every port on this machine, the agent's too.

const secretKey = "hostmcp-secret";
const timeoutMillis = 20_000;

/** The console does not know this tab. */
export class SignedOut extends Error {}

/** Reports whether the address has a link's code. */
export const hasCode = () => location.hash.startsWith("#code=");

/** Reports whether this tab has ever signed in. */
export const hasSecret = () => sessionStorage.getItem(secretKey) !== null;

/** Takes the code out of the address, so that it is not bookmarked or copied. */
export function takeCode() {
  const code = encodeURIComponent(location.hash.slice("#code=".length));
  history.replaceState(null, "", "/");
  return code;
}

/** Trades a code for the secret. A used code does no harm to a tab that is signed in. @param {string} code */
export async function signIn(code) {
  try {
    sessionStorage.setItem(secretKey, await send("POST", "/session", code));
  } catch (error) {
    if (!(error instanceof SignedOut && hasSecret())) throw error;
  }
}

/** @param {string} path @returns {Promise<any>} */
export const get = (path) => send("GET", `/api/${path}`, sessionStorage.getItem(secretKey));

/** @param {string} path @param {object} [body] @returns {Promise<any>} */
export const post = (path, body) => send("POST", `/api/${path}`, sessionStorage.getItem(secretKey), body);

/** Builds a path, with each value as one segment. @param {TemplateStringsArray} parts @param {...(string | number)} values */
export const route = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** @param {string} method @param {string} url @param {string | null} token @param {object} [body] */
async function send(method, url, token, body) {
  const response = await fetch(url, {
    method,
    headers: { Authorization: `Bearer ${token}` },
    body: body && JSON.stringify(body),
    credentials: "omit",
    signal: AbortSignal.timeout(timeoutMillis),
  }).catch(() => {
    throw new Error("The console did not answer.");
  });
  if (response.status === 401) throw new SignedOut("This tab is signed out.");
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}

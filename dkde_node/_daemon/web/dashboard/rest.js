// Calls to the node that served this page. Paths are relative, so a proxy may add a prefix.

const TOKEN_KEY = "dkde-token";
const PATIENCE_MS = 8000;

/** The node answered, with a problem document. */
export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** No answer came from the node. */
export class Silence extends Error {}

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (text) => sessionStorage.setItem(TOKEN_KEY, text),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

/** A parameter that is a list is repeated, and an empty one is left out. */
export async function get(path, parameters = {}) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [values].flat()) if (value !== "") query.append(name, value);
  }
  // A header holds bytes.
  const secret = String.fromCharCode(...new TextEncoder().encode(token.get() ?? ""));
  let response, body;
  try {
    response = await fetch(`${path}?${query}`, {
      headers: secret ? { Authorization: `Bearer ${secret}` } : {},
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    body = await response.json();
  } catch (cause) {
    throw new Silence("no answer", { cause });
  }
  if (!response.ok) throw new Refusal(response.status, body.detail);
  return body;
}

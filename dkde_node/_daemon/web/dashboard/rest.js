// Calls to the node that served this page. Paths are relative, so a proxy may add a prefix.

const TOKEN_KEY = "dkde-token";
const PATIENCE_MS = 8000;

/** The node answered, with a problem document. */
export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }

  /** The stream was just deleted, or no rows match. */
  get isOfNoData() {
    return [404, 409].includes(this.status);
  }
}

/** No answer came from the node. */
export class Silence extends Error {}

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (text) => sessionStorage.setItem(TOKEN_KEY, text),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

/** A parameter that is a list is repeated. An empty text is left out, unless it is in a list. */
export const get = (path, parameters = {}, patience_ms = PATIENCE_MS) =>
  call(path, parameters, patience_ms, {});

/** For a query that has a body. The page changes nothing. */
export const post = (path, parameters, body) =>
  call(path, parameters, PATIENCE_MS, { method: "POST", body: JSON.stringify(body) });

async function call(path, parameters, patience_ms, request) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(parameters)) {
    if (values !== "") for (const value of [values].flat()) query.append(name, value);
  }
  // A header holds bytes.
  const secret = String.fromCharCode(...new TextEncoder().encode(token.get() ?? ""));
  let response, body;
  try {
    response = await fetch(`${path}?${query}`, {
      ...request,
      headers: secret ? { Authorization: `Bearer ${secret}` } : {},
      cache: "no-store",
      signal: AbortSignal.timeout(patience_ms),
    });
    body = await response.json();
  } catch (cause) {
    throw new Silence("no answer", { cause });
  }
  if (!response.ok) throw new Refusal(response.status, body.detail);
  return body;
}

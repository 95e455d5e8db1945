// The address holds all that is chosen, so that every view has a link and a place in the history.

export const wishes = () => new URLSearchParams(location.hash.slice(1));

/** A link with these changes. Null removes a name, and a list repeats it. */
export function linkTo(changes, from = wishes()) {
  const changed = new URLSearchParams(from);
  for (const [name, values] of Object.entries(changes)) {
    changed.delete(name);
    for (const value of [values ?? []].flat()) changed.append(name, value);
  }
  return `#${changed}`;
}

/** The part of the address that has these names. */
export const only = (...names) => [...wishes()].filter(([name]) => names.includes(name));

export const TIME_NAMES = ["last", "against", "from", "to"];

export function go(changes, from) {
  location.hash = linkTo(changes, from);
}

/** Without a new entry in the history, as for each letter that is typed. */
export function amend(changes) {
  history.replaceState(null, "", linkTo(changes));
  dispatchEvent(new Event("hashchange"));
}

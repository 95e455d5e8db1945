// Make and place elements. Strings only ever become text nodes or attribute values.

export const byId = (id) => document.getElementById(id);

function furnished(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  furnished(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  furnished(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Set an element's content. Equal content stays, so that selected text and open menus do too.
 * The keyboard's focus passes to the new element that has the same `data-key`.
 */
export function fill(id, ...children) {
  const [old, fresh] = [[...byId(id).childNodes], [...html("div", {}, ...children).childNodes]];
  if (old.length !== fresh.length || old.some((child, at) => !child.isEqualNode(fresh[at]))) {
    const focused = byId(id).contains(document.activeElement) && document.activeElement.dataset.key;
    byId(id).replaceChildren(...fresh);
    const keyed = focused ? [...byId(id).querySelectorAll("[data-key]")] : [];
    keyed.find((one) => one.dataset.key === focused)?.focus({ preventScroll: true });
  }
}

/** Show a text, or hide its element if there is none. */
export function tell(id, text) {
  byId(id).hidden = !text;
  fill(id, text ?? "");
}

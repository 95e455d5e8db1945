// The odd hosts: who, in what, and since when.

import { linkTo, only, TIME_NAMES } from "../address.js";
import { hasHistory } from "../choice.js";
import { fill, html } from "../elements.js";
import { counted, moment, number, percent } from "../format.js";

const MOST_SHOWN = 5;
const NOTICED_S = 300; // by when a node has usually found itself odd
const ALMOST_AS_ODD = 0.6; // of a node's oddest finding

const tagsOf = ({ tags, label }) => (label === null ? tags : { label });

/** The nodes' chief findings in the rows with these tags, each with its node's `name`. */
export function findingsIn(nodes, column, tags, seriesCount) {
  const isAbout = (finding) => {
    const pairs = Object.entries(tagsOf(finding));
    const matches = pairs.length ? pairs.every(([name, is]) => tags[name] === is) : seriesCount < 2;
    return matches && finding.column === column.name;
  };
  const isChief = (node) => (finding) => finding.distance >= ALMOST_AS_ODD * node.distance;
  return nodes.flatMap((node) =>
    node.findings
      .filter(isChief(node))
      .filter(isAbout)
      .map((finding) => ({ ...finding, name: nameOf(node) })),
  );
}

export const nameOf = (node) => node.name || node.id;

/** Each entry is a `stream` and a `node`, and may say which `finding` to tell of. */
export function showOddNodes(id, entries, spans) {
  const rest = entries.length - MOST_SHOWN;
  const names = [...new Set(entries.slice(MOST_SHOWN).map(({ node }) => nameOf(node)))];
  const more = `And ${counted(rest, "milder finding")}, of ${names.slice(0, 20).join(", ")}.`;
  const last = rest > 0 ? [html("li", { class: "notice" }, more)] : [];
  fill(id, ...entries.slice(0, MOST_SHOWN).map((entry) => line(entry, spans)), ...last);
}

function line({ stream, node, finding = node, isElsewhere }, spans) {
  const { column, tags, label, share, others_share } = finding;
  const where = Object.entries(tags).map(([name, value]) => [`where.${name}`, value]);
  const place = { view: "series", stream: stream.name, x: column, label };
  const href = linkTo({ ...place, ...Object.fromEntries(where) }, only(...TIME_NAMES));
  const subject = [stream.name, ...Object.values(tagsOf(finding))].join(" ");
  return html(
    "li",
    { class: isElsewhere ? "notice elsewhere" : "notice bad" },
    html(
      "span",
      {},
      html("b", { class: "host", title: `node ${node.id}` }, nameOf(node)),
      isElsewhere ? " is odd elsewhere, in " : " is odd in ",
      html("a", { href, "data-key": href + node.id }, subject),
      `: ${percent(share)} of its rows have ${column} ${rangeOf(finding)}, `,
      `against ${percent(others_share)} on the other hosts. `,
    ),
    html("small", {}, `since ${moment(node.since)}, last seen ${moment(node.seen_at, node.since)}`),
    isElsewhere || !hasHistory(stream) ? "" : wayBack(node, spans),
  );
}

/** Trouble that began before the earlier span ended shows as no change, so offer one before it. */
function wayBack({ id, since }, { span, earlier }) {
  if (!span || earlier.end <= since) return "";
  const against = NOTICED_S * Math.ceil((span.end - since) / NOTICED_S + 1);
  const link = { href: linkTo({ against }), "data-key": `before ${id}` };
  return html("small", {}, html("a", link, "Compare with before"));
}

function rangeOf({ lower, upper }) {
  if (lower === null) return `up to ${number(upper)}`;
  if (upper === null) return `above ${number(lower)}`;
  return `from ${number(lower, upper - lower)} to ${number(upper, upper - lower)}`;
}

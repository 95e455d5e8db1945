// Fetch what is shown of the chosen stream: one side for the cluster, and one for this node.

import { get, Refusal } from "../rest.js";

export const LEVELS = [0, 0.5, 0.9, 0.99, 0.999, 1];
const CURVE_POINTS = 480;
const MAP_POINTS = 112;

let last = {};

/** They are fetched again only when the choice, the estimate or this node's data has changed. */
export async function figuresOf(choice, node) {
  const key = JSON.stringify([choice, node.id, node.estimate?.round]);
  if (key !== last.key) last = { figures: await fetchFigures(choice), key };
  return last.figures;
}

async function fetchFigures({ stream, columns, label, where }) {
  const refusals = [];

  /** Null if it is refused. One stream's trouble must leave the others within reach. */
  async function ask(route, parameters) {
    try {
      return await get(`v1/streams/${stream.name}${route}`, { label, ...where, ...parameters });
    } catch (error) {
      if (!(error instanceof Refusal) || error.status === 401) throw error;
      if (!error.isOfNoData) refusals.push(error.message);
      return null;
    }
  }

  async function side(scope) {
    const names = columns.map((column) => column.name);
    const size = names.length === 1 ? CURVE_POINTS : MAP_POINTS;
    const [grid, ...quantiles] = await Promise.all([
      ask("/grid", { scope, column: names, size }),
      ...names.map((column) => ask("/quantiles", { scope, column, q: LEVELS })),
    ]);
    if (!grid || quantiles.includes(null)) return null;
    return { scope, ...grid, quantiles: quantiles.map((answer) => answer.values) };
  }

  const summary = await ask("");
  // Until a round has the stream, the node answers from its own data, which is not the cluster's.
  const pooled = summary?.scope === "cluster" && summary.count > 0;
  const [cluster, local] = await Promise.all([
    pooled ? side("cluster") : null,
    stream.local_count ? side("local") : null,
  ]);
  const drift = cluster && local && (await ask("/drift"));
  const sides = [cluster, local].filter(Boolean);
  const shared = [summary, cluster].flatMap((answer) => answer?.warnings ?? []);
  const own = (local?.warnings ?? []).filter((text) => !shared.includes(text));
  const warnings = [...shared, ...own.map((text) => `This node: ${text}`), ...refusals];
  return { columns, summary, cluster, local, sides, drift, warnings };
}

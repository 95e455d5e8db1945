// The regions in which a grid of heights is at least some level.

/** For each share, the height above which that share of the grid's sum lies. */
export function levelsHolding(heights, shares) {
  const sorted = Float64Array.from(heights.flat()).sort().reverse();
  let sum = 0;
  const sums = sorted.map((height) => (sum += height));
  return shares.map((share) => sorted[sums.findIndex((reached) => reached >= share * sum)]);
}

/**
 * Closed loops of points, by marching squares; heights[i][j] stands at xs[i], ys[j].
 * The grid counts as ringed by zeros that stand on its edge, which closes every loop.
 */
export function outlines(heights, xs, ys, level) {
  const height = ([i, j]) => heights[i]?.[j] ?? 0;
  const within = (places, at) => places[Math.min(Math.max(at, 0), places.length - 1)];
  const crossing = (inside, outside) => {
    const part = (height(inside) - level) / (height(inside) - height(outside));
    const point = [xs, ys].map((places, axis) => {
      const from = within(places, inside[axis]);
      return from + part * (within(places, outside[axis]) - from);
    });
    return { edge: `${inside} ${outside}`, point };
  };

  // Going round a cell, each way into the region leads to the next way out of it.
  const steps = new Map();
  for (let i = -1; i < xs.length; i++) {
    for (let j = -1; j < ys.length; j++) {
      const corners = [[i, j], [i + 1, j], [i + 1, j + 1], [i, j + 1]];
      const isIn = (at) => height(corners[at % 4]) >= level;
      for (let first = 1; first <= 4; first++) {
        if (!isIn(first) || isIn(first - 1)) continue;
        let last = first;
        while (isIn(last + 1)) last++;
        const entry = crossing(corners[first % 4], corners[first - 1]);
        steps.set(entry.edge, crossing(corners[last % 4], corners[(last + 1) % 4]));
      }
    }
  }

  const loops = [];
  for (let [edge] of steps) {
    const loop = [];
    for (let step; (step = steps.get(edge)); edge = step.edge) {
      steps.delete(edge);
      loop.push(step.point);
    }
    loops.push(loop);
  }
  return loops;
}

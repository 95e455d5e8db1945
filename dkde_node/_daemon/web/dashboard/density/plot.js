// The figure: a curve or a heat map at the size of its box, with a legend and a pointer's readout.

import { curve } from "./curve.js";
import { byId, fill, html, svg } from "../elements.js";
import { heatMap } from "./heat-map.js";

export const SIDE_NAMES = { cluster: "Cluster", local: "This node" };

const box = byId("plot");
let shown = null;

export function showPlot(figures) {
  if (figures === shown) return;
  shown = figures;
  draw();
}

new ResizeObserver(draw).observe(box);

function draw() {
  const sides = shown?.sides ?? [];
  byId("figure").hidden = !sides.length;
  const size = { width: box.clientWidth, height: box.clientHeight };
  if (!sides.length || !size.width) return;

  const { columns } = shown;
  const isMap = columns.length === 2;
  const { x, y, parts, describe } = (isMap ? heatMap : curve)(size, columns, sides);
  const name = `Density of ${columns.map((column) => column.name).join(" and ")}`;
  const cross = svg("path", { class: "cross" });
  const picture = svg("svg", { ...size, role: "img", "aria-label": name }, ...parts, cross);
  picture.onpointermove = picture.onpointerleave = ({ type, clientX, clientY }) => {
    const corner = picture.getBoundingClientRect();
    const [left, top] = [clientX - corner.left, clientY - corner.top];
    const isOver =
      type === "pointermove" && x.from <= left && left <= x.to && y.to <= top && top <= y.from;
    const lines = `M${left} ${y.from}V${y.to}${isMap ? `M${x.from} ${top}H${x.to}` : ""}`;
    cross.setAttribute("d", isOver ? lines : "");
    fill("readout", isOver ? describe(left, top) : "");
  };
  box.replaceChildren(picture);
  fill("readout");
  fill("legend", ...sides.map(({ scope }, at) => key(scope, isMap && (at ? "ring" : "shade"))));
}

function key(scope, kind) {
  const note = { shade: "sparse to dense", ring: "densest 50% and 90%" }[kind];
  const swatch = html("i", { class: `swatch ${kind || "stroke"} ${scope}` });
  return html("span", {}, swatch, SIDE_NAMES[scope], note ? html("small", {}, note) : "");
}

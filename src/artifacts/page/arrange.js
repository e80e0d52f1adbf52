// From the layers and order that layout.rs chose to pixels, with a box around each schema.
// It is done here so that a focused lineage closes up.

import { grouped, site } from "./site.js";

export const NODE_HEIGHT = 42;
const ROW = NODE_HEIGHT + 18;
const COLUMN_GAP = 72;
const GROUP_MARGIN = 14;
const GROUP_HEADING = 46;
const GROUP_GAP = 24;
const LONGEST_LABEL = 40;
/** In a bigger drawing, edges take the direct way and pass behind nodes. */
const MOST_NODES_TO_AVOID = 200;

/** @typedef {Box & {build: Build, column: number}} Placed */
/** @typedef {{x: number, width: number, nodes: Placed[]}} Column */
/** @typedef {Box & {group: Group, nodes: Placed[]}} Frame */

const ruler = document.createElement("canvas").getContext("2d");
if (ruler) ruler.font = `600 13px ${getComputedStyle(document.body).fontFamily}`;

/** @param {string} text */
export const shortened = (text) =>
  text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text;

/** @param {string} text */
const widthOf = (text) => Math.ceil(ruler?.measureText(shortened(text)).width ?? 300);

/**
 * @param {Target} target
 * @param {Build[]} builds Those to draw.
 */
export function arrange(target, builds) {
  const columns = columnsOf(target, builds);
  const nodes = columns.flatMap((column) => column.nodes);
  const frames = [...grouped(nodes, (node) => node.build.group)].map(([group, members]) =>
    framed(target.groups[group], members),
  );
  stack(frames);
  const placed = new Map(nodes.map((node) => [node.build.subject, node]));
  const obstacles = nodes.length <= MOST_NODES_TO_AVOID ? columns : [];
  const edges = nodes.flatMap((to) =>
    to.build.parents
      .flatMap((parent) => placed.get(parent) ?? [])
      .map((from) => ({ from, to, path: route(from, to, obstacles) })),
  );
  return { frames, placed, edges, bounds: around(frames) };
}

/**
 * A column for each layer, or several where one would be far taller than the drawing is wide.
 * @param {Target} target
 * @param {Build[]} builds
 */
function columnsOf(target, builds) {
  const mostRows = Math.max(24, Math.ceil(Math.sqrt(builds.length)));
  const sorted = [...builds].sort((a, b) => a.layer - b.layer || a.order - b.order);
  /** @type {Column[]} */
  const columns = [];
  let x = 0;
  for (const layer of grouped(sorted, (build) => build.layer).values()) {
    const rows = Math.ceil(layer.length / Math.ceil(layer.length / mostRows));
    for (let start = 0; start < layer.length; start += rows) {
      const members = layer.slice(start, start + rows);
      const widths = members.flatMap((build) => {
        const { name, caption } = target.groups[build.group];
        return [widthOf(site.subjects[build.subject].name) + 44, widthOf(name), widthOf(caption)];
      });
      const size = { width: Math.max(110, ...widths), height: NODE_HEIGHT };
      const nodes = members.map((build) => ({ build, column: columns.length, x, y: 0, ...size }));
      columns.push({ x, width: size.width, nodes });
      x += size.width + COLUMN_GAP;
    }
  }
  return columns;
}

/**
 * Centres a group's columns on y = 0, and gives the box around them.
 * @type {(group: Group, nodes: Placed[]) => Frame}
 */
function framed(group, nodes) {
  for (const column of grouped(nodes, (node) => node.column).values()) {
    for (const [row, node] of column.entries()) node.y = (row - column.length / 2) * ROW;
  }
  const { x, y, width, height } = around(nodes);
  return {
    group,
    nodes,
    x: x - GROUP_MARGIN,
    y: y - GROUP_HEADING,
    width: width + 2 * GROUP_MARGIN,
    height: height + GROUP_HEADING + GROUP_MARGIN,
  };
}

/**
 * Moves each frame, the fullest first, as near to the middle as it can be without covering another.
 * @param {Frame[]} frames
 */
function stack(frames) {
  /** @param {Frame} frame */
  const orderOf = ({ nodes }) => nodes.reduce((sum, it) => sum + it.build.order, 0) / nodes.length;
  /** @type {Frame[]} */
  const settled = [];
  for (const frame of [...frames].sort((a, b) => b.nodes.length - a.nodes.length)) {
    const rivals = settled.filter(
      (it) => it.x < frame.x + frame.width && frame.x < it.x + it.width,
    );
    if (rivals.length > 0) {
      const taken = around(rivals);
      const isAbove = orderOf(frame) < orderOf(rivals[0]);
      const y = isAbove ? taken.y - GROUP_GAP - frame.height : taken.y + taken.height + GROUP_GAP;
      for (const node of frame.nodes) node.y += y - frame.y;
      frame.y = y;
    }
    settled.push(frame);
  }
}

/** @type {(boxes: Box[]) => Box} */
function around(boxes) {
  if (boxes.length === 0) return { x: 0, y: 0, width: 1, height: 1 };
  const x = Math.min(...boxes.map((box) => box.x));
  const y = Math.min(...boxes.map((box) => box.y));
  const right = Math.max(...boxes.map((box) => box.x + box.width));
  const bottom = Math.max(...boxes.map((box) => box.y + box.height));
  return { x, y, width: right - x, height: bottom - y };
}

/**
 * The path of an arrow that slips between the nodes of the columns on its way.
 * @type {(from: Placed, to: Placed, columns: Column[]) => string}
 */
function route(from, to, columns) {
  const end = { x: to.x - 2, y: to.y + NODE_HEIGHT / 2 };
  let at = { x: from.x + from.width, y: from.y + NODE_HEIGHT / 2 };
  let path = `M${at.x} ${at.y}`;
  /** @type {(x: number, y: number) => string} */
  const curveTo = (x, y) => `C${(at.x + x) / 2} ${at.y} ${(at.x + x) / 2} ${y} ${x} ${y}`;
  const clearance = (ROW - NODE_HEIGHT) / 2;
  for (const column of columns.slice(from.column + 1, to.column)) {
    const hit = column.nodes.find((node) => Math.abs(node.y + NODE_HEIGHT / 2 - at.y) < ROW / 2);
    const y = hit ? hit.y + (end.y < hit.y ? -clearance : NODE_HEIGHT + clearance) : at.y;
    path += `${curveTo(column.x, y)}h${column.width}`;
    at = { x: column.x + column.width, y };
  }
  return `${path}${curveTo(end.x - 6, end.y)}h6m-5 -4l5 4l-5 4`;
}

// Drawing the lineage, and moving around in it.

import { arrange, NODE_HEIGHT, shortened } from "./arrange.js";
import { byId, fill, html, muted, svg } from "./dom.js";
import { buildOf, grouped, lineageOf, site } from "./site.js";

/** More than this can be neither read nor panned smoothly. */
const MOST_NODES = 2500;
const SMALLEST_READABLE_SCALE = 0.3;

/** @typedef {(width: number, height: number) => string} Outline */

/** @type {Record<string, Outline>} */
const OUTLINES = {
  view: (w, h) => `M${h / 2} 0H${w - h / 2}a1 1 0 0 1 0 ${h}H${h / 2}a1 1 0 0 1 0 ${-h}z`,
  table: (w, h) => `M0 0H${w}V${h}H0zM0 ${h / 10}H${w}`,
  incremental: (w, h) => `M0 0H${w}V${h}H0zM${w - h / 8} 0V${h}M${w - h / 4} 0V${h}`,
  ephemeral: (w, h) =>
    `M${h / 3} 0H${w - h / 3}L${w} ${h / 2}L${w - h / 3} ${h}H${h / 3}L0 ${h / 2}z`,
  snapshot: (w, h) => `M0 0H${w}V${h}H0zM${h / 6} 0V${h}M${w - h / 6} 0V${h}`,
  seed: (w, h) => `M0 0H${w - h / 3}L${w} ${h / 3}V${h}H0zM${w - h / 3} 0V${h / 3}H${w}`,
  source: (w, h) => {
    const [r, arc] = [h / 6, `a${h / 6} ${h / 2} 0 0`];
    return `M${r} 0H${w - r}${arc} 1 0 ${h}H${r}${arc} 1 0 ${-h}zM${r} 0${arc} 1 0 ${h}`;
  },
  exposure: (w, h) => `M0 0H${w - h / 3}L${w} ${h / 2}L${w - h / 3} ${h}H0z`,
  other: (w, h) => `M${h / 4} 0H${w}L${w - h / 4} ${h}H0z`,
};

/** @type {(form: string, width: number, height: number) => SVGElement} */
function shape(form, width, height) {
  const known = Object.hasOwn(OUTLINES, form) ? form : "other";
  return svg("path", { class: "shape", "data-shape": known, d: OUTLINES[known](width, height) });
}

/** @param {string} form */
export const icon = (form) =>
  svg("svg", { class: "icon", viewBox: "-1 -1 26 16", "aria-hidden": "true" }, [
    shape(form, 24, 14),
  ]);

const canvas = byId("graph");
const camera = { x: 0, y: 0, scale: 1, isFitted: true };
/** @type {ReturnType<typeof arrange> | undefined} */
let drawing;
/** @type {{target?: Target, focus?: number, selected?: number}} */
let shown = {};
/** @type {Map<number, SVGElement>} */
let nodeElements = new Map();

/** @type {(target: Target, selected: number | undefined, isFocused: boolean) => void} */
export function showGraph(target, selected, isFocused) {
  const focus = isFocused || target.builds.length > MOST_NODES ? selected : undefined;
  if (target !== shown.target || focus !== shown.focus) {
    const wanted = focus === undefined ? target.builds : lineageOf(target, focus);
    const isTooBig = focus === undefined && wanted.length > MOST_NODES;
    drawLineage(target, isTooBig ? [] : wanted.slice(0, MOST_NODES));
    byId("notice").textContent = noticeOf(target, wanted.length, focus);
    // A reader who has zoomed in keeps their place when they switch targets.
    if (camera.isFitted || focus !== shown.focus) fit();
  }
  highlight(target, selected);
  if (selected !== shown.selected && selected !== undefined) reveal(selected);
  shown = { target, focus, selected };
}

/** @type {(target: Target, count: number, focus: number | undefined) => string} */
function noticeOf(target, count, focus) {
  if (target.problem !== null) return `${target.name} cannot be drawn.\n${target.problem}`;
  if (count > 0 && count <= MOST_NODES) return "";
  const [all, most] = [count.toLocaleString(), MOST_NODES.toLocaleString()];
  if (focus === undefined) {
    return count === 0
      ? `${target.name} builds nothing.`
      : `${all} nodes are too many to draw at once. Choose one to see its lineage.`;
  }
  return count === 0
    ? `${site.subjects[focus].name} is disabled in ${target.name}.`
    : `These are the nearest ${most} of ${all} nodes.`;
}

/** @type {(target: Target, builds: Build[]) => void} */
function drawLineage(target, builds) {
  drawing = arrange(target, builds);
  const frames = drawing.frames.map(({ group, x, y, width, height }) =>
    svg("g", { class: group.isSchema ? "group schema" : "group" }, [
      svg("rect", { x, y, width, height, rx: 10 }),
      svg("text", { x: x + 14, y: y + 20, class: "name" }, [shortened(group.name)]),
      svg("text", { x: x + 14, y: y + 35, class: "caption" }, [shortened(group.caption)]),
    ]),
  );
  fill(byId("groups"), frames);
  // One path for all the edges is far cheaper than a path for each.
  byId("edges").setAttribute("d", drawing.edges.map((edge) => edge.path).join(""));
  nodeElements = new Map([...drawing.placed].map(([subject, node]) => [subject, drawNode(node)]));
  fill(byId("nodes"), [...nodeElements.values()]);
  const forms = [...grouped(builds, (build) => build.form)].map(([form, { length }]) =>
    html("li", {}, [icon(form), form, muted(length.toLocaleString())]),
  );
  fill(byId("legend"), forms);
}

/** @param {Box & {build: Build}} node */
function drawNode({ build, x, y, width }) {
  const { id, name } = site.subjects[build.subject];
  const before = shown.target && buildOf(shown.target, build.subject);
  const classes = before && before.form !== build.form ? "node changed" : "node";
  return svg("g", { class: classes, "data-node": id, transform: `translate(${x} ${y})` }, [
    svg("title", {}, [build.relation ?? name]),
    shape(build.form, width, NODE_HEIGHT),
    svg("text", { x: width / 2, y: 20, class: "name" }, [shortened(name)]),
    svg("text", { x: width / 2, y: 34, class: "caption" }, [shortened(build.form)]),
  ]);
}

/** @type {(target: Target, selected: number | undefined) => void} */
function highlight(target, selected) {
  const lit = new Set(selected === undefined ? [] : lineageOf(target, selected));
  for (const [subject, element] of nodeElements) {
    const build = buildOf(target, subject);
    element.classList.toggle("dim", lit.size > 0 && !(build && lit.has(build)));
    element.classList.toggle("selected", subject === selected);
  }
  const edges = drawing?.edges.filter(({ from, to }) => lit.has(from.build) && lit.has(to.build));
  byId("lit-edges").setAttribute("d", edges?.map((edge) => edge.path).join("") ?? "");
  byId("edges").classList.toggle("dim", lit.size > 0);
}

/** @param {Partial<typeof camera>} changes */
function moveCamera(changes) {
  const { x, y, scale } = Object.assign(camera, { isFitted: false }, changes);
  byId("scene").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  byId("groups").style.setProperty("--scale", `${scale}`);
  canvas.classList.toggle("far", scale < SMALLEST_READABLE_SCALE);
}

/** @type {(box: Box, scale: number) => void} */
function centreOn(box, scale) {
  const x = canvas.clientWidth / 2 - (box.x + box.width / 2) * scale;
  moveCamera({ x, y: canvas.clientHeight / 2 - (box.y + box.height / 2) * scale, scale });
}

function fit() {
  if (!drawing) return;
  const { width, height } = drawing.bounds;
  const scale = Math.min((canvas.clientWidth - 48) / width, (canvas.clientHeight - 120) / height);
  centreOn(drawing.bounds, Math.max(0.001, Math.min(scale, 1.25)));
  camera.isFitted = true;
}

/**
 * Goes to a node that is out of sight or too small to read.
 * @param {number} subject
 */
function reveal(subject) {
  if (camera.isFitted) fit();
  const node = drawing?.placed.get(subject);
  if (!node) return;
  const [x, y] = [camera.x + node.x * camera.scale, camera.y + node.y * camera.scale];
  const right = x + node.width * camera.scale;
  const isInSight = x > 0 && y > 0 && right < canvas.clientWidth && y < canvas.clientHeight;
  if (!isInSight || camera.scale < SMALLEST_READABLE_SCALE) {
    centreOn(node, Math.max(camera.scale, 0.7));
  }
}

/** Zooms about a point of the canvas, which stays where it is. */
function zoom(factor = 1, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.max(Math.min(camera.scale, 0.02), Math.min(camera.scale * factor, 3));
  const ratio = scale / camera.scale;
  moveCamera({ x: x - (x - camera.x) * ratio, y: y - (y - camera.y) * ratio, scale });
}

export function listenToGraph() {
  byId("fit").addEventListener("click", fit);
  byId("zoom-in").addEventListener("click", () => zoom(1.4));
  byId("zoom-out").addEventListener("click", () => zoom(1 / 1.4));
  new ResizeObserver(() => camera.isFitted && fit()).observe(byId("lineage"));

  /** @param {WheelEvent} event */
  const onWheel = (event) => {
    event.preventDefault();
    const { left, top } = canvas.getBoundingClientRect();
    // A pinch on a trackpad arrives as small steps with the control key down.
    const speed = event.ctrlKey ? 0.01 : 0.002;
    zoom(Math.exp(-event.deltaY * speed), event.clientX - left, event.clientY - top);
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });

  let grip = { x: 0, y: 0, cameraX: 0, cameraY: 0 };
  canvas.addEventListener("pointerdown", ({ clientX, clientY, isPrimary }) => {
    if (isPrimary) grip = { x: clientX, y: clientY, cameraX: camera.x, cameraY: camera.y };
  });
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons !== 1 || !event.isPrimary) return;
    const [dx, dy] = [event.clientX - grip.x, event.clientY - grip.y];
    if (Math.hypot(dx, dy) < 4 && !canvas.hasPointerCapture(event.pointerId)) return;
    // Captured, the click that ends a drag does not land on a node.
    canvas.setPointerCapture(event.pointerId);
    moveCamera({ x: grip.cameraX + dx, y: grip.cameraY + dy });
  });
}

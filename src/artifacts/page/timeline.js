// The last run: its statuses, and what each thread did when.

import { badge, html, muted, table } from "./dom.js";
import { grouped, nodeLink, site, subjectIndexes } from "./site.js";

const MOST_ROWS = 300;
const MOST_BARS = 5000;
const WORST_FIRST = ["error", "runtime error", "fail", "partial success", "warn", "skipped"];

/** @param {Outcome} outcome */
const elapsed = ({ span }) => (span ? span[1] - span[0] : 0);

/** @param {number} ms */
const timeText = (ms) =>
  ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`;

/** @param {Outcome} outcome */
export const durationOf = (outcome) => (outcome.span ? timeText(elapsed(outcome)) : "");

/** @param {Outcome} outcome */
const mildness = ({ status }) =>
  WORST_FIRST.includes(status) ? WORST_FIRST.indexOf(status) : WORST_FIRST.length;

/** @returns {(Node | null)[]} */
export function lastRun() {
  if (!site.run) {
    const advice = "No run is on record. Run `pintail build`, then generate the docs again.";
    return [html("h2", {}, ["Last run"]), muted(advice)];
  }
  const { command, target, finished } = site.run;
  const ranked = [...site.run.outcomes].sort(
    (a, b) => mildness(a) - mildness(b) || elapsed(b) - elapsed(a),
  );
  const facts = [
    command,
    target && `target ${target}`,
    finished && new Date(finished).toLocaleString(),
  ];
  const counts = [...grouped(ranked, (outcome) => outcome.status)].map(([status, { length }]) =>
    badge(status, `${length.toLocaleString()} ${status}`),
  );
  const rows = ranked
    .slice(0, MOST_ROWS)
    .map((outcome) => [
      badge(outcome.status),
      linked(outcome, outcome.name),
      html("span", { class: "time" }, [durationOf(outcome)]),
      html("span", { class: "message" }, [outcome.message]),
    ]);
  const unlisted = ranked.length - rows.length;
  return [
    html("h2", {}, ["Last run"]),
    html("p", {}, [muted(facts.filter(Boolean).join(" · "))]),
    html("div", { class: "chips" }, counts),
    timeline(ranked),
    html("h3", {}, ["Problems first, then the slowest"]),
    table(["Status", "Node", "Time", "Message"], rows),
    unlisted > 0 ? muted(`${unlisted.toLocaleString()} more are in run_results.json.`) : null,
  ];
}

/** The subject that each test is listed under. */
const testedBy = new Map(
  site.subjects.flatMap(({ id, tests }) => tests.map((test) => [test.id, id])),
);

/** @type {(outcome: Outcome, text: string) => HTMLElement} */
function linked({ id }, text) {
  const subject = subjectIndexes.has(id) ? id : testedBy.get(id);
  return subject ? nodeLink(subject, [text]) : html("span", {}, [text]);
}

/** @param {Outcome[]} ranked */
function timeline(ranked) {
  const timed = ranked.flatMap((it) => (it.span ? [{ ...it, span: it.span }] : []));
  if (timed.length === 0) return null;
  const start = timed.reduce((first, { span }) => Math.min(first, span[0]), Infinity);
  const length = timed.reduce((last, { span }) => Math.max(last, span[1] - start), 0.1);
  /** @param {typeof timed[number]} outcome */
  const bar = (outcome) => {
    const share = elapsed(outcome) / length;
    const element = linked(outcome, share > 0.04 ? outcome.name : "");
    element.className = "bar";
    element.dataset.status = outcome.status;
    element.title = `${outcome.name}: ${outcome.status}, ${durationOf(outcome)}`;
    element.style.left = `${(100 * (outcome.span[0] - start)) / length}%`;
    element.style.width = `${100 * share}%`;
    return element;
  };
  // Reversed, so that problems are painted last and nothing covers them.
  const threads = [...grouped(timed.slice(0, MOST_BARS).reverse(), (outcome) => outcome.thread)];
  threads.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  const lanes = threads.flatMap(([thread, its]) => [
    muted(thread),
    html("div", { class: "lane" }, its.map(bar)),
  ]);
  const ticks = [0, 1, 2, 3, 4].map((quarter) =>
    muted(quarter ? timeText((length * quarter) / 4) : "0"),
  );
  return html("div", { id: "timeline" }, [
    ...lanes,
    html("span"),
    html("div", { class: "axis" }, ticks),
  ]);
}

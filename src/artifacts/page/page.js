// The page as a whole: its switches, its search, and redrawing when the address changes.
// mod.rs joins these modules into one, so an import takes one line and top-level names are unique.

import { detailsOf } from "./details.js";
import { badge, byId, fill, html, muted, prose } from "./dom.js";
import { icon, listenToGraph, showGraph } from "./graph.js";
import { buildOf, go, grouped, nodeLink, outcomeOf, readState, site } from "./site.js";
import { lastRun } from "./timeline.js";

const MOST_RESULTS = 300;

/** Each view's title, by the id of its section. */
const VIEWS = new Map([
  ["lineage", "Lineage"],
  ["run", "Last run"],
]);
if (site.overview) VIEWS.set("overview", "Overview");

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

const searchable = site.subjects
  .map((subject, at) => {
    const columns = subject.columns.flatMap((column) => [column.name, column.description]);
    const words = [subject.name, subject.file, subject.description, ...subject.tags, ...columns];
    const text = words
      .join(" ")
      .replace(/<[^>]*>/g, "")
      .toLowerCase();
    return { subject, at, name: subject.name.toLowerCase(), text };
  })
  .filter(({ subject }) => subject.isListed);
const byName = new Intl.Collator("en", { numeric: true }).compare;
searchable.sort((a, b) => byName(a.name, b.name));

/**
 * What holds every word of the query, under headings: matches by name come first.
 * @param {string} query
 */
function search(query) {
  const words = query.split(/\s+/).filter(Boolean);
  if (words.length === 0) {
    const folders = grouped(searchable, ({ subject }) => {
      const folder = subject.file.replace(/\/?[^/]*$/, "");
      const prefix = subject.package === site.project ? "" : `${subject.package}: `;
      return subject.kind === "source" ? "sources" : prefix + folder;
    });
    return [...folders].sort(([a], [b]) => byName(a, b));
  }
  /** @param {string} text */
  const holdsAll = (text) => words.every((word) => text.includes(word));
  const found = searchable.filter(({ text }) => holdsAll(text));
  /** @param {{name: string}} entry */
  const rank = ({ name }) =>
    [name === query, name.startsWith(query), holdsAll(name), true].indexOf(true);
  found.sort((a, b) => rank(a) - rank(b));
  return [
    ...grouped(found, ({ name }) =>
      holdsAll(name) ? "by name" : "by description, column, tag or path",
    ),
  ];
}

function showResults() {
  const { target, selected } = readState();
  const sections = search(searchBox.value.trim().toLowerCase());
  const mostInEach = Math.max(5, Math.floor(MOST_RESULTS / sections.length));
  const isCut = sections.flatMap(([, entries]) => entries).length > MOST_RESULTS;
  const rows = sections.flatMap(([heading, entries]) => {
    const links = (isCut ? entries.slice(0, mostInEach) : entries).map(({ subject, at }) => {
      const status = outcomeOf(subject.id, target)?.status;
      const link = nodeLink(subject.id, [
        icon(buildOf(target, at)?.form ?? "other"),
        html("span", { class: "label", title: subject.name }, [subject.name]),
        status ? badge(status, "") : null,
      ]);
      link.ariaCurrent = `${at === selected}`;
      return link;
    });
    const more = entries.length - links.length;
    const rest = more > 0 ? muted(`Search to find ${more.toLocaleString()} more`) : null;
    return [html("h3", {}, [heading]), ...links, rest];
  });
  fill(byId("results"), rows.length > 0 ? rows : [muted("Nothing matches.")]);
}

/** @type {(key: string, choices: [string, string][]) => HTMLElement[]} */
const switchOf = (key, choices) =>
  choices.map(([value, title]) => {
    const button = html("button", { type: "button", value }, [title]);
    button.addEventListener("click", () => go({ [key]: value }));
    return button;
  });

/** @type {(id: string, value: string) => void} */
function press(id, value) {
  for (const button of byId(id).querySelectorAll("button")) {
    button.ariaPressed = `${button.value === value}`;
  }
}

function showPage() {
  const { view: wanted, target, selected, isFocused } = readState();
  const view = VIEWS.has(wanted) ? wanted : "lineage";
  press("views", view);
  press("targets", target.name);
  for (const id of VIEWS.keys()) byId(id).hidden = id !== view;
  byId("focus").ariaPressed = `${isFocused}`;
  byId("focus").toggleAttribute("disabled", selected === undefined);
  byId("details").hidden = selected === undefined;
  fill(byId("details"), selected === undefined ? [] : detailsOf(selected, target));
  showResults();
  if (view === "lineage") showGraph(target, selected, isFocused);
  if (view === "run" && !byId("run").hasChildNodes()) fill(byId("run"), lastRun());
}

/** @param {MouseEvent} event */
function onClick(event) {
  if (!(event.target instanceof Element) || event.ctrlKey || event.metaKey) return;
  const node = event.target.closest("[data-node]")?.getAttribute("data-node");
  if (node) {
    event.preventDefault();
    byId("details").scrollTo(0, 0);
    go({ node });
  } else if (event.target.id === "close") {
    go({ node: null, focus: null });
  } else if (event.target.id === "focus") {
    go({ focus: readState().isFocused ? null : "on" });
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.target === searchBox) {
    if (event.key === "Enter") byId("results").querySelector("a")?.click();
  } else if (event.key === "/") {
    event.preventDefault();
    searchBox.focus();
  } else if (event.key === "Escape") {
    go({ node: null, focus: null });
  }
}

document.title = `${site.project} · pintail docs`;
byId("project").textContent = site.project;
fill(byId("views"), switchOf("view", [...VIEWS]));
fill(
  byId("targets"),
  switchOf(
    "target",
    site.targets.map(({ name }) => [name, name]),
  ),
);
fill(byId("overview"), [prose(site.overview)]);
searchBox.addEventListener("input", showResults);
document.addEventListener("click", onClick);
document.addEventListener("keydown", onKey);
window.addEventListener("hashchange", showPage);
listenToGraph();
showPage();

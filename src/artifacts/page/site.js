// The project's data, and the state of the page, which lives in its address.

import { byId, html } from "./dom.js";

/** @type {Site} */
export const site = JSON.parse(byId("content").textContent ?? "");

export const subjectIndexes = new Map(site.subjects.map((subject, at) => [subject.id, at]));
const outcomes = new Map(site.run?.outcomes.map((outcome) => [outcome.id, outcome]));

/**
 * What the last run says of a node, if that run was for this target. dbt names none for the default.
 * @type {(id: string, target: Target) => Outcome | undefined}
 */
export const outcomeOf = (id, target) =>
  (site.run?.target ?? site.current) === target.name ? outcomes.get(id) : undefined;

/** Each target's builds, by subject. */
const builds = new Map(
  site.targets.map((target) => [target, new Map(target.builds.map((it) => [it.subject, it]))]),
);

/** @type {(target: Target, subject: number) => Build | undefined} */
export const buildOf = (target, subject) => builds.get(target)?.get(subject);

export function readState() {
  const address = new URLSearchParams(location.hash.slice(1));
  /** @param {string | null} name */
  const named = (name) => site.targets.find((target) => target.name === name);
  const selected = subjectIndexes.get(address.get("node") ?? "");
  return {
    view: address.get("view") ?? "lineage",
    target: named(address.get("target")) ?? named(site.current) ?? site.targets[0],
    selected,
    isFocused: address.has("focus") && selected !== undefined,
  };
}

/** @param {Record<string, string | null>} changes Null removes a key. */
export function go(changes) {
  const address = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) address.delete(key);
    else address.set(key, value);
  }
  location.hash = `${address}`;
}

/**
 * A link that selects a node. A plain click also keeps the rest of the state: see page.js.
 * @type {(id: string, children: (Node | string | null)[]) => HTMLElement}
 */
export const nodeLink = (id, children) =>
  html("a", { href: `#${new URLSearchParams({ node: id })}`, "data-node": id }, children);

/**
 * @template T, K
 * @param {Iterable<T>} items
 * @param {(item: T) => K} keyOf
 */
export function grouped(items, keyOf) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/**
 * A subject with its ancestors and descendants, nearest first.
 * @param {Target} target
 * @param {number} subject
 */
export function lineageOf(target, subject) {
  const edges = target.builds.flatMap((it) => it.parents.map((parent) => [parent, it.subject]));
  const edgesFrom = grouped(edges, ([parent]) => parent);
  const distances = new Map([[subject, 0]]);
  /** @param {(from: number) => number[] | undefined} neighbours */
  const spread = (neighbours) => {
    const reached = new Map([[subject, 0]]);
    for (const [from, distance] of reached) {
      distances.set(from, distance);
      for (const next of neighbours(from) ?? []) {
        if (!reached.has(next)) reached.set(next, distance + 1);
      }
    }
  };
  spread((from) => buildOf(target, from)?.parents);
  spread((from) => edgesFrom.get(from)?.map(([, child]) => child));
  return [...distances].sort((a, b) => a[1] - b[1]).flatMap(([it]) => buildOf(target, it) ?? []);
}

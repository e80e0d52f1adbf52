// Making elements. Text is never parsed as markup, except by `prose`.

/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {Node | string | null} Child */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  return fill(element, children);
}

/**
 * Replaces an element's children, of which there may be too many to pass as arguments.
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
export function fill(element, children) {
  element.replaceChildren();
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @type {(tag: string, attributes?: Attributes, children?: Child[]) => HTMLElement} */
export const html = (tag, attributes = {}, children = []) =>
  filled(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, children?: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, children = []) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} safeHtml What markdown.rs made of a description. */
export function prose(safeHtml) {
  const element = html("div", { class: "prose" });
  element.innerHTML = safeHtml;
  return element;
}

/** @type {(headings: string[], rows: Child[][]) => HTMLElement} */
export function table(headings, rows) {
  /** @type {(tag: string, cells: Child[]) => HTMLElement} */
  const row = (tag, cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html(tag, {}, [cell])),
    );
  return html("table", {}, [row("th", headings), ...rows.map((cells) => row("td", cells))]);
}

/** @type {(text: string) => HTMLElement} */
export const muted = (text) => html("span", { class: "muted" }, [text]);

/** @type {(status: string, text?: string) => HTMLElement} */
export const badge = (status, text = status) =>
  html("span", { class: "badge", "data-status": status, title: status }, [text]);

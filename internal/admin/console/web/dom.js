// @ts-check
// Builds DOM nodes, and patches the page to match them, so that focus, selection and scrolling outlast an update.
// A string always becomes a text node.

/** @typedef {Node | string | number | null | undefined | false} Leaf */
/** @typedef {Leaf | (Leaf | (Leaf | Leaf[])[])[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Props */

const svgTags = new Set(["svg", "path", "line", "rect"]);

/** @type {WeakMap<Node, Props>} */
const propsOf = new WeakMap();

/**
 * Returns an element. A tag may have classes, as in "td.number". Props are attributes, but for handlers such as
 * onclick, value, and paint, which is called with a canvas after each update.
 * @param {string} tag
 * @param {?Props} [props]
 * @param {...Child} children
 */
export function h(tag, props, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = svgTags.has(name) ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  element.append(...nodesOf(children));
  assign(element, { ...props, class: [...classes, props?.class].filter(Boolean).join(" ") || null });
  return element;
}

/** @param {Child[]} children */
function nodesOf(children) {
  return children.flat(3).flatMap((child) => {
    if (child === null || child === undefined || child === false || child === "") return [];
    return child instanceof Node ? child : document.createTextNode(String(child));
  });
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {Props} props
 */
function assign(element, props) {
  const before = propsOf.get(element) ?? {};
  propsOf.set(element, props);
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (name === "paint" || (value === before[name] && name !== "value")) continue;
    if (name.startsWith("on")) Reflect.set(element, name, value ?? null);
    else if (name === "value") Reflect.get(element, name) !== value && Reflect.set(element, name, value);
    else if (name === "style") element.style.cssText = String(value ?? "");
    else if (value === null || value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
}

/** @param {Node} node */
function identity(node) {
  return `${node.nodeName} ${propsOf.get(node)?.["data-key"] ?? ""}`;
}

/**
 * Keeps the nodes that have the name and the data-key of a wanted one.
 * @param {Node} parent
 * @param {Node[]} wanted
 */
function patch(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const node of parent.childNodes) {
    const alike = unused.get(identity(node)) ?? [];
    unused.set(identity(node), alike);
    alike.push(node);
  }
  const kept = wanted.map((node) => unused.get(identity(node))?.shift());
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  wanted.forEach((model, i) => {
    const node = kept[i] ?? model;
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (node === model) return;
    if (node instanceof HTMLElement || node instanceof SVGElement) {
      patch(node, [...model.childNodes]);
      assign(node, propsOf.get(model) ?? {});
    } else if (node.nodeValue !== model.nodeValue) {
      node.nodeValue = model.nodeValue;
    }
  });
}

/**
 * Makes an element's children the given ones.
 * @param {Element} root
 * @param {...Child} children
 */
export function render(root, ...children) {
  patch(root, nodesOf(children));
  for (const canvas of root.querySelectorAll("canvas")) {
    const paint = propsOf.get(canvas)?.paint;
    if (typeof paint === "function") paint(canvas);
  }
}

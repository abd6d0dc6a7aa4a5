// Building and updating elements. A string is only ever made a text node, so nobody's text can become markup.

const SVG_TAGS = new Set(["svg", "path"]);

/** `h("a.big", { href }, "text", child)`. The properties may be left out, and children that are not there are. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const { key, style, class: more, ...properties } = children[0]?.constructor === Object ? children.shift() : {};
  element.classList.add(...[classes, more].flat().filter(Boolean));
  element.key = key;
  element.handlers = {};
  // The content security policy forbids the attribute.
  for (const [name, value] of Object.entries(style ?? {})) element.style.setProperty(name, value);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element[name] = element.handlers[name] = value;
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of nodes(children)) element.append(child);
  return element;
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}

function nodes(children) {
  const present = children.flat(Infinity).filter(isPresent);
  return present.map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

/**
 * Makes `parent` hold `children` by changing only what differs, which keeps the focus, the selection and the scroll.
 * An element with a `key` is never reused for another, so a button under the pointer does not change its meaning.
 */
export function update(parent, ...children) {
  const wanted = nodes(children);
  const keys = new Set(wanted.map((node) => node.key));
  const keyed = new Map();
  for (const old of [...parent.childNodes].filter((node) => node.key !== undefined)) {
    if (keys.has(old.key)) keyed.set(old.key, old);
    else old.remove();
  }
  let next = parent.firstChild;
  for (const node of wanted) {
    const old = keyed.get(node.key) ?? next;
    const kept = old?.nodeName === node.nodeName && old.key === node.key ? patch(old, node) : node;
    if (kept === next) next = next.nextSibling;
    else parent.insertBefore(kept, next);
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patch(old, node) {
  if (old === node) return old;
  if (old instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = node.style.cssText;
    else old.setAttribute(name, value);
  }
  for (const name in { ...old.handlers, ...node.handlers }) old[name] = node.handlers[name] ?? null;
  old.handlers = node.handlers;
  update(old, [...node.childNodes]);
  return old;
}

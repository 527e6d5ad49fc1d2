// Makes elements, and updates the page in place. Text only ever enters it as text nodes.

export const byId = (id) => document.getElementById(id);

const filled = (node, attributes, children) => {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child || child === 0));
  return node;
};

/** `attributes` may be just a class. Children that are false, null or empty are left out. */
export function element(tag, attributes, ...children) {
  const named = typeof attributes === "string" ? attributes && { class: attributes } : attributes;
  return filled(document.createElement(tag), named || {}, children);
}

export function shape(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Each of `rows` is the cells of a row. */
export function table(titles, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  const head = element("thead", "", row("th", titles));
  return element("table", "", head, element("tbody", "", ...rows.map((cells) => row("td", cells))));
}

/**
 * Gives `parent` these children, by changing the nodes that it has. Focus, scrolling and open
 * details therefore last, and a part of the page in which text is selected stands still.
 */
export function update(parent, ...children) {
  const selection = getSelection();
  const held = !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(parent);
  parent.classList.toggle("held", held);
  if (!held) updateChildren(parent, element("div", "", ...children));
}

/** Lets a part that stands still follow the user's next choice. */
export function dropSelection() {
  if (!document.activeElement.matches("input")) getSelection().removeAllRanges();
}

function updateChildren(parent, wanted) {
  const alike = (one, other) => one.nodeName === other.nodeName && one.dataset?.id === other.dataset?.id;
  const children = [...wanted.childNodes];
  const unused = [...parent.childNodes];
  const nodes = children.map((child) => {
    const place = unused.findIndex((old) => alike(old, child));
    return place < 0 ? child : updateNode(unused.splice(place, 1)[0], child);
  });
  for (const old of unused) old.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function updateNode(old, wanted) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== wanted.data) old.data = wanted.data;
  } else if (old.nodeName !== "FIGURE") {
    // A figure is drawn by its chart, and `open` is the user's own choice.
    for (const name of new Set([...old.getAttributeNames(), ...wanted.getAttributeNames()])) {
      const value = wanted.getAttribute(name);
      if (name === "open" || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    updateChildren(old, wanted);
  }
  return old;
}

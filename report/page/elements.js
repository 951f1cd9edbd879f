// Building the page. Strings only ever become text nodes and attributes' values, so that no name
// from a profile is read as markup.

function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  for (const child of children.flat(Infinity)) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const section = (id, title, note, ...content) =>
  html("section", { id }, html("h2", {}, title), html("span", { class: "note" }, note), content);

// `parts` are {colour, label, share}, where a colour is a class of the style sheet.
const stack = (parts) =>
  html("div", { class: "stack" }, parts.map(({ colour, label, share }) =>
    html("i", { class: colour, title: label, style: `width: ${100 * Math.max(share, 0)}%` })));

const legend = (parts) =>
  html("div", { class: "legend note" }, parts.map(({ colour, label }) =>
    html("span", {}, html("i", { class: colour }), label)));

// Clicking a node anywhere marks it everywhere.
function markChosenNode(event) {
  const clicked = event.target.closest("[data-node]");
  if (!clicked) return;
  const name = clicked.classList.contains("chosen") ? null : clicked.dataset.node;
  for (const element of document.querySelectorAll("[data-node]"))
    element.classList.toggle("chosen", element.dataset.node === name);
}

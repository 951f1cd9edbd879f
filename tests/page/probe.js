// Added to the end of a page. It uses the page as a reader would, and leaves what it saw as JSON.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const rowNames = () => all("#nodes tbody tr").map((row) => row.cells[0].textContent);

function afterSortingBy(title) {
  all("#nodes th button").find((button) => button.textContent === title)?.click();
  return rowNames();
}

function boxOf(node) {
  const { left, right, top, bottom } = node.querySelector("rect").getBoundingClientRect();
  const fill = getComputedStyle(node.querySelector("rect")).fill.match(/\d+/g).map(Number);
  // Red first rises with heat, so once it is rounded, a sum of all three can step back by 1.
  return { name: node.dataset.node, left, right, top, bottom, brightness: fill[1] + fill[2] };
}

const seen = {
  title: document.querySelector("h1").textContent,
  sections: all("section").map((each) => each.id),
  findings: all("#findings li").map((item) => item.textContent),
  boxes: all("#graph .node").map(boxOf),
  edges: all("#graph .edge").length,
  spans: all("#timeline .span").map((span) => span.dataset.node),
  rows: rowNames(),
  onGpus: all("#gpus tbody tr").map((row) => row.cells[0].textContent),
  byName: afterSortingBy("node"),
  byNameAgain: afterSortingBy("node"),
  byMemory: afterSortingBy("memory"),
  tags: [...new Set(all("body *").map((element) => element.localName))],
  badNumbers: all("header, main").some((part) => /NaN|Infinity|undefined/.test(part.outerHTML)),
  overflows: document.documentElement.scrollWidth > innerWidth,
  requests: performance.getEntriesByType("resource").length,
};
document.querySelector("#nodes tbody tr")?.click();
seen.chosen = all("#graph .chosen").map((node) => node.dataset.node);
document.body.replaceChildren(`SEEN ${encodeURIComponent(JSON.stringify(seen))} END`);

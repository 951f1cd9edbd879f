// The page's head and findings, and the order of its sections.

function pageHeader({ graph, steps, rows, seconds, threads, machine, time }) {
  const figure = (value, what) => html("div", { class: "figure" }, html("b", {}, value), html("span", { class: "note" }, what));
  return html("header", {},
    html("div", {}, html("h1", {}, graph || "Profile"), html("span", { class: "note" },
      `Weft profile: ${sayWhole(steps)} step${steps === 1 ? "" : "s"} in ${saySeconds(seconds)} on ` +
      `${sayWhole(threads)} thread${threads === 1 ? "" : "s"}${machine.kernels && `, with ${machine.kernels} kernels`}`)),
    figure(saySeconds(ratio(seconds, steps)), "a step"),
    rows ? figure(sayWhole(ratio(rows, seconds)), "rows a second") : [],
    figure(sayShare(ratio(time.nodes, time.worker_seconds)), "workers busy"));
}

// A finding starts with its kind, and has nodes' names between backticks.
function drawFinding({ kind, text }) {
  const lead = text.startsWith(`${kind}:`) ? `${kind}:` : "";
  return html("li", {}, html("strong", {}, lead),
    text.slice(lead.length).split("`").map((part, i) => (i % 2 ? html("code", { "data-node": part }, part) : part)));
}

const findingsSection = ({ findings }) => section("findings", "Findings", "", html("ol", {}, findings.map(drawFinding)));

function showProfile(profile) {
  const sections = [
    [findingsSection, profile.findings],
    [graphSection, profile.nodes],
    [timelineSection, profile.timeline.spans],
    [gpusSection, profile.gpus],
    [nodesSection, profile.nodes],
    [opsSection, profile.ops],
    [tablesSection, profile.tables],
    [inputSection, profile.input.sources],
    [workersSection, profile.workers],
    [pathSection, profile.critical_path.nodes],
  ];
  const drawn = sections.filter(([, items]) => items.length).map(([draw]) => draw(profile));
  document.body.append(pageHeader(profile), html("main", {}, drawn));
  document.addEventListener("click", markChosenNode);
}

showProfile(readProfile(document.getElementById("profile").textContent));

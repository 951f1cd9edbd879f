// The graph, coloured by time.

const BOX_HEIGHT = 38, LONGEST_LABEL = 22, SMALLEST_SCALE = 0.75;

// From near white through amber to deep red, as `heat` goes from 0 to 1.
function heatColour(heat) {
  const colours = [[247, 248, 250], [254, 232, 178], [251, 176, 92], [226, 96, 43], [168, 32, 26]];
  const place = heat * (colours.length - 1), low = Math.min(Math.floor(place), colours.length - 2);
  const mix = (from, i) => Math.round(from + (colours[low + 1][i] - from) * (place - low));
  return `rgb(${colours[low].map(mix)})`;
}

function describeNode(node, profile) {
  const perStep = (seconds) => saySeconds(ratio(seconds, profile.steps));
  return [
    `${node.name} (${node.op})`,
    `${perStep(node.seconds)} a step`,
    ...PHASES.filter((phase) => node[`${phase}_seconds`]).map((phase) => `  ${phase}: ${perStep(node[`${phase}_seconds`])}`),
    ...(node.gpu_seconds ? [`${perStep(node.gpu_seconds)} more on ${node.device}`] : []),
    ...(node.copy_seconds ? [`${perStep(node.copy_seconds)} more copying ${sayBytes(ratio(node.copied_bytes, profile.steps))}`] : []),
    ...(node.fused.length ? [`includes ${node.fused.join(", ")}`] : []),
    ...(node.fused_into ? [`runs as part of ${node.fused_into}`] : []),
  ].join("\n");
}

function makeBoxes(profile) {
  const boxes = new Map(), ruler = document.createElement("canvas").getContext("2d");
  const widthOf = (text, font) => Object.assign(ruler, { font }).measureText(text).width;
  for (const node of profile.nodes) {
    const label = sayName(node.name, LONGEST_LABEL);
    const time = wholeTime(node)
      ? `${saySeconds(ratio(wholeTime(node), profile.steps))} \u00b7 ${sayShare(ratio(wholeTime(node), profile.nodeSeconds + profile.gpuSeconds))}`
      : node.fused_into ? "fused" : sayName(node.op, LONGEST_LABEL);
    const width = 14 + Math.max(widthOf(label, "600 12px system-ui"), widthOf(time, "11px system-ui"));
    const inputs = node.inputs.map((name) => boxes.get(name)).filter(Boolean);
    boxes.set(node.name, { node, label, time, width, height: BOX_HEIGHT, inputs });
  }
  return [...boxes.values()];
}

function drawBox({ node, label, time, x, y, width, height }, heat, profile) {
  const classes = `node${heat > 0.7 ? " hot" : ""}${node.fused_into ? " fused" : ""}`;
  return svg("g", { class: classes, "data-node": node.name, transform: `translate(${x} ${y})` },
    svg("title", {}, describeNode(node, profile)),
    svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: 6, fill: heatColour(heat) }),
    svg("text", { class: "name", y: -3 }, label),
    svg("text", { class: "time", y: 12 }, time));
}

function drawEdge(stops, isCritical) {
  let path = `M${stops[0].x} ${stops[0].y}`;
  for (let i = 1; i < stops.length; i++) {
    const from = stops[i - 1], to = stops[i];
    const start = from.x + from.reach, end = to.x - to.reach, middle = (start + end) / 2;
    path += `H${start}C${middle} ${from.y} ${middle} ${to.y} ${end} ${to.y}H${to.x}`;
  }
  return svg("path", { class: isCritical ? "edge critical" : "edge", d: path });
}

// A node that was fused is on the path where the node that runs it is.
function criticalEdgeTest(profile) {
  const links = profile.critical_path.nodes, pair = (a, b) => JSON.stringify([a, b]);
  const pairs = new Set(links.flatMap((link, i) => [link, links[i + 1] ?? link].map((to) => pair(link.name, to.name))));
  const runner = ({ node }) => node.fused_into || node.name;
  return (stops) => pairs.has(pair(runner(stops[0]), runner(stops.at(-1))));
}

function graphSection(profile) {
  const boxes = makeBoxes(profile), { edges, width, height } = layOut(boxes);
  const slowest = most(profile.nodes, wholeTime), isCritical = criticalEdgeTest(profile);
  const style = `width: 100%; min-width: ${SMALLEST_SCALE * width}px; max-width: ${width}px`;
  return section("graph", "Graph",
    "Each node's time in a step, with its backward and fused work. Darker is slower, and the thick line is the critical path.",
    html("div", { class: "scroll" }, svg("svg", { viewBox: `0 0 ${width} ${height}`, style },
      edges.filter((stops) => !isCritical(stops)).map((stops) => drawEdge(stops, false)),
      edges.filter(isCritical).map((stops) => drawEdge(stops, true)),
      boxes.map((box) => drawBox(box, ratio(Math.max(wholeTime(box.node), 0), slowest), profile)))));
}

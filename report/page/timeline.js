// What each thread did in one step.

const TIMELINE_WIDTH = 1200, TRACK_LABELS = 110, TRACK_HEIGHT = 28, AXIS_HEIGHT = 18, LETTER_WIDTH = 6;
const SPAN_PHASES = ["wait", "read", "ahead", "forward", "backward", "update"];

// Round times, about ten at most.
function ticks(seconds) {
  const power = 10 ** Math.floor(Math.log10(seconds / 10));
  const step = [1, 2, 5, 10].find((factor) => factor * power * 10 >= seconds) * power;
  return Array.from({ length: Math.ceil((0.96 * seconds) / step) }, (_, i) => i * step);
}

// A worker that did nothing has a track too.
function listTracks(profile) {
  const workers = profile.workers.map((worker) => `worker ${worker.thread}`);
  return [...new Set([...workers, ...profile.timeline.spans.map((span) => span.track)])];
}

function drawSpan(span, x, width, top) {
  const colour = SPAN_PHASES.includes(span.phase) ? span.phase : "other";
  const label = [span.name, span.name.split("/").at(-1)].find((text) => text.length * LETTER_WIDTH + 5 <= width);
  return svg("g", { class: `span ${colour}`, "data-node": span.name },
    svg("title", {}, `${span.name}\n${span.phase}: ${saySeconds(span.end - span.begin)}`),
    svg("rect", { x, y: top + 2, width: Math.max(width, 1), height: TRACK_HEIGHT - 4, rx: 2 }),
    label ? svg("text", { x: x + 4, y: top + 18 }, label) : []);
}

function timelineSection(profile) {
  const { step, seconds, spans } = profile.timeline;
  if (!(seconds >= 1e-9)) return [];
  const tracks = listTracks(profile), height = AXIS_HEIGHT + tracks.length * TRACK_HEIGHT;
  const topOf = (track) => AXIS_HEIGHT + tracks.indexOf(track) * TRACK_HEIGHT;
  const xOf = (time) => TRACK_LABELS + (time / seconds) * (TIMELINE_WIDTH - TRACK_LABELS);
  const phases = SPAN_PHASES.filter((phase) => spans.some((span) => span.phase === phase));
  return section("timeline", "One step",
    `Step ${sayWhole(step)} took ${saySeconds(seconds)}, which is near the median. Work ahead is for later batches.`,
    html("div", { class: "scroll" }, svg("svg", { viewBox: `0 0 ${TIMELINE_WIDTH} ${height}`, style: "min-width: 900px" },
      ticks(seconds).map((time) => [
        svg("line", { x1: xOf(time), x2: xOf(time), y1: 2, y2: height }),
        svg("text", { x: xOf(time) + 4, y: 12 }, saySeconds(time))]),
      tracks.map((track) => svg("text", { y: topOf(track) + 18 }, sayName(track, 16))),
      spans.map((span) => drawSpan(span, xOf(span.begin), xOf(span.end) - xOf(span.begin), topOf(span.track))))),
    legend(phases.map((phase) => ({ colour: phase, label: phase }))));
}

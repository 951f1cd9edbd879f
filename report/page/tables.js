// Tables that sort by any column.

// A column's `value` is a row's key or a function of the row, and `say` shows that value.
const column = (title, value, say) => ({ title, say, valueOf: typeof value === "string" ? (row) => row[value] : value });
const textColumn = (title, value) => ({ ...column(title, value, (text) => text), isText: true });

function drawRow(row, columns, node) {
  return html("tr", node === undefined ? {} : { "data-node": node }, columns.map(({ valueOf, say, isText }) =>
    html("td", isText ? { class: "text", title: valueOf(row) } : {}, say(valueOf(row), row))));
}

// `nodeKey` is the key of the node that a row is about, and `sortedBy` the title of a column.
function sortableTable(rows, columns, { nodeKey, sortedBy } = {}) {
  const lines = rows.map((row) => ({ row, element: drawRow(row, columns, row[nodeKey]) }));
  const body = html("tbody", {}, lines.map((line) => line.element));
  const heads = columns.map(({ title, isText }) => html("th", isText ? { class: "text" } : {}, html("button", {}, title)));
  const collator = new Intl.Collator("en", { numeric: true });
  const sort = (index) => {
    const { valueOf, isText } = columns[index], before = heads[index].getAttribute("aria-sort");
    const ascends = before ? before === "descending" : isText;
    const compare = isText ? collator.compare : (a, b) => a - b;
    lines.sort((a, b) => (ascends ? 1 : -1) * compare(valueOf(a.row), valueOf(b.row)));
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[index].setAttribute("aria-sort", ascends ? "ascending" : "descending");
    for (const line of lines) body.append(line.element);
  };
  heads.forEach((head, index) => head.addEventListener("click", () => sort(index)));
  if (sortedBy) sort(columns.findIndex(({ title }) => title === sortedBy));
  return html("div", { class: "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, heads)), body));
}

function workColumns(profile, rows) {
  const slowest = most(rows, (row) => row.seconds);
  const phasesOf = (row) => PHASES.map((phase) =>
    ({ colour: phase, label: `${phase}: ${saySeconds(row[`${phase}_seconds`])}`, share: ratio(row[`${phase}_seconds`], slowest) }));
  return [
    column("calls", "calls", sayCount),
    column("total", "seconds", saySeconds),
    column("share", (row) => ratio(row.seconds, profile.nodeSeconds), sayShare),
    column("phases", "seconds", (_, row) => stack(phasesOf(row))),
    column("median", "median_seconds", saySeconds),
    column("p99", "p99_seconds", saySeconds),
    column("queued", (row) => ratio(row.queue_seconds, row.calls), saySeconds),
    column("critical", (row) => ratio(row.critical_seconds, profile.critical_path.seconds), sayShare),
    column("GFLOP/s", "gflops", sayRate),
    column("GB/s", "gb_per_s", sayRate),
    column("memory", (row) => row.buffer_bytes + row.state_bytes, sayBytes),
  ];
}

function nodesSection(profile) {
  const perThread = (peak) => sayNumber(ratio(peak, profile.threads));
  const { peak_gflops, peak_gb_per_s } = profile.machine;
  return section("nodes", "By node",
    `Times are summed over threads. Rates are per thread, whose measured peaks are ${perThread(peak_gflops)} GFLOP/s and ${perThread(peak_gb_per_s)} GB/s from memory.`,
    sortableTable(profile.nodes, [textColumn("node", "name"), textColumn("op", "op"), ...workColumns(profile, profile.nodes)],
      { nodeKey: "name", sortedBy: "total" }),
    legend(PHASES.map((phase) => ({ colour: phase, label: phase }))));
}

function gpusSection({ gpus, nodes, steps, seconds, gpuSeconds }) {
  const part = (time) => `${saySeconds(ratio(time, steps))} a step (${sayShare(ratio(time, seconds))} of the time)`;
  const notes = gpus.map((gpu) => `${gpu.device} (${gpu.name}) runs kernels for ${part(gpu.gpu_seconds)} and copies for ${part(gpu.copy_seconds)}; ` +
    `its peaks are ${sayWhole(gpu.peak_gflops)} GFLOP/s and ${sayWhole(gpu.peak_gb_per_s)} GB/s.`);
  return section("gpus", "By node on GPUs", `${notes.join(" ")} The tables below have only the threads' time.`,
    sortableTable(nodes.filter((node) => gpuTime(node) > 0 || node.copied_bytes > 0), [
      textColumn("node", "name"),
      textColumn("device", "device"),
      column("share", (node) => ratio(gpuTime(node), gpuSeconds), sayShare),
      column("kernels", "gpu_seconds", saySeconds),
      column("GFLOP/s", "gpu_gflops", sayRate),
      column("GB/s", "gpu_gb_per_s", sayRate),
      column("copies", "copy_seconds", saySeconds),
      column("copied", "copied_bytes", sayBytes),
    ], { nodeKey: "name", sortedBy: "share" }));
}

const opsSection = (profile) =>
  section("ops", "By op", "", sortableTable(profile.ops,
    [textColumn("op", "op"), column("nodes", "nodes", sayWhole), ...workColumns(profile, profile.ops)], { sortedBy: "total" }));

function pathSection({ critical_path: path, steps }) {
  const whole = sum(path.nodes, (link) => link.seconds);
  return section("path", "Critical path",
    `${saySeconds(ratio(path.seconds, steps))} of a run's ${saySeconds(ratio(path.run_seconds, steps))}. These are its links in the step above.`,
    sortableTable(path.nodes.map((link, i) => ({ ...link, place: i + 1 })), [
      column("order", "place", sayWhole),
      textColumn("node", "name"),
      textColumn("phase", "phase"),
      column("time", "seconds", saySeconds),
      column("share", (link) => ratio(link.seconds, whole), sayShare),
    ], { nodeKey: "name" }));
}

function workersSection({ time, workers, transfers, group, steps }) {
  const parts = [["forward", "in nodes", time.nodes], ["wait", "waiting for input", time.input_wait], ["idle", "idle", time.idle],
    ...(time.gpu_wait ? [["backward", "waiting for a GPU", time.gpu_wait]] : []),
    ["update", "between runs", time.between_runs], ["other", "other", time.unaccounted]].map(([colour, what, seconds]) => {
    const share = ratio(seconds, time.worker_seconds);
    return { colour, share, label: `${sayShare(share)} ${what}` };
  });
  const perStep = (bytes) => (bytes ? sayBytes(ratio(bytes, steps)) : "nothing");
  return section("workers", "Workers",
    `A step moves ${perStep(transfers.numa_bytes)} between NUMA nodes, and ${perStep(transfers.device_bytes)} between devices.` +
      (group.size > 1 ? ` This is rank ${sayWhole(group.rank)} of ${sayWhole(group.size)}, which sends the others ${perStep(group.sent_bytes)}.` : ""),
    stack(parts), legend(parts),
    sortableTable(workers, [
      textColumn("thread", ({ thread }) => (thread ? sayWhole(thread) : "0 (caller)")),
      column("NUMA node", "numa_node", sayWhole),
      column("busy", "busy_seconds", saySeconds),
      column("idle", "idle_seconds", saySeconds),
      column("busy share", "busy_share", sayShare),
    ]));
}

const inputSection = ({ input, seconds }) =>
  section("input", "Input", `Runs waited ${saySeconds(input.wait_seconds)} for batches, ${sayShare(ratio(input.wait_seconds, seconds))} of the time.`,
    sortableTable(input.sources, [
      textColumn("source", "node"),
      column("waited for", "wait_seconds", saySeconds),
      column("reading", "read_seconds", saySeconds),
      column("preparing", "prepare_seconds", saySeconds),
    ], { nodeKey: "node" }));

const tablesSection = ({ tables }) =>
  section("tables", "Tables", "Distinct ids and misses are counted within each batch.",
    sortableTable(tables, [
      textColumn("table", "name"),
      column("rows", "rows", sayCount),
      column("memory", "bytes", sayBytes),
      column("ids read", "ids", sayCount),
      column("distinct", "distinct_share", sayShare),
      column("misses", "misses", sayCount),
      column("admitted", "admissions", sayCount),
      column("evicted", "evictions", sayCount),
    ], { nodeKey: "name" }));

// Reads the profile's JSON into a known shape. As in report.c, what is absent is 0, "" or empty.

const PHASES = ["ahead", "forward", "backward", "update"];

const figures = (keys) => Object.fromEntries(keys.split(" ").map((key) => [key, 0]));

const WORK_SHAPE = figures("calls seconds ahead_seconds forward_seconds backward_seconds update_seconds median_seconds " +
  "p99_seconds queue_seconds critical_seconds gflops gb_per_s buffer_bytes state_bytes " +
  "gpu_seconds gpu_gflops gpu_gb_per_s copy_seconds copied_bytes");

const PROFILE_SHAPE = {
  graph: "",
  ...figures("steps rows seconds threads"),
  machine: { kernels: "", ...figures("peak_gflops peak_gb_per_s") },
  findings: [{ kind: "", text: "" }],
  time: figures("worker_seconds nodes input_wait idle between_runs gpu_wait unaccounted"),
  input: { wait_seconds: 0, sources: [{ node: "", ...figures("wait_seconds read_seconds prepare_seconds") }] },
  nodes: [{ name: "", op: "", device: "", inputs: [""], fused: [""], fused_into: "", ...WORK_SHAPE }],
  ops: [{ op: "", nodes: 0, ...WORK_SHAPE }],
  critical_path: { ...figures("seconds run_seconds"), nodes: [{ name: "", phase: "", seconds: 0 }] },
  workers: [figures("thread numa_node busy_seconds idle_seconds busy_share")],
  gpus: [{ device: "", name: "", ...figures("peak_gflops peak_gb_per_s gpu_seconds copy_seconds") }],
  transfers: figures("numa_bytes device_bytes"),
  group: figures("rank size sent_bytes"),
  tables: [{ name: "", ...figures("rows bytes ids distinct_share misses admissions evictions") }],
  timeline: { ...figures("step seconds"), spans: [{ name: "", phase: "", track: "", ...figures("begin end") }] },
};

function conform(value, shape) {
  if (Array.isArray(shape)) return Array.isArray(value) ? value.map((item) => conform(item, shape[0])) : [];
  if (typeof shape !== "object") return typeof value === typeof shape ? value : shape;
  return Object.fromEntries(Object.entries(shape).map(([key, inner]) => [key, conform(value?.[key], inner)]));
}

const gpuTime = (node) => node.gpu_seconds + node.copy_seconds;
const wholeTime = (node) => node.seconds + gpuTime(node);

function readProfile(json) {
  const profile = conform(JSON.parse(json), PROFILE_SHAPE);
  return { ...profile, nodeSeconds: sum(profile.nodes, (node) => node.seconds), gpuSeconds: sum(profile.nodes, gpuTime) };
}

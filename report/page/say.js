// Figures as people read them, with the same digits as the text for a terminal.

function sayNumber(value) {
  const size = Math.abs(value);
  return value.toFixed(size === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

// The first unit is not divided.
function inUnits(value, step, units) {
  let unit = 0;
  for (; unit + 1 < units.length && Math.abs(value) >= 999.5; unit++) value /= step;
  return (unit ? sayNumber(value) : value.toFixed(0)) + units[unit];
}

const ratio = (part, whole) => (whole > 0 ? part / whole : 0);
const sum = (items, figure) => items.reduce((total, item) => total + figure(item), 0);
const most = (items, figure) => items.reduce((best, item) => Math.max(best, figure(item)), 0);

const sayWhole = (value) => Math.round(value).toLocaleString("en-US");
const sayCount = (value) => inUnits(value, 1000, ["", "k", "M", "G"]);
const saySeconds = (value) => (value ? inUnits(value * 1e9, 1000, [" ns", " \u00b5s", " ms", " s"]) : "0");
const sayBytes = (value) => (value ? inUnits(value, 1024, [" B", " KiB", " MiB", " GiB"]) : "0");
const sayRate = (value) => (value ? sayNumber(value) : "\u2013");
const sayShare = (share) => (100 * share).toFixed(share && Math.abs(share) < 0.0995 ? 1 : 0) + "%";

// Names within a block differ at their ends, so more of the end is kept.
function sayName(name, width) {
  const letters = [...name];
  if (letters.length <= width) return name;
  const head = Math.floor((width - 1) / 3);
  return [...letters.slice(0, head), "\u2026", ...letters.slice(head + 1 - width)].join("");
}

// Colors, and the ranges of axes and color bars.

const INK = "#1d2530";
const STOP_COLOR = "#e9b25f";
const COLORS = ["#1f5fae", "#d9622b", "#2a9060", "#a8479b", "#b38f00", "#2aa3b8", "#c43c4e", "#6b58c4", "#8a5a3c", "#6f7b88"];

const evenly = (colors) => colors.map((color, i) => [i / (colors.length - 1), color]);
const PALETTES = {
  level: "Viridis",
  signed: evenly(["#2166ac", "#67a9cf", "#d1e5f0", "#f7f7f7", "#fddbc7", "#ef8a62", "#b2182b"]),
  mass: evenly(["#eff4fa", "#c6dbef", "#6baed6", "#2171b5", "#08306b"]),
  backdrop: evenly(["#edf1f6", "#edf1f6"]),
  region: [[0, "#dbe7f5"], [0.5, "#dbe7f5"], [0.5, STOP_COLOR], [1, STOP_COLOR]],
};

const colorOf = (index) => (index < 0 ? INK : COLORS[index % COLORS.length]);

// Plotly reads tags and entities in any text, and %{...} in a template.
const plain = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);

// Returns the range to show of some values. It leaves out a thin spike, such as that of a utility at zero wealth,
// which would flatten all else, but not a mass that sits at one point. A range that is only a ripple is widened.
function extent(values, { palette, dots }) {
  const sorted = values.filter(Number.isFinite).sort();
  if (sorted.length === 0) return [0, 1];
  const at = (share) => sorted[Math.round(share * (sorted.length - 1))];
  let [lo, hi] = [at(0), at(1)];
  const [low, high] = [at(0.02), at(0.98)];
  const bulk = high - low;
  const keepSpikes = dots || (palette === "mass" && bulk < 1e-3 * hi);
  if (!keepSpikes && sorted.length > 50 && bulk > 1e-4 * Math.max(-low, high) && at(0.75) > at(0.25)) {
    if (low - lo > 3 * bulk) lo = low - bulk / 2;
    if (hi - high > 3 * bulk) hi = high + bulk / 2;
  }
  const size = Math.max(Math.abs(lo), Math.abs(hi));
  if (hi - lo > (palette === "signed" ? 1e-2 : 1e-9) * size) return [lo, hi];
  const margin = 0.1 * size || 1;
  return [lo - margin, hi + margin];
}

// Returns the color attributes of a heat map, which are the same in every frame.
function coloring(field) {
  if (field.palette === "region") return { colorscale: PALETTES.region, zmin: 0, zmax: 1 };
  const [lo, hi] = extent(field.scale ? Float64Array.from(field.scale) : field.values, field);
  if (field.palette === "mass" && lo > -0.02 * hi) return { colorscale: PALETTES.mass, zmin: 0, zmax: hi };
  const size = Math.max(-lo, hi);
  if (field.palette && Math.min(-lo, hi) > 0.02 * size) return { colorscale: PALETTES.signed, zmin: -size, zmax: size };
  return { colorscale: PALETTES.level, zmin: lo, zmax: hi };
}

// Returns the range of a curve's y axis, which holds the given frames.
function curveRange(field, axis, frames) {
  const curves = field.rival?.fitted ? [field.values, field.rival.values] : [field.values];
  const values = curves.flatMap((curve) => frames.flatMap((frame) => frameOf(field, curve, frame)));
  const [lo, hi] = extent(Float64Array.from(values, (x) => x ?? NaN), field);
  const margin = 0.06 * (hi - lo);
  return [(axis.zero ? Math.min(lo, 0) : lo) - margin, hi + margin];
}

// Returns the range for one of several densities. It holds them all, unless that would flatten this one.
function densityRange(frames, frame) {
  const heights = frames.map(([series]) => Math.max(...series.y));
  return [0, 1.06 * Math.min(Math.max(...heights), 2 * heights[frame])];
}


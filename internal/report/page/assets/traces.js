// Turns series and fields into Plotly's traces.

const STYLES = {
  line: (color) => ({ mode: "lines", line: { color, width: 2.2 } }),
  thin: (color) => ({ mode: "lines", line: { color, width: 1.1 }, opacity: 0.85 }),
  stairs: (color) => ({ mode: "lines", line: { color, width: 1.1, shape: "hv" }, opacity: 0.85 }),
  dashed: (color) => ({ mode: "lines", line: { color, width: 1.5, dash: "dash" } }),
  marked: (color) => ({ mode: "lines+markers", line: { color, width: 2 }, marker: { color, size: 5 } }),
  dots: (color) => ({ mode: "markers", marker: { color, size: 8, line: { color: "#fff", width: 1.2 } }, cliponaxis: false }),
  specks: (color) => ({ mode: "markers", marker: { color, size: 3 } }),
  area: (color) => ({ mode: "lines", line: { color, width: 2 }, fill: "tozeroy", fillcolor: color + "26" }),
  band: (color) => ({ mode: "lines", line: { width: 0 }, fill: "toself", fillcolor: color + "33", hoveron: "points" }),
  bars: (color) => ({ type: "bar", marker: { color }, textposition: "none" }),
};

const reading = (name, key) => `${plain(name)} = %{${key}:.6~g}`;

// Returns the lines of a hover label that say where a point is.
function whereabouts(panel) {
  return ["x", "y"].filter((key) => !panel[key].labels).map((key) => reading(panel[key].name || panel.title, key));
}

function seriesTrace(series, panel) {
  const name = plain(series.name ?? "");
  const lines = [...(series.notes ? ["%{text}"] : []), ...whereabouts(panel)];
  return {
    x: series.x,
    y: series.y,
    name,
    showlegend: name !== "",
    text: series.notes?.map(plain),
    hovertemplate: `${lines.join("<br>")}<extra>${name}</extra>`,
    ...STYLES[series.style ?? "line"](colorOf(series.color)),
  };
}

// Returns a faint copy of a curve, which stands for another position of a slider.
function ghostTrace(x, y) {
  return { x, y, mode: "lines", line: { color: "#aebbcb", width: 1 }, showlegend: false, hoverinfo: "skip" };
}

// Returns one frame of values, with null for each gap.
function frameOf(field, values, frame) {
  const size = field.x.length * (field.y?.length ?? 1);
  return Array.from(values.subarray(frame * size, (frame + 1) * size), (x) => (Number.isNaN(x) ? null : x));
}

function curveTraces(panel, frame, others) {
  const { field } = panel;
  const curve = (values, at) => frameOf(field, values, at);
  const style = field.dots ? "marked" : field.palette === "mass" ? "area" : "line";
  const traces = others.map((other) => ghostTrace(field.x, curve(field.values, other)));
  traces.push(seriesTrace({ name: field.name, x: field.x, y: curve(field.values, frame), style, color: 0 }, panel));
  if (field.rival) {
    const { name, values } = field.rival;
    traces.push(seriesTrace({ name, x: field.x, y: curve(values, frame), style: "dashed", color: 1 }, panel));
  }
  return traces;
}

// Returns a shaded rectangle for each stretch of a curve's stopping region.
function stopShapes(field, frame) {
  if (!field?.stop || field.y) return [];
  const stop = frameOf(field, field.stop, frame);
  const edge = (i) => (field.x[Math.max(i - 1, 0)] + field.x[Math.min(i, stop.length - 1)]) / 2;
  const shapes = [];
  stop.forEach((here, i) => {
    if (here && !stop[i - 1]) {
      shapes.push({
        type: "rect", layer: "below", yref: "paper", y0: 0, y1: 1, x0: edge(i), line: { width: 0 },
        fillcolor: STOP_COLOR + "44", name: "stop", showlegend: shapes.length === 0,
      });
    }
    if (here) shapes.at(-1).x1 = edge(i + 1);
  });
  return shapes;
}

function mapTraces(panel, frame) {
  const { field } = panel;
  const rows = (values) => {
    const flat = frameOf(field, values, frame);
    return field.y.map((_, j) => flat.slice(j * field.x.length, (j + 1) * field.x.length));
  };
  const map = { type: "heatmap", x: field.x, y: field.y, z: rows(field.values) };
  if (field.palette === "backdrop") return [{ ...map, colorscale: PALETTES.backdrop, showscale: false, hoverinfo: "skip" }];
  field.coloring ??= coloring(field);
  const region = field.palette === "region";
  const ticks = region ? { tickvals: [0.25, 0.75], ticktext: ["continue", "stop"], len: 0.35 } : { exponentformat: "power" };
  const traces = [{
    ...map, ...field.coloring,
    zsmooth: field.steps || region ? false : "best",
    colorbar: { thickness: 11, outlinewidth: 0, xpad: 4, ypad: 0, ...ticks },
    hoverongaps: false,
    hovertemplate: `${[...whereabouts(panel), reading(panel.title, "z")].join("<br>")}<extra></extra>`,
  }];
  if (field.stop) {
    traces.push({
      type: "contour", x: field.x, y: field.y, z: rows(field.stop), showscale: false, showlegend: false, hoverinfo: "skip",
      contours: { start: 0.5, end: 0.5, size: 1, coloring: "none" }, line: { color: "#fff", width: 2, smoothing: 1.3 },
    });
  }
  return traces;
}

// Returns all that a panel shows in one frame. Curves have the other frames behind them.
function tracesOf(panel, frame, others) {
  const traces = [];
  if (panel.field) traces.push(...(panel.field.y ? mapTraces(panel, frame) : curveTraces(panel, frame, others)));
  if (panel.frames) {
    const curves = others.flatMap((other) => panel.frames[other] ?? []).filter((series) => series.style === "area");
    traces.push(...curves.map((series) => ghostTrace(series.x, series.y)));
  }
  const series = [...(panel.frames?.[frame] ?? []), ...(panel.series ?? [])];
  return [...traces, ...series.map((one) => seriesTrace(one, panel))];
}


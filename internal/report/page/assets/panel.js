// Lays out and draws one plot.

const CONFIG = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
  toImageButtonOptions: { format: "svg", filename: "lehr" },
};

const MOST_GHOSTS = 12;
const MOST_TICK_LABELS = 40;
const LONGEST_TICK_LABEL = 18;

function labelTicks(labels) {
  const stride = Math.ceil(labels.length / MOST_TICK_LABELS);
  const tickvals = labels.map((_, i) => i).filter((i) => i % stride === 0);
  const shorten = (letters) => letters.slice(0, LONGEST_TICK_LABEL).join("") + (letters.length > LONGEST_TICK_LABEL ? "…" : "");
  return { tickvals, ticktext: tickvals.map((i) => plain(shorten([...labels[i]]))), showgrid: false };
}

// Plotly's own ticks on a logarithmic axis spell 200 as a small 2.
function logTicks(values) {
  const logs = values.filter((x) => x > 0).map(Math.log10);
  const decades = logs.reduce((a, b) => Math.max(a, b), -Infinity) - logs.reduce((a, b) => Math.min(a, b), Infinity);
  if (decades > 2.5) return { dtick: Math.ceil(decades / 8) };
  return { minorloglabels: "complete", exponentformat: "none", ...(decades > 0.9 && { dtick: "D2" }) };
}

function axisLayout(axis, fitted, values) {
  const range = axis.range ?? fitted;
  return {
    title: { text: plain(axis.name), standoff: 6 },
    type: axis.log ? "log" : "linear",
    range: range && (axis.log ? range.map(Math.log10) : [...range]),
    rangemode: axis.zero ? "tozero" : "normal",
    exponentformat: "power",
    automargin: true, zeroline: false, showline: true, ticks: "outside", ticklen: 3,
    gridcolor: "#edf0f3", linecolor: "#aab2bd", tickcolor: "#aab2bd",
    ...(axis.whole && { dtick: Math.max(1, Math.round(Math.max(...values()) / 10)) }),
    ...(axis.labels && labelTicks(axis.labels)),
    ...(axis.log && logTicks(range ?? values())),
  };
}

function layoutOf(panel, frame, family, traces) {
  const { field } = panel;
  const needsRoom = (nodes, axis) => field.dots || axis.labels || (field.steps && nodes.length < 60); // for its outer marks
  const ends = (nodes, axis) => (field && !needsRoom(nodes, axis) ? [nodes[0], nodes.at(-1)] : undefined);
  const height = field && (field.y ? ends(field.y, panel.y) : curveRange(field, panel.y, family));
  const xaxis = axisLayout(panel.x, ends(field?.x, panel.x), () => traces.flatMap((trace) => trace.x));
  const yaxis = axisLayout(panel.y, height, () => traces.flatMap((trace) => trace.y));
  if (panel.frames?.[frame][0]?.style === "area") yaxis.range = densityRange(panel.frames, frame);
  if (field?.y) xaxis.showgrid = yaxis.showgrid = false;
  if (panel.square) {
    xaxis.constrain = yaxis.constrain = "domain";
    yaxis.scaleanchor = "x";
  }
  return {
    xaxis, yaxis,
    shapes: stopShapes(field, frame),
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: INK },
    margin: { l: 44, r: 12, t: 12, b: 42 },
    showlegend: true,
    legend: { orientation: "h", x: 0.5, xanchor: "center", y: 1, yanchor: "bottom", traceorder: "normal" },
    barmode: "relative",
    hovermode: "closest",
    uirevision: "kept", // a zoom outlasts the move of a slider
  };
}

// Draws one frame of a panel. Its family is the frames along the last slider, which share their axes.
function draw(plot, panel, frame, family) {
  const stride = Math.ceil(family.length / MOST_GHOSTS);
  const traces = tracesOf(panel, frame, family.filter((other, i) => i % stride === 0 && other !== frame));
  return Plotly.react(plot, traces, layoutOf(panel, frame, family, traces), CONFIG);
}


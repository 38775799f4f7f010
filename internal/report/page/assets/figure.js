// Builds a figure: tabs for its views, and the sliders and panels of the chosen one.

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Returns the current frame, and all those along the last slider.
function framesAt(sliders, positions) {
  const frame = sliders.reduce((sum, slider, k) => sum * slider.stops.length + positions[k], 0);
  const first = frame - (positions.at(-1) ?? 0);
  return [frame, Array.from({ length: sliders.at(-1)?.stops.length ?? 1 }, (_, i) => first + i)];
}

function sliderControl(slider, move) {
  const input = element("input", { type: "range", min: 0, max: slider.stops.length - 1, value: slider.start });
  const output = element("output");
  const label = () => (output.textContent = `${slider.name} = ${slider.stops[input.valueAsNumber]}`);
  input.addEventListener("input", () => {
    label();
    move(input.valueAsNumber);
  });
  label();
  return element("label", { hidden: slider.stops.length < 2 }, input, output);
}

function showView(view, sliderBox, panelBox) {
  const sliders = view.sliders ?? [];
  const positions = sliders.map((slider) => slider.start);
  const plots = view.panels.map(() => element("div", { className: "plot" }));
  const redraw = () => Promise.all(view.panels.map((panel, k) => draw(plots[k], panel, ...framesAt(sliders, positions))));
  const mover = (k) => (position) => {
    positions[k] = position;
    redraw();
  };
  sliderBox.replaceChildren(...sliders.map((slider, k) => sliderControl(slider, mover(k))).filter((control) => !control.hidden));

  const columns = view.columns ?? (plots.length === 4 ? 2 : Math.min(plots.length, 3));
  panelBox.querySelectorAll(".plot").forEach(Plotly.purge);
  panelBox.dataset.columns = columns;
  panelBox.classList.toggle("square", view.panels.every((panel) => panel.square));
  panelBox.style.setProperty("--columns", columns);
  const titled = (panel, k) => element("div", { className: "panel" }, element("h3", {}, panel.title), plots[k]);
  panelBox.replaceChildren(...view.panels.map(titled));
  return redraw();
}

function mount(node, figure) {
  const [sliderBox, panelBox] = ["sliders", "panels"].map((className) => element("div", { className }));
  const tabs = figure.views.map((view, k) => element("button", { type: "button", onclick: () => choose(k) }, view.name));
  const choose = (chosen) => {
    tabs.forEach((tab, k) => tab.setAttribute("aria-pressed", k === chosen));
    return showView(figure.views[chosen], sliderBox, panelBox);
  };
  const tabBox = tabs.length > 1 ? [element("div", { className: "tabs" }, ...tabs)] : [];
  node.prepend(element("div", { className: "controls" }, ...tabBox, sliderBox), panelBox);
  return choose(0);
}


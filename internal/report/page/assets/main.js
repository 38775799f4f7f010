// Starts Plotly and draws every figure. The body's data-state then says "drawn" or "failed".

try {
  const [library, payload] = await Promise.all([inflate("plotly"), inflate("figures")]);
  document.head.append(element("script", { textContent: library }));
  const nodes = document.querySelectorAll("figure");
  for (const [k, figure] of JSON.parse(payload, unpack).entries()) {
    await mount(nodes[k], figure);
    await new Promise((resume) => setTimeout(resume)); // lets the browser paint
  }
  document.body.dataset.state = "drawn";
} catch (error) {
  document.querySelector("header").append(element("p", { className: "warning" }, `The plots could not be drawn: ${error}`));
  document.body.dataset.state = "failed";
  throw error;
}

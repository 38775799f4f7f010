// Waits for a page, opens the first and last view of each figure, moves each slider, and reports what is wrong.
(async () => {
  const pause = () => new Promise((resume) => setTimeout(resume, 10));
  while (!document.body.dataset.state) await pause();
  const seen = { State: document.body.dataset.state, Plots: 0, Sliders: 0, Faults: [], Title: document.title, Text: "" };

  const marks = (figure) => [...figure.querySelectorAll(".hm image, .js-line, .point path, path.point")]
    .map((node) => ["d", "transform"].map((name) => node.getAttribute(name)) + node.href?.baseVal);

  async function check(figure) {
    for (const plot of figure.querySelectorAll(".plot")) {
      seen.Plots++;
      if (marks(plot).length === 0) seen.Faults.push(`nothing is drawn under "${plot.previousSibling.textContent}"`);
    }
    for (const slider of figure.querySelectorAll("input[type=range]")) {
      const [picture, label] = [marks(figure).join(), slider.nextSibling.textContent];
      slider.value = slider.valueAsNumber > 0 ? slider.valueAsNumber - 1 : Math.ceil(slider.max / 2);
      slider.dispatchEvent(new Event("input"));
      await pause();
      seen.Sliders++;
      if (slider.nextSibling.textContent === label) seen.Faults.push(`the label "${label}" stays`);
      if (marks(figure).join() === picture) seen.Faults.push(`moving on from "${label}" changes nothing`);
    }
    seen.Text += figure.textContent;
  }

  for (const figure of document.querySelectorAll("figure")) {
    await check(figure);
    const tab = figure.querySelector(".tabs button:last-child");
    if (tab) {
      await tab.onclick();
      await check(figure);
    }
  }
  seen.Text += document.querySelector("header").textContent + document.querySelector("main").textContent;
  if (window.injected || document.querySelector("main a, main img, main b, header img")) seen.Faults.push("text became markup");
  return seen;
})();

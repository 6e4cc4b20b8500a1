// Bokeh's charts, and the network.

const views = new Map();

// A finger cannot hover, so a tap puts the mark's tooltip under the chart.
function showTaps(chart, view) {
  const line = element("p", { className: "tapped", ariaLive: "polite" });
  chart.parentElement.after(line);
  for (const { data_source: source } of view.model.renderers.filter((each) => each.data_source?.data.tip)) {
    source.selected.properties.indices.change.connect(() => {
      const [at] = source.selected.indices;
      if (at === undefined) return;
      line.replaceChildren(source.data.tip[at]);
      chart.dispatchEvent(new CustomEvent("tapped", { detail: { at, line } }));
    });
  }
}

// A drawn chart keeps the screen's width. Its picture shrinks to paper.
function takePicture(chart) {
  const drawn = views.get(chart).export("png", true).canvas;
  const picture = chart.parentElement.querySelector(".picture") ?? element("canvas", { className: "picture" });
  Object.assign(picture, { width: drawn.width, height: drawn.height });
  picture.style.width = `${chart.clientWidth}px`;
  picture.getContext("2d").drawImage(drawn, 0, 0);
  chart.after(picture);
}

function makeZoomable(network) {
  let zoom = 1;
  const zoomTo = (factor) => {
    const box = network.parentElement;
    const middle = (box.scrollLeft + box.clientWidth / 2) / zoom;
    zoom = Math.min(Math.max(factor, 1), 8);
    network.style.setProperty("--zoom", zoom);
    box.scrollLeft = middle * zoom - box.clientWidth / 2;
  };
  const buttons = [button("Zoom in", () => zoomTo(zoom * 1.5)), button("Zoom out", () => zoomTo(zoom / 1.5))];
  network.parentElement.before(element("p", { className: "controls" }, ...buttons));
}

async function drawCharts() {
  for (const chart of document.querySelectorAll(".chart")) {
    const [view] = await Bokeh.embed.embed_item(JSON.parse(chart.firstElementChild.textContent), chart);
    await view.ready;
    views.set(chart, view);
    showTaps(chart, view);
    // A finger that is dragged over a chart means to scroll the page, until a tool is chosen.
    const zoom = view.model.toolbar.gestures.pan.active;
    if (zoom && matchMedia("(pointer: coarse)").matches) zoom.active = false;
  }
  addEventListener("beforeprint", () => [...views.keys()].forEach(takePicture));
  document.querySelectorAll(".network").forEach(makeZoomable);
}

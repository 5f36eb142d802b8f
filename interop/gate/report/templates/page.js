// Charts and wipes are each driven by a native slider, which keyboards and screen readers already know.

function percentAcross(area, event) {
  const box = area.getBoundingClientRect();
  return (100 * (event.clientX - box.left)) / box.width;
}

const GAP_PIXELS = 6;
const SWIPE_PIXELS = 20; // by now, the browser has decided whether a finger is scrolling

function overlaps(label, others) {
  const box = label.getBoundingClientRect();
  return others.some((other) => {
    const taken = other.getBoundingClientRect();
    const isSameRow = Math.abs(box.top - taken.top) < box.height / 2;
    return isSameRow && box.left < taken.right + GAP_PIXELS && taken.left < box.right + GAP_PIXELS;
  });
}

function keepInside(label, chart) {
  label.removeAttribute("dx");
  const [box, room] = [label, chart].map((element) => element.getBoundingClientRect());
  label.setAttribute("dx", Math.max(room.left - box.left, 0) + Math.min(room.right - box.right, 0));
}

// Labels that would overlap at this width are left out of the axis, and are cut to their signs above the plot.
function fitLabels(chart) {
  const ticks = [...chart.querySelectorAll(".ticks text")];
  const shown = [];
  for (const tick of new Set([...ticks.slice(-1), ...ticks])) {
    keepInside(tick, chart);
    tick.style.visibility = overlaps(tick, shown) ? "hidden" : "";
    if (!tick.style.visibility) shown.push(tick);
  }
  const marks = [...chart.querySelectorAll(".mark text")];
  for (const mark of marks) mark.textContent = mark.dataset.sign;
  for (const mark of marks) {
    mark.textContent = mark.dataset.text;
    keepInside(mark, chart);
    if (overlaps(mark, marks.filter((other) => other !== mark))) mark.textContent = mark.dataset.sign;
    keepInside(mark, chart);
  }
}

for (const chart of document.querySelectorAll(".chart")) {
  const [plot, slider, tip, table] = [".plot", "input", ".tip", "table"].map((name) => chart.querySelector(name));
  const rows = [...table.tBodies[0].rows];
  const columns = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);

  function show() {
    const row = rows[slider.value];
    const [name, ...values] = [...row.cells].map((cell) => cell.textContent);
    const lines = [name, ...values.map((value, at) => value && `${columns[at + 1]}: ${value}`)].filter(Boolean);
    slider.setAttribute("aria-valuetext", lines.join(", "));
    tip.textContent = lines.join("\n");
    plot.style.setProperty("--at", `${row.dataset.x}%`);
    plot.classList.toggle("late", row.dataset.x > 50);
  }

  function point(event) {
    const percent = percentAcross(plot, event);
    const distances = rows.map((row) => Math.abs(row.dataset.x - percent));
    slider.value = distances.indexOf(Math.min(...distances));
    show();
  }

  slider.addEventListener("input", show);
  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("click", () => slider.focus({ preventScroll: true }));
  slider.addEventListener("keydown", (event) => plot.classList.toggle("dismissed", event.key === "Escape"));
  plot.addEventListener("pointerenter", () => plot.classList.remove("dismissed"));
  new ResizeObserver(() => fitLabels(chart)).observe(plot);
  show();
}

for (const wipe of document.querySelectorAll(".wipe")) {
  const [slider, handle] = ["input", ".handle"].map((name) => wipe.querySelector(name));

  function show(percent) {
    slider.value = percent;
    slider.setAttribute("aria-valuetext", `${slider.value}% before, ${100 - slider.value}% after`);
    wipe.style.setProperty("--at", `${Math.max(0, Math.min(percent, 100))}%`);
  }

  slider.addEventListener("input", () => {
    show(slider.valueAsNumber);
    handle.firstChild.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  // A finger moves the line only by a tap, or once it has plainly gone sideways. Otherwise it is scrolling.
  let press = null;
  wipe.addEventListener("pointerdown", (event) => {
    if (!event.isPrimary || event.button) return;
    press = { x: event.clientX, y: event.clientY, isDragging: event.pointerType !== "touch" };
    wipe.setPointerCapture(event.pointerId);
  });
  wipe.addEventListener("pointermove", (event) => {
    if (!press || !event.isPrimary) return;
    const [across, down] = [event.clientX - press.x, event.clientY - press.y].map(Math.abs);
    press.isDragging ||= across > Math.max(SWIPE_PIXELS, down);
    if (press.isDragging) show(percentAcross(wipe, event));
  });
  wipe.addEventListener("lostpointercapture", () => (press = null));
  wipe.addEventListener("click", (event) => {
    if (event.target === slider) return;
    show(percentAcross(wipe, event));
    slider.focus({ preventScroll: true });
  });
  show(slider.valueAsNumber);
}

// There is more to show only while a picture is scaled down.
for (const label of document.querySelectorAll(".actual")) {
  const section = label.parentElement;
  new ResizeObserver(() => {
    const isScaled = [...section.querySelectorAll("img")].some((image) => image.width < image.getAttribute("width"));
    label.style.visibility = isScaled || label.control.checked ? "" : "hidden";
  }).observe(section);
}

for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", () => (document.querySelector(link.hash).open = true));
}

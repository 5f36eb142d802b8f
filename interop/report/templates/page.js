// Charts and wipes are each driven by a native slider, which keyboards and screen readers already know.

function percentAcross(area, event) {
  const box = area.getBoundingClientRect();
  return (100 * (event.clientX - box.left)) / box.width;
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
  // A finger that only scrolls past the picture must not move the line, so pressing alone does nothing.
  wipe.addEventListener("pointerdown", (event) => wipe.setPointerCapture(event.pointerId));
  wipe.addEventListener("pointermove", (event) => {
    if (wipe.hasPointerCapture(event.pointerId)) show(percentAcross(wipe, event));
  });
  wipe.addEventListener("pointerup", (event) => {
    if (!wipe.hasPointerCapture(event.pointerId)) return;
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

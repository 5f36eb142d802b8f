// The notebook's side of notebook.py. It follows viewer.js in one module.

function render({ model, el }) {
  const frame = el.appendChild(document.createElement("div"));
  const canvas = frame.appendChild(document.createElement("canvas"));
  const status = el.appendChild(document.createElement("div"));
  canvas.style.cssText = "display: block; max-width: 100%; margin: auto; outline: none";
  canvas.dataset.lmSuppressShortcuts = "true";  // or JupyterLab would take the keys
  const viewer = startViewer(canvas, (text) => model.send(text));
  const receive = (title, buffers) => {
    if (buffers?.length) viewer.show(buffers[0]);
    else status.textContent = title;
  };
  model.on("msg:custom", receive);
  model.send("hello");
  return () => model.off("msg:custom", receive);
}

export default { render };

// The notebook's side of notebook.py. It follows viewer.js and panel.js in one module.

function render({ model, el }) {
  const root = add(el, "div");
  root.style.height = "min(540px, 80vh)";
  root.dataset.lmSuppressShortcuts = "true";  // or JupyterLab would take the keys
  const panel = startPanel(root, {
    post: (text) => model.send(text),
    silenceHint: "A cell is running, or the kernel has stopped.",
  });
  const receive = (text, buffers) => panel.receive(buffers?.length ? buffers[0] : text);
  model.on("msg:custom", receive);
  model.send("hello");
  return () => {
    model.off("msg:custom", receive);
    panel.close();
  };
}

export default { render };

// The picture of a remote surface: it is shown on a canvas, and the mouse, touches and keys are sent back.
// panel.js puts the controls around it, and remote.py has the messages.

const BUTTONS = ["left", "middle", "right"];
const KEY_NAMES = {
  " ": "space", Enter: "enter", ArrowLeft: "left", ArrowRight: "right", ArrowUp: "up", ArrowDown: "down",
};
const REPEATING = ["left", "right", "up", "down", "."];
const KEYS_OF_CONTROLS = ["space", "enter", "left", "right", "up", "down"];
const ZOOM_PER_CLICK = 1.15;
const PIXELS_PER_CLICK = 100;

const limited = (value) => Math.max(-100, Math.min(100, value));

function modifiersOf(event) {
  const held = { shift: event.shiftKey, control: event.ctrlKey, alt: event.altKey, meta: event.metaKey };
  return Object.keys(held).filter((name) => held[name]);
}

// The letter on the key; on a non-Latin layout, the US key in its place. Escape and Tab stay the browser's.
function keyName(event) {
  if (event.key.length !== 1 || event.key === " ") return KEY_NAMES[event.key];
  const isLatin = event.key.charCodeAt(0) < 128;
  return (isLatin || !event.code.startsWith("Key") ? event.key : event.code.slice(3)).toLowerCase();
}

// `post` sends one message as text. The keys are heard anywhere within `keyboard`, and `onKey` is told of each press.
// Returns the functions that show a picture and send a message.
function startViewer(canvas, post, keyboard, onKey) {
  let waitingMove = null;
  const flush = () => {
    if (waitingMove) post(JSON.stringify(waitingMove));
    waitingMove = null;
  };
  const send = (message) => {
    flush();
    post(JSON.stringify(message));
  };

  // The picture keeps its shape within the element.
  function move(point, modifiers = []) {
    const box = canvas.getBoundingClientRect();
    const half = Math.min(box.height, (box.width * canvas.height) / canvas.width) / 2;
    const x = (point.clientX - box.left - box.width / 2) / half;
    const y = (box.top + box.height / 2 - point.clientY) / half;
    if (!waitingMove) setTimeout(flush, 8);
    waitingMove = { type: "move", x: limited(x), y: limited(y), modifiers };
  }

  let held = new Set();
  function hold(buttons, modifiers = []) {
    for (const button of held) if (!buttons.has(button)) send({ type: "click", button, down: false, modifiers });
    for (const button of buttons) if (!held.has(button)) send({ type: "click", button, down: true, modifiers });
    held = buttons;
  }

  function onMouse(event) {
    move(event, modifiersOf(event));
    hold(new Set(BUTTONS.filter((_, index) => event.buttons & [1, 4, 2][index])), modifiersOf(event));
  }

  // One finger is the left button. Two are the right one, and the wheel as they part.
  const fingers = new Map();
  let lastSpread = 0;
  function onTouch(event) {
    const count = fingers.size;
    if (event.type === "pointerup" || event.type === "pointercancel") fingers.delete(event.pointerId);
    else fingers.set(event.pointerId, event);
    if (fingers.size !== count) {
      hold(new Set());
      lastSpread = 0;
    }
    const [first, second = first] = fingers.values();
    if (!first) return;
    move({ clientX: (first.clientX + second.clientX) / 2, clientY: (first.clientY + second.clientY) / 2 });
    hold(new Set([fingers.size > 1 ? "right" : "left"]));
    const spread = Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY);
    if (lastSpread && spread) {
      send({ type: "wheel", dx: 0, dy: limited(Math.log(spread / lastSpread) / Math.log(ZOOM_PER_CLICK)) });
    }
    lastSpread = spread;
  }

  for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"]) {
    canvas.addEventListener(type, (event) => {
      if (type === "pointerdown") {
        canvas.setPointerCapture(event.pointerId);
        canvas.focus({ preventScroll: true });
      }
      (event.pointerType === "touch" ? onTouch : onMouse)(event);
    });
  }
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? -1 / PIXELS_PER_CLICK : -1 / 3;
    move(event, modifiersOf(event));
    const [dx, dy] = [event.deltaX, event.deltaY].map((delta) => limited(delta * scale));
    send({ type: "wheel", dx, dy, modifiers: modifiersOf(event) });
  }, { passive: false });
  canvas.addEventListener("contextmenu", (event) => {
    event.preventDefault();
    event.stopPropagation();
  });

  for (const type of ["keydown", "keyup"]) {
    keyboard.addEventListener(type, (event) => {
      const name = keyName(event), down = type === "keydown";
      if (!name || event.ctrlKey || event.metaKey) return;
      if (KEYS_OF_CONTROLS.includes(name) && event.target.matches("a, button, input, select, summary")) return;
      event.preventDefault();
      event.stopPropagation();
      if (event.repeat && !REPEATING.includes(name)) return;
      if (down) onKey(name);
      send({ type: "key", key: name, down, modifiers: modifiersOf(event) });
    });
  }
  canvas.tabIndex = 0;

  // A hidden tab has no animation frames, so it asks for no more pictures.
  let showing = Promise.resolve();
  function show(jpeg) {
    const decoding = createImageBitmap(new Blob([jpeg], { type: "image/jpeg" }));
    showing = showing.then(async () => {
      const picture = await decoding;
      if (canvas.width !== picture.width) canvas.width = picture.width;
      if (canvas.height !== picture.height) canvas.height = picture.height;
      canvas.getContext("2d", { alpha: false }).drawImage(picture, 0, 0);
      picture.close();
      requestAnimationFrame(() => send({ type: "shown" }));
    });
  }
  return { show, send };
}

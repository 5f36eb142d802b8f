// All that is around the picture: buttons, the scene's controls, and messages. The page and the widget share it.
// It follows viewer.js in one module. Whatever comes from the demo is set as text, never as markup.

const LAYOUT = `
  <div class="frame">
    <div class="stage">
      <canvas width="16" height="9" role="img" aria-label="The live demo"></canvas>
      <div class="band">
        <p class="notice" role="status"></p>
        <div class="messages" role="log"></div>
        <pre class="error" role="alert"></pre>
      </div>
    </div>
    <aside aria-label="Controls">
      <div class="live"></div>
      <details class="restarting"><summary>These restart the scene</summary><div></div></details>
      <details class="readings"><summary>Readings and timings</summary><dl></dl></details>
      <details class="keys"><summary>Keys</summary><dl></dl></details>
      <details class="files" open hidden><summary>Saved files</summary><div></div></details>
    </aside>
    <footer><span class="title"></span><nav></nav></footer>
  </div>`;

// Each button's label, and its icon as a path on a grid of 24. Those of the demo are named as in remote.py's Press.
const BUTTON_LOOKS = {
  pause: ["Pause", "M8 5v14M16 5v14"],
  resume: ["Resume", "M7 5v14l12-7z"],
  step: ["Step", "M5 6v12l9-6zM18 5v14"],
  reset: ["Reset", "M5 12a7 7 0 1 0 2.5-5.4L5 9M5 4v5h5"],
  still: ["Still", "M3 8h4l2-3h6l2 3h4v11H3zM12 10a3 3 0 1 0 .01 0"],
  record: ["Video", "M3 7h12v10H3zM15 11l6-3v8l-6-3"],
  stop: ["Stop", "M6 6h12v12H6z"],
  controls: ["Controls", "M4 7h16M4 17h16M9 4v6M15 14v6"],
  screen: ["Full screen", "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5"],
};
const SLIDER_STEPS = 400, THUMB_PIXELS = 24, TOUCH_SLOP_PIXELS = 8;
const MESSAGE_MS = 8000, MAX_MESSAGES = 3;
const SILENCE_MS = 3000;  // a running demo sends its status twice a second, even while paused

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// An element that keeps its text is left alone, so that a selection survives and a screen reader is quiet.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function setRows(list, rows) {
  const texts = Object.entries(rows).flat();
  while (list.children.length > texts.length) list.lastChild.remove();
  texts.forEach((text, index) => setText(list.children[index] ?? add(list, index % 2 ? "dd" : "dt"), text));
}

function setLook(button, name) {
  if (button.name === name) return;
  const [label, path] = BUTTON_LOOKS[name];
  button.name = name;
  button.innerHTML = `<svg viewBox="0 0 24 24" aria-hidden="true"><path d="${path}"/></svg><span>${label}</span>`;
}

// These two are Slider's in status.py.
function shareOf({ low, high, is_logarithmic }, value) {
  return is_logarithmic ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low || 1);
}

function valueAt({ low, high, is_logarithmic, is_whole, digits }, share) {
  const value = is_logarithmic ? low * (high / low) ** share : low + (high - low) * share;
  return is_whole ? Math.round(value) : Number(value.toPrecision(digits));
}

function textOf({ is_whole, digits }, value) {
  const number = is_whole ? value : Number(value.toPrecision(digits));
  return Math.abs(number) >= 1e9 ? number.toExponential(2) : number.toLocaleString("en", { maximumSignificantDigits: 17 });
}

// Moves a range input for a pointer on its track. The browser's own handling would also move it under a finger that
// only means to scroll. Returns a function that says whether it is held.
function followPointer(track, input) {
  let press = null, isSliding = false;
  function slideTo({ clientX }) {
    const box = input.getBoundingClientRect(), before = input.value;
    input.value = ((clientX - box.left - THUMB_PIXELS / 2) / (box.width - THUMB_PIXELS)) * input.max;
    isSliding = true;
    if (input.value !== before) input.oninput();
  }
  track.onpointerdown = (event) => {
    if (press || event.button) return;
    [press, isSliding] = [event, false];
    track.setPointerCapture(event.pointerId);
    if (event.pointerType === "mouse") slideTo(event);
  };
  track.onpointermove = (event) => {
    if (event.pointerId !== press?.pointerId) return;
    if (isSliding || Math.abs(event.clientX - press.clientX) > TOUCH_SLOP_PIXELS) slideTo(event);
  };
  track.onpointerup = (event) => event.pointerId === press?.pointerId && slideTo(event);
  track.onlostpointercapture = (event) => {
    if (event.pointerId !== press?.pointerId) return;
    if (isSliding) input.onchange();
    press = null;
  };
  return () => press !== null;
}

// Adds one control's row, and returns the function that updates it. `set` sends a value, and returns its serial.
function addControl(parent, control, set) {
  const row = add(parent, "label", { title: control.help });
  add(row, "span", { textContent: control.label });
  const output = control.slider && add(row, "span", { className: "value" });
  const holder = control.slider ? add(row, "span", { className: "track" }) : row;
  const input = add(holder, control.choices.length ? "select" : "input", { name: control.name, ariaLabel: control.label });
  let isHeld = () => false, awaitedSerial = 0;

  if (control.slider) {
    const { low, high, is_whole, is_logarithmic } = control.slider;
    input.type = "range";
    input.max = is_whole && !is_logarithmic ? Math.min(high - low, SLIDER_STEPS) || 1 : SLIDER_STEPS;
    const value = () => valueAt(control.slider, input.value / input.max);
    input.oninput = () => {
      output.textContent = input.ariaValueText = textOf(control.slider, value());
      if (!control.restarts) awaitedSerial = set(control.name, value());
    };
    input.onchange = () => (awaitedSerial = set(control.name, value()));
    isHeld = followPointer(holder, input);
  } else if (control.choices.length) {
    for (const choice of control.choices) add(input, "option", { value: choice, textContent: choice });
    input.onchange = () => (awaitedSerial = set(control.name, input.value));
  } else {
    input.type = "checkbox";
    input.onchange = () => (awaitedSerial = set(control.name, input.checked));
  }

  // While it is held, and until the demo has caught up with it, the control is this viewer's alone.
  return (newer, serial) => {
    if (isHeld() || serial < awaitedSerial) return;
    [control, awaitedSerial] = [newer, 0];
    if (control.slider) {
      input.value = shareOf(control.slider, control.value) * input.max;
      setText(output, (input.ariaValueText = textOf(control.slider, control.value)));
    } else if (control.choices.length) {
      if (input.value !== control.value) input.value = control.value;
    } else input.checked = control.value;
  };
}

// Fills `root`. `post` sends text to the demo, `addressOf` gives a saved file's address if it has one, and
// `silenceHint` follows the notice that pictures have stopped.
function startPanel(root, { post, keyboard = root, addressOf, silenceHint }) {
  root.classList.add("interop");
  root.innerHTML = LAYOUT;
  const one = (selector) => root.querySelector(selector);
  const canvas = one("canvas"), aside = one("aside"), readings = one(".readings");
  const own = {
    controls() {
      aside.hidden = !aside.hidden;
      buttons.controls.ariaExpanded = !aside.hidden;
      askForReadings();
    },
    screen: () => (document.fullscreenElement ? document.exitFullscreen() : root.requestFullscreen?.()),
  };
  const viewer = startViewer(canvas, post, keyboard, (key) => ({ o: own.controls, f: own.screen })[key]?.());
  const askForReadings = () => viewer.send({ type: "readings", shown: readings.open && !aside.hidden });
  readings.ontoggle = askForReadings;

  const buttons = {};
  for (const name of ["pause", "step", "reset", "still", "record", "controls", "screen"]) {
    const button = (buttons[name] = add(one("nav"), "button"));
    setLook(button, name);
    button.onclick = own[name] ?? (() => viewer.send({ type: "press", name: button.name }));
  }
  buttons.controls.ariaExpanded = true;
  buttons.screen.hidden = !document.fullscreenEnabled;

  // After a click, the keys go to the demo again. Whoever came by the Tab key stays on the control.
  const focus = () => canvas.focus({ preventScroll: true });
  let usesPointer = false;
  root.addEventListener("pointerdown", () => (usesPointer = true));
  keyboard.addEventListener("keydown", () => (usesPointer = false));
  root.addEventListener("change", () => usesPointer && focus());
  root.addEventListener("click", ({ target }) => usesPointer && !target.closest("select") && setTimeout(focus));

  let lastSerial = 0, layout = "", updaters = [];
  function set(name, value) {
    lastSerial = Math.max(lastSerial + 1, Date.now());  // by the clock, since a notebook's views share one link
    viewer.send({ type: "set", name, value, serial: lastSerial });
    return lastSerial;
  }

  function showControls(controls, serial) {
    const wanted = JSON.stringify(controls.map(({ value, slider, ...rest }) => [rest, slider?.is_whole && slider]));
    if (wanted !== layout) {
      const live = one(".live"), restarting = one(".restarting div");
      live.replaceChildren();
      restarting.replaceChildren();
      updaters = controls.map((control) => addControl(control.restarts ? restarting : live, control, set));
      one(".restarting").hidden = !restarting.children.length;
      layout = wanted;
    }
    controls.forEach((control, index) => updaters[index](control, serial));
  }

  const addLink = (parent, name, textContent) => add(parent, "a", { href: addressOf(name), download: name, textContent });

  let lastMessage = null;  // a viewer that has just come is spared the earlier ones
  function showMessages(messages) {
    const list = one(".messages");
    for (const { number, text, is_failure, stays, file } of messages) {
      if (lastMessage === null || number <= lastMessage) continue;
      for (const earlier of [...list.children]) if (earlier.firstChild.textContent === text) earlier.remove();
      const message = add(list, "div", { className: is_failure ? "failure" : "" });
      add(message, "span", { textContent: text });
      if (file && addressOf) addLink(message, file, "Download");
      add(message, "button", { textContent: "×", ariaLabel: "Dismiss", onclick: () => message.remove() });
      if (!stays) setTimeout(() => message.remove(), MESSAGE_MS);
      if (list.children.length > MAX_MESSAGES) list.firstChild.remove();
    }
    lastMessage = messages.at(-1)?.number ?? 0;
  }

  function showFiles(names) {
    const list = one(".files div");
    if (!addressOf || list.firstChild?.download === names.at(-1)) return;
    list.replaceChildren();
    for (const name of [...names].reverse()) addLink(list, name, name);
    one(".files").hidden = !names.length;
  }

  let status = { notice: "Connecting…" }, heardAt = performance.now();
  function showNotice() {
    if (document.hidden) heardAt = performance.now();  // it asks for no pictures
    const silentMs = performance.now() - heardAt, seconds = Math.floor(silentMs / 1000);
    let text = status.notice;
    if (silentMs > SILENCE_MS && !status.has_ended) {
      text = text ? `${text} ${seconds} s` : `No picture has come for ${seconds} s. ${silenceHint}`;
    }
    setText(one(".notice"), text);
    root.classList.toggle("ended", Boolean(status.has_ended));
  }
  const watchdog = setInterval(showNotice, 500);
  showNotice();

  function showStatus(serial) {
    setText(one(".title"), status.title.replaceAll(" | ", " · "));
    setText(one(".error"), status.error);
    setLook(buttons.pause, status.is_paused ? "resume" : "pause");
    setLook(buttons.record, status.is_recording ? "stop" : "record");
    // While the scene starts, the status still has the values of the one before.
    if (!status.notice || !updaters.length) showControls(status.controls, serial);
    if (lastMessage === null) askForReadings();
    showMessages(status.messages);
    showFiles(status.files);
    setRows(one(".readings dl"), status.readings);
    setRows(one(".keys dl"), status.keys);
  }

  return {
    focus,
    close: () => clearInterval(watchdog),
    // Takes a picture, or a status as JSON. Returns the status.
    receive(data) {
      heardAt = performance.now();
      if (typeof data === "string") {
        const message = JSON.parse(data);
        status = message.status;
        showStatus(message.serial);
      } else viewer.show(data);
      showNotice();
      return status;
    },
    disconnect(notice) {
      [status, lastMessage, layout] = [{ notice, has_ended: true }, null, ""];
      showNotice();
    },
  };
}

// The kernel draws each part as HTML. This shows the parts, and sends back what the user does.
const PARTS = ["top", "side", "heading", "stage", "tools", "gallery", "verdicts", "nearest", "offer", "message", "saved"];
const PATIENCE_MS = 4000;
const LAYOUT = `<div data-part="top"></div>
  <div class="body"><div data-part="side"></div>
    <div class="main"><div data-part="heading"></div><div data-part="stage"></div><div data-part="tools"></div>
      <div data-part="gallery"></div></div>
    <div data-part="offer"></div></div>
  <div data-part="verdicts"></div><div data-part="nearest"></div>
  <div class="status" role="status"><div data-part="message"></div><div data-part="saved"></div>
    <span class="hint">Click the panel to use its keys.</span>
    <span class="silence problem">No answer from the kernel yet, so your last step may not be saved.</span>
    <span class="death problem">The kernel has stopped, and this panel saves nothing. Run the cells again.</span></div>
  <div class="speaker" hidden></div>`;

// Replace a part, but keep the focus, and what was typed or chosen for the same view.
function draw(panel, name, html) {
  const part = panel.querySelector(`[data-part="${name}"]`);
  const focused = part.contains(document.activeElement) && document.activeElement;
  const fields = [...part.querySelectorAll("[data-view]")];
  part.innerHTML = html;
  for (const old of fields) {
    const field = part.querySelector(`[name="${old.name}"]`);
    if (field?.dataset.view === old.dataset.view) field.value = old.value;
  }
  if (focused) (part.querySelector(`[name="${focused.name}"]`) ?? panel).focus({ preventScroll: true });
}

function render({ model, el }) {
  const panel = el.appendChild(document.createElement("div"));
  panel.className = "review tex2jax_ignore mathjax_ignore";
  panel.innerHTML = LAYOUT;
  for (const name of PARTS) {
    model.on(`change:${name}`, () => draw(panel, name, model.get(name)));
    draw(panel, name, model.get(name));
  }

  let timer;
  const seen = () => model.get("seen");
  function send(request) {
    const fields = [...panel.querySelectorAll("[name]")].map((field) => [field.name, field.value]);
    panel.classList.add("asking");
    timer ??= setTimeout(() => panel.classList.add("silent"), PATIENCE_MS);
    model.send({ ...Object.fromEntries(fields), seen: seen(), ...request });
  }
  model.on("msg:custom", (news) => {
    if (news.player) return panel.contains(document.activeElement) && play(panel, news);
    timer = clearTimeout(timer);
    panel.classList.remove("asking", "silent", "dead");
  });
  model.on("comm_live_update", () => panel.classList.add("dead")); // as when the kernel restarts

  // Not "click", which is lost if the HTML is replaced while the button is down.
  panel.addEventListener("mousedown", (event) => {
    if (event.button || event.target.closest("input, select")) return;
    event.preventDefault();
    event.stopPropagation(); // or JupyterLab takes the focus for its cell
    panel.focus({ preventScroll: true });
    const hit = event.target.closest("[data-do]");
    if (!hit || hit.disabled || (event.detail > 1 && !REPEATABLE.includes(hit.dataset.do))) return;
    const box = hit.getBoundingClientRect();
    send({ ...hit.dataset, x: (event.clientX - box.left) / box.width, y: (box.bottom - event.clientY) / box.height });
  });
  panel.addEventListener("click", (event) => {
    const pressedByKey = !event.detail && event.target.closest("button");
    if (pressedByKey) send(pressedByKey.dataset);
  });
  panel.addEventListener("change", (event) => event.target.dataset.do && send(event.target.dataset));
  listenToKeys(panel, send);
  listenToField(panel, send, seen);
}

export default { render };

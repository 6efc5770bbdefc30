// Gestures on the spectrogram, sent in seconds and hertz.
const LEAST_DRAG_PX = 5;

function listenToField(panel, send, seen) {
  panel.addEventListener("mousedown", (down) => {
    const field = down.target.closest(".field");
    if (!field || down.button) return;
    down.preventDefault();
    const frame = field.getBoundingClientRect();
    const { tool, start_s, span_s, low_hz, high_hz } = valuesOf(field.dataset);
    const within = (share) => Math.min(1, Math.max(0, share));
    const x = (event) => within((event.clientX - frame.left) / frame.width);
    const y = (event) => within((event.clientY - frame.top) / frame.height);
    const time_s = (event) => +start_s + x(event) * span_s;
    const pitch_hz = (event) => high_hz - y(event) * (high_hz - low_hz);
    const { edges, pin } = down.target.dataset;
    const box = down.target.closest(".box");
    const view = { seen: seen() };
    const band = field.appendChild(document.createElement("div"));
    const far = (event) => Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > LEAST_DRAG_PX;

    function follow(event) {
      if (tool || !far(event)) return;
      const [dx, dy] = [event.clientX - down.clientX, event.clientY - down.clientY];
      const moves = (edge) => edges.includes(edge);
      let xs = [x(down), x(event)].map((share) => share * frame.width);
      let ys = [y(down), y(event)].map((share) => share * frame.height);
      if (edges) {
        xs = [box.offsetLeft + dx * moves("onset_s"), box.offsetLeft + box.offsetWidth + dx * moves("offset_s")];
        ys = [box.offsetTop + dy * moves("high_hz"), box.offsetTop + box.offsetHeight + dy * moves("low_hz")];
      }
      band.className = "band";
      band.style.cssText = `left: ${Math.min(...xs)}px; width: ${Math.abs(xs[1] - xs[0])}px;
        top: ${Math.min(...ys)}px; height: ${Math.abs(ys[1] - ys[0])}px`;
    }

    function request(up) {
      const call = box?.dataset.call;
      const sorted = (of) => [of(down), of(up)].sort((a, b) => a - b);
      if (tool) return down.detail < 2 && { do: tool, call, pin, time_s: time_s(up), frequency_hz: pitch_hz(up) };
      if (!far(up)) return call && { do: "select", call };
      if (!edges) return { do: "add", box: [...sorted(time_s), ...sorted(pitch_hz)] };
      const by = (edge) => (edge.endsWith("_s") ? time_s(up) - time_s(down) : pitch_hz(up) - pitch_hz(down));
      return { do: "edges", by: Object.fromEntries(edges.split(" ").map((edge) => [edge, by(edge)])) };
    }

    window.addEventListener("mousemove", follow);
    window.addEventListener("mouseup", (up) => {
      window.removeEventListener("mousemove", follow);
      band.remove();
      const wanted = request(up);
      if (wanted) send({ ...wanted, ...view });
    }, { once: true });
  });

  // The plain wheel is left to the notebook. Turns that come while the kernel is busy are dropped.
  panel.addEventListener("wheel", (event) => {
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    const zooms = event.ctrlKey || event.metaKey;
    if (!event.target.closest(".field") || !(zooms || Math.abs(sideways) >= Math.abs(event.deltaY))) return;
    event.preventDefault();
    if (panel.classList.contains("asking")) return;
    send(zooms ? { do: "zoom", by: event.deltaY < 0 ? 1.3 : 1 / 1.3 } : { do: "scroll", by: Math.sign(sideways) / 8 });
  }, { passive: false });
}

// From data-start-s, which the browser calls startS, to start_s.
function valuesOf(dataset) {
  const snake = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(dataset).map(([name, value]) => [snake(name), value]));
}

// A key presses the button that lists it in data-keys. No key goes on to JupyterLab.
function listenToKeys(panel, send) {
  panel.tabIndex = 0;
  panel.dataset.lmSuppressShortcuts = "true";
  panel.addEventListener("keydown", (event) => {
    event.stopPropagation();
    const { target } = event;
    const key = event.key === " " ? "Space" : event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const chord = event.ctrlKey || event.metaKey;
    if (chord && key === "s") event.preventDefault(); // all is saved already
    if (target.matches("input, select")) {
      if (key !== "Enter" || event.isComposing || !target.dataset.enter) return;
      panel.focus({ preventScroll: true });
      event.preventDefault();
      return send({ do: target.dataset.enter });
    }
    if (target.matches("button") && ["Enter", "Space"].includes(key)) return;
    if (event.altKey || (chord && !["z", "y"].includes(key))) return;
    if (key === "Enter" && event.shiftKey) return; // the habit of running a cell confirms nothing
    const wanted = key === "z" && event.shiftKey ? "y" : key;
    const buttons = (panel.querySelector(".offer") ?? panel).querySelectorAll("[data-keys]");
    const button = [...buttons].find((one) => one.dataset.keys.split(" ").includes(wanted));
    if (!button) return key === "Escape" && send({ do: "cancel" });
    event.preventDefault();
    if (!button.disabled && (!event.repeat || REPEATABLE.includes(button.dataset.do))) send(button.dataset);
  });
}

// Only these act again on a held key or a double click.
const REPEATABLE = ["step", "turn", "scroll", "zoom", "tick"];

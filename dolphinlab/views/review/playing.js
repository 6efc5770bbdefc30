// Play a sound that the kernel has sent, with a line that runs along the spectrogram.
function play(panel, { player, times_s: [from_s, to_s] }) {
  const speaker = panel.querySelector(".speaker");
  speaker.innerHTML = player;
  const audio = speaker.querySelector("audio");

  function follow() {
    const field = panel.querySelector(".field");
    const { start_s, span_s } = valuesOf(field.dataset);
    const time_s = from_s + ((to_s - from_s) * audio.currentTime) / audio.duration;
    const playing = audio.isConnected && !audio.paused;
    const left = `display: block; left: ${(100 * (time_s - start_s)) / span_s}%`;
    field.querySelector(".playhead").style.cssText = playing ? left : "";
    if (playing) requestAnimationFrame(follow);
  }
  audio.play().then(follow, () => {}); // it is refused only if the next sound has replaced it
}

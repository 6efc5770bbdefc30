"""Sound for tests as cameras and recorders store it."""

from fractions import Fraction

import av
import numpy as np

LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}


def encode(path, samples, codec="aac", rate=48_000, *, picture_s=None, sound_s=0, gap=None, tracks=1, **more):
    """`picture_s` and `sound_s` say when each starts, and the packets between the times `gap` are lost."""
    samples = np.asarray(samples, np.float32).reshape(len(samples), -1)
    width, tags = samples.shape[1] // max(1, tracks), more.pop("tags", {})
    bits_per_s = more.pop("bits_per_s", min(96_000, 2 * rate))
    with av.open(str(path), "w", options=more) as container:
        container.metadata.update(tags)
        sounds = [container.add_stream(codec, rate, layout=LAYOUTS[width]) for _ in range(tracks)]
        packets = []
        if picture_s is not None:
            video = container.add_stream("mpeg4", 25, width=32, height=32)
            for number in range(round(25 * (len(samples) / rate + sound_s - picture_s))):
                frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
                frame.pts, frame.time_base = round(25 * picture_s) + number, Fraction(1, 25)
                packets += video.encode(frame)
            packets += video.encode()
        for number, sound in enumerate(sounds):
            if codec in ("wavpack", "libmp3lame"):
                sound.codec_context.format = "fltp"
            sound.codec_context.bit_rate = bits_per_s * width
            own = np.ascontiguousarray(samples[:, number * width : (number + 1) * width])
            for at in [*range(0, len(own), 1024), None]:
                frame = None
                if at is not None:
                    frame = av.AudioFrame.from_ndarray(
                        own[at : at + 1024].reshape(1, -1), "flt", LAYOUTS[width]
                    )
                    frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
                    frame.pts = round(sound_s * rate) + at
                packets += [p for p in sound.encode(frame) if not (gap and gap[0] <= _time_s(p) < gap[1])]
        container.mux(sorted(packets, key=_time_s))
    return path


def _time_s(packet):
    return np.inf if packet.dts is None else packet.dts * packet.time_base


def triggered(samples, stretches_s, lead=0):
    """What an AudioMoth stores of these stretches, after `lead` zeros, and the sound that it stands for."""
    steps = np.round(samples * 32768).astype(np.int16)
    whole, parts, done = np.zeros(len(steps) // 256 * 256, np.float32), [np.zeros(lead, np.int16)], 0
    for start, stop in [
        *(np.array(stretches_s).reshape(-1, 2) * 48_000 // 256).astype(int),
        [len(whole) // 256] * 2,
    ]:
        marker = np.zeros(256, np.int16)
        marker[:32] = [1 if (start - done) >> bit & 1 else -1 for bit in range(32)]
        parts, done = [*parts, marker, steps[256 * start : 256 * stop]], stop
        whole[256 * start : 256 * stop] = parts[-1] / 32768
    return np.concatenate(parts), np.r_[np.zeros(lead), whole]

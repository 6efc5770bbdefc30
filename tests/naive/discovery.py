import itertools

import numpy as np


def patch_features(image, codebook, softness):
    half = codebook.shape[1] // 2
    padded = np.pad(image.astype(float), half)
    out = np.zeros((len(image), len(codebook)))
    for t, f in np.ndindex(image.shape):
        patch = padded[t : t + 2 * half + 1, f : f + 2 * half + 1]
        patch = (patch - patch.mean()) / np.sqrt(patch.var() + softness**2)
        distances = np.array([np.linalg.norm(patch - code) for code in codebook])
        out[t] = np.maximum(out[t], distances.mean() - distances)
    return out


def dtw(a, b):
    total = np.full((len(a) + 1, len(b) + 1), np.inf)
    total[0, 0] = 0
    for i, j in np.ndindex(len(a), len(b)):
        total[i + 1, j + 1] = ((a[i] - b[j]) ** 2).sum() + min(total[i, j], total[i, j + 1], total[i + 1, j])
    return np.sqrt(total[-1, -1])


def ridges(image, slopes, reach):
    out = np.zeros(image.shape)
    for (t, f), slope in itertools.product(np.ndindex(image.shape), slopes):
        cells = [(t + k, f + round(slope * k)) for k in range(-reach, reach + 1)]
        inside = [image[u, g] for u, g in cells if 0 <= u < image.shape[0] and 0 <= g < image.shape[1]]
        out[t, f] = max(out[t, f], sum(inside) / len(cells))
    return out


def viterbi(start, transitions, emissions, end):
    """The best path through a dense model, all in logs."""
    score, back = start + emissions[0], []
    for emission in emissions[1:]:
        options = score[:, None] + transitions
        back.append(options.argmax(axis=0))
        score = options.max(axis=0) + emission
    path = [int((score + end).argmax())]
    for pointers in reversed(back):
        path.append(int(pointers[path[-1]]))
    return np.array(path[::-1]), (score + end).max()


def joint_transitions(stay, enter):
    """Start, transition and end scores of noise (the last state) and left-right patterns of three states."""
    size = stay.size + 1
    start, end, moves = np.full(size, -np.inf), np.full(size, -np.inf), np.full((size, size), -np.inf)
    start[:-1:3], start[-1], end[-1] = enter, 0, 0
    for state, chance in enumerate(stay.ravel()):
        moves[state, state] = np.log(chance)
        if state % 3 < 2:
            moves[state, state + 1] = np.log(1 - chance)
        else:
            end[state] = np.log(1 - chance)
    return start, np.maximum(moves, end[:, None] + start), end

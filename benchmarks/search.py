"""The search beside classical reverse correlation, on the London faces in ../shared.

    python -m benchmarks.search [OBSERVERS]

With the default of 96 observers it takes about half an hour.
"""

import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

from experiment.display.geometry import resample_spectrum
from experiment.tasks.search.estimates import estimate, group_axis, group_cosine
from experiment.tasks.search.model import Choices
from experiment.tasks.search.probes import ProbeChooser
from experiment.tasks.search.space import STEPS, search_space
from experiment.tasks.search.task import search_block
from stimuli.build import Training, build_stimuli
from stimuli.faces.sources import load_faces
from stimuli.faces.synthetic import synthetic_faces
from stimuli.settings import StimulusSettings
from stimuli.templates.guessing import ALPHA
from tests.search.faces import smile_of

LONDON = Path(__file__).parents[2] / "shared" / "faces" / "london"
OBSERVERS = int(sys.argv[1]) if len(sys.argv) > 1 else 96
PIXEL_SD = 0.15  # as strong as pixel noise can be on these faces, with a few pixels clipped

if not LONDON.is_dir():
    sys.exit("The London faces are not in ../shared/faces/london.")
threadpool_limits(1)
settings = StimulusSettings(faces=str(LONDON))
faces = load_faces(settings, Path())
stimuli = build_stimuli(Training(faces), settings).stimulus_set
images = stimuli.decision_images
space = search_space(faces.images, stimuli.mean_face, images.values())
axes = np.array([space.project(image) for image in images.values()])
smile = space.project(smile_of(stimuli.mean_face))
rng = np.random.default_rng(0)


def unit(vector):
    return vector / np.linalg.norm(vector)


@dataclass(frozen=True)
class Observer:
    template: np.ndarray
    scale: float
    slope: float
    lapse: float
    guesses_right: float
    gaussian: bool = False
    learning: bool = False

    def picks_plus(self, evidence, plus_on_right):
        """`evidence` is template·d. Either argument may be an array."""
        x = evidence / self.scale
        guess = np.where(plus_on_right, self.guesses_right, 1 - self.guesses_right)
        if self.gaussian:  # noise and bias are added to the evidence
            p = self.lapse + (1 - 2 * self.lapse) * ndtr(x + 2 * (guess - 0.5))
        else:
            seen = (1 - 2 * self.lapse) * (1 - np.exp(-(abs(x) ** self.slope)))
            p = seen * (x > 0) + (1 - seen) * guess
        return rng.random(np.shape(x)) < p


def face_components():
    """The coordinates and SDs of the faces' principal components at right angles to the axes."""
    codes = np.array([space.project(face - stimuli.mean_face) for face in faces.images])
    codes[:, : len(axes)] = 0
    _, sds, components = np.linalg.svd(codes - codes.mean(axis=0), full_matrices=False)
    count = len(codes) - 1 - len(axes)
    return components[:count], sds[:count]


COMPONENTS, COMPONENT_SDS = face_components()


def elsewhere():
    """In the faces' span and at right angles to all the axes. Its spread is white to face-like."""
    sds = COMPONENT_SDS ** rng.uniform(0, 1)
    return unit(sds * rng.standard_normal(len(sds)) @ COMPONENTS)


def usual_template():
    cosine, mix = rng.uniform(0.7, 0.9), unit(rng.dirichlet(np.ones(len(axes))) @ axes)
    return cosine * mix + np.sqrt(1 - cosine**2) * elsewhere()


def draw_observer(template):
    traits = rng.uniform((0.2, 1.5, 0, 0.3), (0.35, 3, 0.05, 0.7))
    return Observer(template, *traits)


def clips_on_screen(d):
    """For faces 400 pixels wide, on a screen whose black is 1% of its background."""
    contrasts = np.array([resample_spectrum(2 * image - 1, 400) for image in space.pair(d)])
    return contrasts.min() < -0.99 or contrasts.max() > 1


def search(observer, blocks=2, on_screen=False):
    chooser, seed, rows = ProbeChooser(space), int(rng.integers(2**31)), []
    for block in range(1, blocks + 1):
        for trial in search_block(seed, "test", block):
            d, right = chooser.choose(trial.kind, rng), trial.male_side == "right"
            while on_screen and clips_on_screen(d):
                d = np.trunc(0.85 * d).astype(int)
            handicap = 2 ** (1 - len(rows) / 1000) ** 2 if observer.learning else 1
            evidence = d @ observer.template * space.length / STEPS / handicap
            chose = bool(observer.picks_plus(evidence, right))
            chooser.update(trial.kind, d, chose)
            rows.append((trial.kind, d, right, chose))
    return Choices(*map(np.array, zip(*rows, strict=True)))


def passes(choices):
    return choices.p_guessing < ALPHA


def report(name, observers, runs):
    cosines, covered, errors = [], [], []
    for observer, choices in zip(observers, runs, strict=True):
        if not (found := estimate(space, choices)):
            print(f"For one of '{name}', the sampler did not converge.")
            continue
        cosines.append(space.project(found.axis) @ observer.template)
        for image, true in zip(images.values(), axes @ observer.template, strict=True):
            middle, low, high = found.cosine(image, 0.68)
            covered.append(low <= true <= high)
            errors.append(middle - true)
    print(
        f"| {name} | {len(runs)} | {np.mean([passes(run) for run in runs]):.0%} "
        f"| {np.mean(cosines):.3f} | {np.mean(covered):.0%} | {np.mean(errors):+.3f} |",
        flush=True,
    )
    return np.mean(cosines)


def averaged_face_noise(observer, counts, length):
    noise = rng.standard_normal((counts[-1], len(observer.template)))
    noise *= length / np.linalg.norm(noise, axis=1, keepdims=True)
    chose = observer.picks_plus(noise @ observer.template, rng.random(len(noise)) < 0.5)
    sums = np.cumsum(np.where(chose[:, None], noise, -noise), axis=0)[counts - 1]
    return sums @ observer.template / np.linalg.norm(sums, axis=1)


def averaged_pixel_noise(observer, counts):
    """Only the noise along the template bears on an answer. The rest sums to a χ² in length."""
    along = rng.standard_normal(100_000)
    chose = observer.picks_plus(PIXEL_SD * along, rng.random(len(along)) < 0.5)
    signal = counts * np.mean(np.where(chose, along, -along))
    pixels = np.count_nonzero(space.basis[0])
    return signal / np.sqrt(signal**2 + counts * rng.chisquare(pixels - 1, len(counts)))


def accuracy():
    print("| Observers | Number | Get an image | Cosine | 68% covers | Bias |\n" + "|---" * 6 + "|")
    usual = [draw_observer(usual_template()) for _ in range(OBSERVERS)]
    runs = [search(observer) for observer in usual]
    halves = [Choices(*(column[:256] for column in vars(run).values())) for run in runs]
    reached = {256: report("Usual, 256 trials", usual, halves), 512: report("Usual", usual, runs)}
    few = usual[: OBSERVERS // 4]
    for name, observers in {
        "Thresholds 4 times as high": [replace(o, scale=4 * o.scale) for o in few],
        "Learning, from twice the threshold": [replace(o, learning=True) for o in few],
        "Gaussian noise, additive bias": [replace(o, gaussian=True) for o in few],
        "At right angles to all axes": [replace(o, template=elsewhere()) for o in few],
        "A smile": [replace(o, template=smile) for o in few],
        "FLD's template": [replace(o, template=space.project(images["fld"])) for o in few[::2]],
    }.items():
        report(name, observers, [search(observer) for observer in observers])

    length = np.sqrt(np.mean([run.coordinates**2.0 for run in runs]) * len(space.basis))
    length *= space.length / STEPS
    best = np.mean([max(axes @ observer.template) for observer in usual])
    print(f"\nRMS ‖d‖ is {length:.1f}. The best axis has a cosine of {best:.2f} with the template.")
    print(
        "\n| Averaging | Cosine at 512 | Trials to match 256 | To match 512 |\n" + "|---" * 4 + "|"
    )
    face_noise = partial(averaged_face_noise, length=length)
    averaging("White noise in face space, as long as d", face_noise, 2**13, usual, reached)
    averaging("Pixel noise", averaged_pixel_noise, 2**26, usual, reached)
    return usual, reached


def averaging(name, method, most, observers, reached):
    counts = np.geomspace(256, most, 60).astype(int)
    curve = np.mean([method(observer, counts) for observer in observers], axis=0)
    needed = np.exp(np.interp(list(reached.values()), curve, np.log(counts), right=np.inf))
    at_512 = np.interp(512, counts, curve)
    print(f"| {name} | {at_512:.3f} | {needed[0]:,.0f} | {needed[1]:,.0f} |")


def without_clipping(observers, reached):
    """White noise as long as d would clip, and a real screen shrinks some of the search's pairs."""
    rng.bit_generator.state = np.random.PCG64(1).state
    noise = [
        space.within_range(STEPS * draw) for draw in rng.standard_normal((500, len(space.basis)))
    ]
    length = np.sqrt(np.mean(np.square(noise).sum(axis=1))) * space.length / STEPS
    name = f"White noise in face space, shrunk not to clip (‖d‖ = {length:.1f})"
    averaging(name, partial(averaged_face_noise, length=length), 2**13, observers, reached)
    few = observers[: OBSERVERS // 6]
    report("On a modelled screen", few, [search(observer, on_screen=True) for observer in few])


def guessers():
    observers = (replace(draw_observer(axes[0]), lapse=0.5) for _ in range(OBSERVERS))
    print(f"\n{sum(passes(search(o, 1)) for o in observers)} of {OBSERVERS} guessers get an image.")


def groups():
    """Observers share most of their template, and so most of what the prior would shrink."""
    rng.bit_generator.state = np.random.PCG64(2).state
    found = {2: [], 4: [], 8: []}
    for _ in range(OBSERVERS // 4):
        shared = usual_template()
        population = np.array([unit(shared + 0.4 * elsewhere()) for _ in range(1000)])
        estimates = [estimate(space, search(draw_observer(t), 1)) for t in population[:8]]
        for size, rows in found.items():
            for start in range(0, 8, size):
                group = estimates[start : start + size]
                cosine = space.project(group_axis([one.unshrunk for one in group])) @ shared
                for image, true in zip(images.values(), axes @ population.mean(0), strict=True):
                    middle, low, high = group_cosine([e.cosine(image, 0.68) for e in group], 0.68)
                    rows.append((cosine, low <= true <= high, middle - true))
    for size, rows in found.items():
        cosine, covered, bias = np.mean(rows, axis=0)
        print(
            f"{len(rows) // len(axes)} groups of {size}, with 256 trials each: "
            f"cosine {cosine:.3f}, 68% covers {covered:.0%}, bias {bias:+.3f}."
        )


def timing(count):
    """All that lies between an answer and the next fixation cross, for faces 400 pixels wide."""
    many = synthetic_faces(count).images
    start = process_time()
    large = search_space(many, many.mean(axis=0, dtype=float), images.values())
    set_up_s, chooser, costs_ms = process_time() - start, ProbeChooser(large), []
    for trial in search_block(0, "test", 1) + search_block(0, "test", 2):
        start = process_time()
        d = chooser.choose(trial.kind, rng)
        for image in *large.pair(d), *large.pair(d):  # once to check, and once to show
            resample_spectrum(2 * image - 1, 400)
        chooser.update(trial.kind, d, rng.random() < 0.7)
        costs_ms.append(1000 * (process_time() - start))
    median, worst = np.percentile(costs_ms, [50, 99])
    print(
        f"{count} faces: set-up {set_up_s:.1f} s; a pair {median:.0f} ms, 99% within {worst:.0f}."
    )


if __name__ == "__main__":
    usual, reached = accuracy()
    guessers()
    groups()
    timing(200)
    timing(2000)
    without_clipping(usual, reached)

"""A task's set-up: all that must stay the same from a subject's first trial to their last."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from experiment.conditions import Condition, levels_by_classifier
from experiment.settings import Settings
from stimuli.stimulus_set import StimulusSet, StoredFaces

Setup = Mapping[str, Any]

_PRESENTATION = {"rise_s", "plateau_s", "width_deg", "separation_deg", "mean_luminance_cd_m2"}


def discrimination_setup(
    settings: Settings, stimuli: StimulusSet, conditions: Sequence[Condition]
) -> Setup:
    return {
        "stimuli": {
            name: stimuli.fingerprint(stimuli.axis(name))
            for name in levels_by_classifier(conditions)
        },
        "conditions": {f"{c.classifier} at level {c.level}": c.repetitions for c in conditions},
        "question": settings.question,
        "placement": settings.experiment.placement,
        **_shared(settings),
    }


def classification_setup(settings: Settings, faces: StoredFaces) -> Setup:
    return {"faces": faces_fingerprint(faces), **_shared(settings)}


def faces_fingerprint(faces: StoredFaces) -> str:
    digest = hashlib.sha256(repr((faces.ids, faces.labels.tolist())).encode())
    for image in faces.images:
        digest.update(image.tobytes())
    return digest.hexdigest()[:16]


def changes(then: Setup, now: Setup) -> list[str]:
    """What differs, in words."""
    found = []
    for name in then:
        old, new = then[name], now.get(name)
        if old == new:
            continue
        if isinstance(old, dict) and isinstance(new, dict):
            differing = sorted(key for key in old | new if old.get(key) != new.get(key))
            found.append(f"the {name} ({', '.join(differing[:6])}{', ...' * (len(differing) > 6)})")
        else:
            found.append("the faces" if name == "faces" else f"{name} (was {old}, now {new})")
    return found


def _shared(settings: Settings) -> Setup:
    presentation = settings.display.model_dump(include=_PRESENTATION)
    return {"classes": list(settings.stimuli.classes), **presentation}

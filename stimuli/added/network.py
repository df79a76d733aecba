"""Describing each face by a list of numbers, its features, from a pretrained neural network.

Only this module needs the optional packages that the extra `networks` installs.
"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.files import replacing
from lab_common.hashing import fingerprint
from lab_common.notices import track
from lab_common.phrases import listed
from stimuli.faces.photographs import read_colour
from stimuli.faces.tones import to_srgb

try:
    import torch
    import transformers
except ImportError:
    raise InputError(
        "Networks need torch and transformers, which are not installed. In the folder of "
        'decision-images, with its .venv active, run: uv pip install -e ".[networks]"'
    ) from None

_BATCH = 8
# The width of plain background that is cropped from each side of a prepared face.
_BORDER_PX = 16


class Network:
    """A pretrained image network, used to turn each face into a vector of features.

    The vector joins three parts: the mean activity of the layer a third of the way through the
    network, that of the layer two thirds of the way through, and the network's output.
    """

    def __init__(self, source: str, cache: Path) -> None:
        """`source` is a name on Hugging Face, or a folder. Features are kept in `cache`."""
        self._model, about, untrained = _load(source)
        self._has_pooler = not untrained
        weights = (
            w.numpy() for name, w in self._model.state_dict().items() if name not in untrained
        )
        self.fingerprint = fingerprint(*weights)
        self._cache = cache / fingerprint(self.fingerprint, repr(sorted(about.items())))
        self._device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        self._model.to(self._device).eval().requires_grad_(False)

        size = about.get("crop_size") or about.get("size") or 224
        self._size_px: int = size if isinstance(size, int) else min(filter(None, size.values()))
        self._mean, self._sd = (
            self._tensor(np.reshape(about.get(name, plain), (-1, 1, 1)))
            for name, plain in (("image_mean", 0), ("image_std", 1))
        )

    def features(self, images: Floats) -> Floats:
        """Run the network on (n, 256, 256) luminance images, and return (n, features) numbers.

        The images are first converted to sRGB, the encoding of ordinary picture files.
        """
        starts = range(0, len(images), _BATCH)
        batches = (
            track(starts, "Running the network on the pictures") if len(starts) > 2 else starts
        )
        return np.vstack(
            [
                self._cached(self._as_input(self._tensor(to_srgb(images[i : i + _BATCH]))))
                for i in batches
            ]
        )

    def photograph_features(self, files: Sequence[Path]) -> Floats:
        """(n, features) the features of each photograph's middle square, in colour, unaligned."""
        found = []
        for start in track(range(0, len(files), _BATCH), "Running the network on the photographs"):
            squares = [
                ImageOps.fit(read_colour(path), (self._size_px,) * 2, Image.Resampling.BICUBIC)
                for path in files[start : start + _BATCH]
            ]
            found.append(self._cached(self._tensor(np.array(squares) / 255).permute(0, 3, 1, 2)))
        return np.vstack(found)

    def gradients(self, images: Floats, weights: Floats) -> Floats:
        """(n, 256, 256) how fast each image's score changes with the luminance of each pixel.

        The score is the sum of the image's features, each times its entry in `weights`.
        """
        found = []
        for start in range(0, len(images), _BATCH):
            some = images[start : start + _BATCH]
            encoded = self._tensor(to_srgb(some)).requires_grad_()
            (self._forward(self._as_input(encoded)) @ self._tensor(weights)).sum().backward()
            assert encoded.grad is not None
            slope = (to_srgb(some + 1e-3) - to_srgb(some - 1e-3)) / 2e-3
            found.append(encoded.grad.cpu().numpy() * slope)
        return np.concatenate(found)

    @property
    def layers(self) -> list[slice]:
        """For each of the three layers, the slice of the feature vector that comes from it."""
        with torch.no_grad():
            widths = [
                own.shape[1]
                for own in self._activities(self._as_input(self._tensor(np.zeros((1, 256, 256)))))
            ]
        ends = np.cumsum([0, *widths]).tolist()
        return [slice(start, end) for start, end in pairwise(ends)]

    def _as_input(self, encoded: torch.Tensor) -> torch.Tensor:
        """Crop and resize (n, 256, 256) grey images to the network's input, (n, 3, size, size)."""
        pixels = encoded[:, None, _BORDER_PX:-_BORDER_PX, _BORDER_PX:-_BORDER_PX]
        if pixels.shape[-1] != self._size_px:
            pixels = torch.nn.functional.interpolate(
                pixels, self._size_px, mode="bilinear", antialias=True
            )
        return pixels.expand(-1, 3, -1, -1)

    def _cached(self, pixels: torch.Tensor) -> Floats:
        """(n, features) the images' features, read from the cache or else computed and saved."""
        paths = [self._cache / f"{fingerprint(own.cpu().numpy())}.npy" for own in pixels]
        found = {}
        for path in paths:
            # If an image's file in the cache is absent or damaged, its features are computed below.
            with suppress(OSError, ValueError, EOFError):
                found[path] = np.load(path)
        if new := [row for row, path in enumerate(paths) if path not in found]:
            with torch.no_grad():
                computed = self._forward(pixels[new]).cpu().numpy()
            for row, features in zip(new, computed, strict=True):
                found[paths[row]] = features
                with replacing(paths[row]) as file:
                    np.save(file, features)
        return np.array([found[path] for path in paths], dtype=float)

    def _forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return torch.cat(self._activities(pixels), dim=1)

    def _activities(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        output = self._model(
            pixel_values=(pixels - self._mean) / self._sd, output_hidden_states=True
        )
        depth = len(output.hidden_states) - 1
        inner = [output.hidden_states[round(depth * share)] for share in (1 / 3, 2 / 3)]
        # Average each channel over all places in the image. A convolutional layer has the shape (n,
        # channels, y, x), and a transformer's layer (n, tokens, channels).
        means = [layer.mean(dim=(2, 3) if layer.ndim == 4 else 1) for layer in inner]
        pooled = output.get("pooler_output") if self._has_pooler else None
        return [*means, (output.last_hidden_state[:, 0] if pooled is None else pooled).flatten(1)]

    def _tensor(self, array: Any) -> torch.Tensor:
        return torch.tensor(np.asarray(array), dtype=torch.float32, device=self._device)


def _load(source: str) -> tuple[Any, dict[str, Any], set[str]]:
    """The network, its preprocessing settings, and the names of weights that its files lack.

    Only the weights of the pooler, an optional last layer, may be lacking.
    """
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():  # progress bars would clutter a log file
        transformers.logging.disable_progress_bar()
    try:
        model, report = transformers.AutoModel.from_pretrained(
            source, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
        model = getattr(model, "vision_model", model)
        if model.main_input_name != "pixel_values":
            raise InputError(f"{source} does not take images. Try facebook/dinov2-small.")
        about, _ = transformers.ImageProcessingMixin.get_image_processor_dict(source)
    except InputError:
        raise
    except (OSError, ValueError, ImportError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The network '{source}' cannot be loaded: {reason} Check its name. To use it without "
            f"the internet, run `hf download {source} --local-dir FOLDER` on a computer that has "
            "it, and give that folder."
        ) from None
    untrained = set(report["missing_keys"])
    if random := sorted(name for name in untrained if "pooler" not in name):
        raise InputError(
            f"The files of {source} lack some of its weights ({listed(random, 3)}), which would be "
            "random. Download it again, or choose another network."
        )
    return model, about, untrained

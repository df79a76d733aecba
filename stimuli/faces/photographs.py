"""From one photograph's file to an aligned face."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.files import decode, read_bytes
from lab_common.hashing import checksum
from stimuli.faces import prepare
from stimuli.faces.face_set import SIZE_PX, Unusable
from stimuli.faces.prepare import OVAL, PUPIL_DISTANCE_PX
from stimuli.faces.settings import CONTRAST
from stimuli.faces.tones import equalise, without_backdrop

MAX_PIXELS = 80_000_000
MIN_PUPIL_DISTANCE_PX = 16
MIN_OVAL_COVERED = 0.75
_DETECTION_PX = 600
_FORMATS = ("JPEG", "PNG", "TIFF", "PPM", "BMP", "WEBP")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""How to turn a photograph upright, for each orientation code that a camera may save (in EXIF)."""


@dataclass(frozen=True)
class Face:
    image: Floats
    landmarks: Floats | None
    """(points, 2) the x and y of each landmark in the aligned image."""
    aligned_by: str
    digests: tuple[str, str]
    """Checksums of the file and of the aligned pixels. A copy shares at least one of them."""


@dataclass(frozen=True)
class Picture:
    """An upright picture as two float images, grey and opacity, perhaps at a reduced size."""

    grey: Image.Image
    alpha: Image.Image
    shrunk_by: int


def read_face(
    path: Path, pupils: Floats | None, *, by_eyes: bool, contrast: float = CONTRAST
) -> Face:
    """Read one photograph, and align and equalise its face.

    With `by_eyes`, the eyes are placed by the given (2, 2) pupils, or else by a .tem file of
    landmarks, or else by the eye detector. Without it, the picture is only scaled to fit.
    """
    landmarks = None
    if by_eyes:
        template = read_template(path)
        if pupils is not None:
            pupils, aligned_by = _left_first(pupils), "the table's eye coordinates"
        elif template is not None:
            pupils, aligned_by = _template_pupils(template), ".tem files"
        else:
            pupils, aligned_by = _detected_pupils(path), "the eye detector"
        image = _aligned(path, pupils, contrast)
        landmarks = None if template is None else prepare.align_points(template, pupils)
    else:
        image, aligned_by = _fitted_to_frame(path, contrast), ""
    digests = checksum(path.read_bytes()), checksum(image)
    return Face(image, landmarks, aligned_by, digests)


def read_picture(path: Path, *, shrink: float = 1, down_to_px: int | None = None) -> Picture:
    """Read a picture as grey values and opacity, turned upright.

    A JPEG may be decoded up to `shrink` times smaller, or with its shorter side reduced as far as
    `down_to_px`.
    """
    picture, shrunk_by = _upright(path, "L", shrink, down_to_px)
    if picture.mode.startswith(("I", "F")):  # `convert` would clip these to 8 bits
        grey = Image.fromarray(np.asarray(picture, dtype=np.float32))
        return Picture(grey, Image.new("F", grey.size, 1), shrunk_by)
    if picture.mode == "L":
        return Picture(picture.convert("F"), Image.new("F", picture.size, 1), shrunk_by)
    alpha = picture.getchannel("A").convert("F").point(lambda value: value / 255)
    return Picture(picture.convert("RGB").convert("F"), alpha, shrunk_by)


def read_colour(path: Path) -> Image.Image:
    """Read a picture as 8-bit RGB, with mid grey behind whatever is transparent."""
    picture, _ = _upright(path, "RGB", 1, 2 * SIZE_PX)
    if picture.mode.startswith(("I", "F")):
        grey = np.asarray(picture, dtype=float)
        picture = Image.fromarray(np.uint8(np.clip(255 * grey / grey.max(), 0, 255)))
    backdrop = Image.new("RGBA", picture.size, "grey")
    return Image.alpha_composite(backdrop, picture.convert("RGBA")).convert("RGB")


def _upright(
    path: Path, draft: str, shrink: float, down_to_px: int | None
) -> tuple[Image.Image, int]:
    """Read a picture and turn it upright. Also return the factor by which it was shrunk.

    A JPEG that is larger than needed is shrunk as it is read, which is much quicker. A grey picture
    with no transparency stays grey. Any other is returned as red, green, blue and opacity (RGBA).
    """
    try:
        # Given a path, Pillow maps a plain TIFF into memory, and scrambles it if it is rotated.
        with path.open("rb") as stream, Image.open(stream, formats=_FORMATS) as file:
            width, height = file.size
            if width * height > MAX_PIXELS:
                raise Image.DecompressionBombError
            shrink = max(1, min(width, height) / down_to_px if down_to_px else shrink)
            file.draft(draft, (max(1, int(width / shrink)), max(1, int(height / shrink))))
            shrunk_by = round(width / file.width)
            # Load first: Pillow turns a TIFF upright as it loads and removes its orientation tag,
            # so the lines below do not turn it a second time.
            file.load()
            # Turn the picture upright here. Pillow's `exif_transpose` would do so, but it also
            # rewrites the file's other tags, and fails on odd ones.
            turn = _UPRIGHT.get(file.getexif().get(ExifTags.Base.Orientation, 1))
            picture = file.copy() if turn is None else file.transpose(turn)
        is_plain = picture.mode == "L" and not picture.has_transparency_data
        if not (is_plain or picture.mode.startswith(("I", "F"))):
            picture = picture.convert("RGBA")
    except Image.DecompressionBombError:
        raise Unusable(f"it is over {MAX_PIXELS // 10**6} megapixels; shrink it") from None
    except OSError, ValueError, SyntaxError:
        raise Unusable("it cannot be read as an image; save it again as PNG") from None
    return picture, shrunk_by


def read_template(image_path: Path) -> Floats | None:
    """(points, 2) the x and y of points marked on a face, such as the pupils, or None.

    They are read from the .tem file that the program WebMorph saves beside an image.
    """
    paths = (image_path.with_suffix(suffix) for suffix in (".tem", ".TEM"))
    if (path := next(filter(Path.is_file, paths), None)) is None:
        return None
    try:
        count, *rest = decode(path, read_bytes(path)).replace(",", ".").split()
        points = np.array(rest[: 2 * int(count)], dtype=float).reshape(int(count), 2)
    except InputError, ValueError:
        points = np.empty((0, 2))
    if len(points) < 2 or not (abs(points) < MAX_PIXELS).all():
        raise Unusable(
            f"{path.name} is not a count and then that many x y pairs; mend or remove it"
        )
    return points


def _left_first(pupils: Floats) -> Floats:
    """The two pupils, with the one on the picture's left first.

    Tables differ on whether "left" is the viewer's or the face's, and the wrong order would turn
    the face upside down.
    """
    across, down = abs(pupils[1] - pupils[0])
    if down > across:
        raise Unusable("its eyes lie one above the other; turn it upright, or check x and y")
    return pupils[np.argsort(pupils[:, 0])]


def _template_pupils(template: Floats) -> Floats:
    """The pupils, which are landmarks 0 and 1, ordered so that the aligned face is upright."""
    pupils = template[:2]
    if len(template) == 2:
        return _left_first(pupils)
    across, offset = pupils[1] - pupils[0], template[2:].mean(axis=0) - pupils.mean(axis=0)
    if np.linalg.norm(offset) > 1.5 * np.linalg.norm(across):
        raise Unusable("the first two points of its .tem file are not the pupils")
    return pupils if across[0] * offset[1] > across[1] * offset[0] else pupils[::-1]


def _detected_pupils(path: Path) -> Floats:
    from stimuli.faces.eyes import detect_pupils  # OpenCV is large, and most sets never need it

    picture = read_picture(path, down_to_px=_DETECTION_PX)
    return detect_pupils(picture.grey) * picture.shrunk_by


def _aligned(path: Path, pupils: Floats, contrast: float) -> Floats:
    distance_px = float(np.linalg.norm(pupils[1] - pupils[0]))
    if distance_px < MIN_PUPIL_DISTANCE_PX:
        raise Unusable(f"its pupils are under {MIN_PUPIL_DISTANCE_PX} pixels apart")
    picture = read_picture(path, shrink=distance_px / PUPIL_DISTANCE_PX)
    pupils = pupils / picture.shrunk_by
    if ((pupils < 0) | (pupils > picture.grey.size)).any():
        raise Unusable("its eye coordinates lie outside the picture; was it resized?")
    covered = prepare.align(picture.alpha, pupils)
    if np.average(covered, weights=OVAL) < MIN_OVAL_COVERED:
        raise Unusable("over a quarter of the aligned face is transparent or outside the picture")
    grey, opacity = _unpremultiplied(prepare.align(_premultiplied(picture), pupils), covered)
    return equalise(grey, OVAL * opacity, contrast)


def _fitted_to_frame(path: Path, contrast: float) -> Floats:
    """The picture scaled to fit the frame and equalised, for faces that are aligned already."""
    picture = read_picture(path, down_to_px=SIZE_PX)
    grey, opacity = _unpremultiplied(
        *map(prepare.fit_frame, (_premultiplied(picture), picture.alpha))
    )
    return equalise(grey, opacity, contrast, without_backdrop(grey, opacity))


def _premultiplied(picture: Picture) -> Image.Image:
    """Multiply each pixel's grey value by its opacity, before the picture is resized or turned.

    Those steps blend neighbouring pixels. This keeps the hidden values of transparent pixels from
    leaking into the face.
    """
    return Image.fromarray(np.asarray(picture.grey) * np.asarray(picture.alpha))


def _unpremultiplied(premultiplied: Floats, covered: Floats) -> tuple[Floats, Floats]:
    """Divide grey × opacity by the opacity, once the picture has been resized or turned.

    This undoes `_premultiplied`, and returns the grey values and the opacity.
    """
    seen = covered > 0.05  # below this opacity, a pixel is mostly resampling artefact
    grey = np.divide(premultiplied, covered, out=np.zeros_like(covered), where=seen)
    return grey, np.minimum(covered, 1) * seen

"""Zip archives of pictures and .npz files, as people save them."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from tests.support.shapes import file_of, images, npz, zipped
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import NO_LANGUAGES, LanguagePair
from tolmach.ml.data.corpora.importer import import_corpus
from tolmach.ml.data.corpora.options import ImportOptions
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.data.images.corpus import stored_pixels

COLOUR, GREY = images(3)[0], images(3, channels=1)[0]
PNG = file_of(COLOUR[0])


@pytest.fixture
def read(tmp_path):
    def read(content, languages=NO_LANGUAGES, **options):
        (path := tmp_path / "upload").write_bytes(content)
        corpus, report = import_corpus(
            [TextFile(path, "a.zip")], languages, tmp_path / "c", FileLimits(), ImportOptions(**options)
        )
        return np.array(stored_pixels(corpus, "c")), [example.target for example in corpus], report

    return read


def turned(pixels):
    (exif := Image.Exif())[0x0112] = 6
    return file_of(np.rot90(pixels), exif=exif)


def test_an_odd_note_of_the_camera_does_not_keep_a_photo_from_being_turned(read):
    tags = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")  # a resolution, as text
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    assert read(zipped({"a.jpg": file_of(COLOUR[0, :4], "JPEG", exif=exif)}))[0].shape == (1, 8, 4, 3)


def claiming(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + PNG[24:29]
    return PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:]


def npy_claiming(shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "|u1", "fortran_order": False, "shape": shape})
    return zipped({"images.npy": file.getvalue()})


def test_folders_are_labels_and_what_a_desktop_adds_is_passed_over(read):
    files = {"set/cat/1.png": COLOUR[0], "set\\Ko\u0308ter\\2.PNG": COLOUR[1], "set/top.png": COLOUR[2]}
    clutter = dict.fromkeys(["__MACOSX/set/._1.png", "set/.DS_Store", "set/cat/Thumbs.db", "set/README.txt"], b"x")
    pixels, labels, report = read(zipped({name: file_of(image) for name, image in files.items()} | clutter))
    assert (labels, report.skipped, report.images.unlabelled) == (["Köter", "cat", ""], {"not_png_or_jpeg": 1}, 1)
    assert (pixels == COLOUR[[1, 0, 2]]).all()


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (file_of(GREY[0]), GREY[0]),
        (file_of(GREY[0].astype(np.uint16) * 257), GREY[0]),
        (file_of(Image.fromarray(GREY[0, :, :, 0]).convert("P")), GREY[0]),
        (file_of(np.dstack([COLOUR[0], np.full((8, 8), 255, np.uint8)])), COLOUR[0]),
        (file_of(np.zeros((8, 8, 4), np.uint8)), np.full((8, 8, 3), 255)),
        (file_of(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG"), np.full((8, 8, 3), [255, 0, 0])),
        (turned(COLOUR[0, :4]), COLOUR[0, :4]),
    ],
    ids=["grey", "16 bits", "grey palette", "opaque", "transparent", "cmyk", "turned"],
)
def test_a_picture_is_read_as_it_is_shown(read, file, expected):
    np.testing.assert_array_equal(read(zipped({"a.png": file}))[0][0], expected)


def test_resizing_covers_the_size_and_grey_joins_colour(read):
    wide = np.zeros((20, 90, 3), np.uint8)
    wide[:, 20:70] = [200, 100, 0]
    pixels, _, _ = read(zipped({"a.png": file_of(wide), "b.jpg": file_of(GREY[0], "JPEG")}), resize="6x4")
    assert pixels.shape == (2, 4, 6, 3)
    assert np.abs(pixels[0] - [200, 100, 0]).max() <= 1


@pytest.mark.parametrize(
    ("arrays", "options", "expected", "labels"),
    [
        ({"images": COLOUR, "labels": [1, 0, 1], "class_names": ["a", "b"]}, {}, COLOUR, "bab"),
        ({"x": np.moveaxis(COLOUR, 3, 1) / 255, "y": [[7.0], [8], [9]]}, {}, COLOUR, "789"),
        ({"arr_0": np.asfortranarray(GREY[..., 0].astype(">i4"))}, {}, GREY, [""] * 3),
        ({"x_train": COLOUR, "x_test": GREY, "y_test": [b"a"] * 3}, {"members": ["x_test", "y_test"]}, GREY, "aaa"),
        ({"images": GREY}, {"channels": 3}, GREY.repeat(3, 3), [""] * 3),
    ],
)
def test_arrays_are_read_in_any_usual_layout(read, arrays, options, expected, labels):
    pixels, read_labels, _ = read(npz(**arrays), **options)
    np.testing.assert_array_equal(pixels, expected)
    assert read_labels == list(labels)


REFUSED = {
    "differ in size: a.png is 8x8, and b.png is 8x4. Give `resize`": zipped(
        {"a.png": PNG, "b.png": file_of(COLOUR[0, :4])}
    ),
    "at most 256 pixels": zipped({"a.png": file_of(np.zeros((257, 2), np.uint8))}),
    "more than 50,000,000 pixels": zipped({"a.png": claiming(9000, 9000)}),
    "a.png has more than": zipped({"a.png": claiming(90_000, 90_000)}),
    "a.png is a damaged": zipped({"a.png": PNG[:-40]}),
    "a.png is not a PNG or JPEG": zipped({"a.png": file_of(COLOUR[0], "GIF")}),
    "one picture": PNG,
    "only pickle could read": npz(images=COLOUR, labels=np.array([{}, {}, {}])),
    "run from -1 to 1": npz(images=np.linspace(-1, 1, 8).reshape(2, 2, 2)),
    "run from nan": npz(images=np.full((2, 2, 2), np.nan)),
    "1, 3 or 4 channels": npz(images=np.zeros((2, 5, 5, 5), np.uint8)),
    "Name in `members`": npz(a=COLOUR, b=COLOUR),
    "Give one for each": npz(images=COLOUR, labels=[1]),
    "1 class_names, but labels from 0 to 2": npz(images=COLOUR, labels=[0, 1, 2], class_names=["a"]),
    "printable": npz(images=COLOUR, labels=["a\0b"] * 3),
    "from 1 to 1,000,000": npy_claiming((10**7, 2, 2)),
    "more than 2,000,000,000 bytes": npy_claiming((10**6, 200, 200)),
    "damaged or incomplete .npz": npy_claiming((10**5, 100, 100)),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_is_unsuitable_is_refused_and_leaves_nothing(read, tmp_path, reason):
    with pytest.raises(InputError, match=reason):
        read(REFUSED[reason])
    assert [path.name for path in tmp_path.iterdir()] == ["upload"]


def test_languages_and_options_of_text_are_refused(read):
    with pytest.raises(InputError, match="without languages"):
        read(npz(images=COLOUR), LanguagePair(source="de", target=""))
    with pytest.raises(InputError, match="no `header`"):
        read(npz(images=COLOUR), header=True)
    with pytest.raises(InputError, match="no `resize`"):
        read(b"Hund\tdog\n", resize=32)

import json
import struct
import sys

import numpy as np
import pytest
from command_line import objrec

from objrec_ros import limits
from objrec_ros.errors import InputError
from objrec_ros.geometry.mesh_files import read_cloud, read_mesh
from objrec_ros.simulation.solids import box, placed

MESH = placed(box(0.125, 0.0625, 0.25), (1, 2, 3))
VERTICES, TRIANGLES = MESH.vertices, MESH.triangles


def lines(form, rows):
    return "".join(form.format(*row) + "\n" for row in rows)


def ply_header(form, vertices, faces):
    points = f"ply\nformat {form} 1.0\nelement vertex {vertices}\n" + lines("property float {}", "xyz")
    return points + f"element face {faces}\nproperty list uchar int vertex_indices\nend_header\n"


def text_ply(vertices=VERTICES, triangles=TRIANGLES):
    body = lines("{} {} {}", vertices) + lines("3 {} {} {}", triangles)
    return (ply_header("ascii", len(vertices), len(triangles)) + body).encode()


def binary_ply(order, form):
    faces = b"".join(struct.pack(f"{order}B3i", 3, *each) for each in TRIANGLES)
    return ply_header(form, len(VERTICES), 12).encode() + VERTICES.astype(f"{order}f4").tobytes() + faces


def text_stl():
    facet = "facet normal 0 0 0\nouter loop\n" + "vertex {} {} {}\n" * 3 + "endloop\nendfacet"
    return f"solid part\n{lines(facet, VERTICES[TRIANGLES].reshape(-1, 9))}endsolid part\n".encode()


def text_off():
    return f"OFF\n# a comment\n8 12 0\n{lines('{} {} {}', VERTICES)}{lines('3 {} {} {}', TRIANGLES)}".encode()


def binary_stl():
    facets = b"".join(struct.pack("<12fH", 0, 0, 0, *each, 0) for each in VERTICES[TRIANGLES].reshape(-1, 9))
    return b"solid, as some exporters begin even a binary file".ljust(80) + struct.pack("<I", 12) + facets


def obj_of_two_parts():
    faces = [lines("f {} {} {}", half + 1) for half in (TRIANGLES[:5], TRIANGLES[5:])]
    points = lines("v {} {} {}", VERTICES)
    return f"mtllib gone.mtl\n{points}o lid\nusemtl a\n{faces[0]}o body\nusemtl b\n{faces[1]}".encode()


def glb_with_a_moved_node():
    local = ((VERTICES - (1, 2, 3)) * 4).astype("<f4")
    data = local.tobytes() + TRIANGLES.astype("<u4").tobytes()
    bounds = {"min": local.min(axis=0).tolist(), "max": local.max(axis=0).tolist()}
    scene = {
        "asset": {"version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"children": [1], "translation": [1, 2, 3]}, {"mesh": 0, "scale": [0.25] * 3}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
        "buffers": [{"byteLength": len(data)}],
        "bufferViews": [{"buffer": 0, "byteLength": len(data)}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": len(local), "type": "VEC3", **bounds},
            {"bufferView": 0, "byteOffset": local.nbytes, "componentType": 5125, "count": 36, "type": "SCALAR"},
        ],
    }
    text = json.dumps(scene).encode().ljust(1024)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN") + data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


FILES = {
    "text.ply": text_ply(),
    "loose edges.obj": obj_of_two_parts() + b"o sketch\nv 9 9 9\nl 1 7\nl 7 9\np 9\n",
    "notepad.obj": (lines("v {} {} {}", VERTICES) + lines("f {} {} {}", TRIANGLES + 1)).encode("utf-8-sig"),
    "windows.ply": text_ply().replace(b"\n", b"\r\n"),
    "little.PLY": binary_ply("<", "binary_little_endian"),
    "big.ply": binary_ply(">", "binary_big_endian"),
    "duplicates and strays.ply": text_ply(
        np.vstack([VERTICES[TRIANGLES].reshape(-1, 3), [(50, 0, 0)]]),
        np.vstack([np.arange(36).reshape(-1, 3), [(0, 0, 1)]]),
    ),
    "text.stl": text_stl(),
    "Pièce à café.STL": binary_stl(),
    "parts.obj": obj_of_two_parts(),
    "windows.OBJ": obj_of_two_parts().replace(b"\n", b"\r\n"),
    "notepad.ply": text_ply().decode().encode("utf-8-sig"),
    "notepad.stl": text_stl().decode().encode("utf-8-sig"),
    "notepad.off": text_off().decode().encode("utf-8-sig"),
    "CAPITALS.STL": text_stl().upper(),
    "padded.stl": binary_stl().ljust(1024, b"\0"),
    "ended by a line.stl": binary_stl() + b"\r\n",
    "commas.stl": text_stl().replace(b".", b","),
    "commas.obj": obj_of_two_parts().replace(b".", b","),
    "text.off": text_off(),
    "node.glb": glb_with_a_moved_node(),
}


def surface(mesh):
    return sorted(sorted(corners) for corners in mesh.vertices[mesh.triangles].round(6).tolist())


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_surface_in_its_own_frame(tmp_path, capfd, name):
    (tmp_path / name).write_bytes(FILES[name])
    mesh = read_mesh(tmp_path / name)
    assert surface(mesh) == surface(MESH) and len(mesh.vertices) == 8 and not mesh.one_sided
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("name", FILES)
def test_triangles_are_counted_before_any_is_read(tmp_path, monkeypatch, name):
    (tmp_path / name).write_bytes(FILES[name])
    monkeypatch.setattr(limits, "TRIANGLES", 11)
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(InputError, match=r"1[23] triangles are more than the limit of 11"):
        read_mesh(tmp_path / name)


def test_each_format_is_learned_under_a_name_that_is_fit_for_tf(tmp_path):
    names = {"CAPITALS.STL": "CAPITALS", "Pièce à café.STL": "Piece_a_cafe", "node.glb": "node", "parts.obj": "parts"}
    for name in names:
        (tmp_path / name).write_bytes(FILES[name])
    assert objrec("learn", *(tmp_path / name for name in names), "--library", tmp_path / "library").status == 0
    assert objrec("list", "--library", tmp_path / "library", "--json").lines == [
        {"name": name, "size": [0.125, 0.0625, 0.25], "pictures": 0, "methods": ["spin"]} for name in names.values()
    ]


def test_a_gltf_file_needs_its_data_beside_it(tmp_path):
    scene, data = json.loads(FILES["node.glb"][20:1044]), FILES["node.glb"][1052:]
    scene["buffers"][0]["uri"] = "part.bin"
    (tmp_path / "part.gltf").write_text(json.dumps(scene))
    with pytest.raises(InputError, match=r"part.gltf: keeps its mesh in part.bin, which is not beside it"):
        read_mesh(tmp_path / "part.gltf")
    (tmp_path / "part.bin").write_bytes(data)
    assert surface(read_mesh(tmp_path / "part.gltf")) == surface(MESH)
    (tmp_path / "part.gltf").write_text(json.dumps(scene), "utf-8-sig")
    with pytest.raises(InputError, match="byte-order mark"):
        read_mesh(tmp_path / "part.gltf")


def test_faces_of_four_corners(tmp_path):
    corners = [(0, 0, 0), (0.1, 0, 0), (0.1, 0.2, 0), (0, 0.2, 0)]
    (tmp_path / "quad.obj").write_text(lines("v {} {} {}", corners) + "f 1 2 3 4\n")
    (tmp_path / "quad.ply").write_text(ply_header("ascii", 4, 1) + lines("{} {} {}", corners) + "4 0 1 2 3\n")
    assert [read_mesh(tmp_path / name).areas.sum() for name in ("quad.obj", "quad.ply")] == pytest.approx([0.02] * 2)


@pytest.mark.parametrize(
    ("units", "factor"), [("mm", 1000), ("cm", 100), ("in", 1 / 0.0254), ("m", 10), ("1000", 0.001)]
)
def test_a_mesh_in_other_units_is_refused_until_they_are_given(tmp_path, units, factor):
    (tmp_path / "part.ply").write_bytes(text_ply(VERTICES * factor))
    with pytest.raises(InputError, match=f"part.ply: is {0.25 * factor:.3g} m across.*{units}"):
        read_mesh(tmp_path / "part.ply")
    np.testing.assert_allclose(
        read_mesh(tmp_path / "part.ply", units).extent, MESH.extent * (10 if units == "m" else 1), rtol=1e-5
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("part.step", b"ISO-10303-21;", "export it as"),
        ("empty.stl", b"", "empty"),
        ("short.ply", FILES["little.PLY"][:-20], "cut short"),
        ("short.stl", binary_stl()[:-70], "cut short"),
        ("short_text.stl", text_stl()[:-400], "cut short"),
        ("uncounted.stl", binary_stl()[:80] + bytes(4) + binary_stl()[84:], "more than the 0 triangles"),
        ("powershell.obj", obj_of_two_parts().decode().encode("utf-16"), "UTF-16"),
        ("cloned.stl", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("text.glb", b"hello", "damaged"),
        ("index.ply", text_ply(VERTICES, TRIANGLES + 3), "damaged"),
        ("huge.ply", ply_header("ascii", 8, 10**9).encode(), "limit of 10,000,000"),
        ("huge.pcd", b"VERSION 0.7\nWIDTH 900000\nHEIGHT 90000\n", "limit of 20,000,000"),
        ("four.ply", text_ply(VERTICES[:4], []), "only 4 points"),
    ],
)
def test_bad_files_are_named_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_mesh(tmp_path / name)


def test_a_pcd_file_keeps_its_grid_gaps_and_viewpoint(tmp_path):
    header = "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 3\nHEIGHT 2\n"
    body = "VIEWPOINT 10 -20 3e2 1 0 0 0\nPOINTS 6\nDATA ascii\n" + "1 2 3\n" * 5 + "nan nan nan\n"
    (tmp_path / "scan.PCD").write_text(header + body)
    cloud = read_cloud(tmp_path / "scan.PCD", "mm")
    np.testing.assert_allclose(cloud.points[1], [(0.001, 0.002, 0.003)] * 2 + [(np.nan,) * 3])
    np.testing.assert_allclose(cloud.viewpoint, (0.01, -0.02, 0.3))
    (tmp_path / "scan.PCD").write_text(header + body[:-18])
    with pytest.raises(InputError, match="cut short"):
        read_cloud(tmp_path / "scan.PCD")


PADDED = {"x": 8, "_": 4, "y": 8, "z": 8, "pad": 4}


def pcd(sizes, form, data):
    fields = f"VERSION 0.7\nFIELDS {' '.join(sizes)}\nSIZE {' '.join(map(str, sizes.values()))}\n"
    fields += f"TYPE{' F' * len(sizes)}\nCOUNT{' 1' * len(sizes)}\n"
    return f"{fields}WIDTH 8\nHEIGHT 1\nPOINTS 8\nDATA {form}\n".encode() + data


@pytest.mark.parametrize(
    "sizes",
    [{"x": 8, "y": 8, "z": 8}, {"intensity": 4, "x": 8, "y": 8, "z": 8}, {"x": 4, "y": 4, "z": 4, "timestamp": 8}],
)
def test_a_pcd_file_with_doubles(tmp_path, sizes):
    rows = np.zeros(8, [(name, f"<f{size}") for name, size in sizes.items()])
    rows["x"], rows["y"], rows["z"] = VERTICES.T
    for form, data in {"binary": rows.tobytes(), "ascii": lines("{} " * len(sizes), rows).encode()}.items():
        (tmp_path / "a.pcd").write_bytes(pcd(sizes, form, data))
        np.testing.assert_array_equal(read_cloud(tmp_path / "a.pcd").points, VERTICES)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "a.pcd",
            pcd(dict.fromkeys("xyz", 4), "ascii", lines("{} {} {}", VERTICES).replace(".", ",").encode()),
            "has commas",
        ),
        ("a.ply", text_ply().replace(b".", b",").replace(b"1,0\n", b"1.0\n", 1), "has commas"),
        ("a.pcd", pcd(PADDED, "binary", bytes(8 * 32)).replace(b"pad", b"_"), "doubles among padding"),
        ("a.off", text_off().replace(b".", b","), "has commas"),
        ("a.glb", glb_with_a_moved_node().replace(b'"indices": 1', b'"mode": 1   '), "holds lines or points"),
        ("a.ply", text_ply().replace(b"face 12", b"face 13") + b"4 0 0 1 1\n", "export it as triangles"),
    ],
)
def test_what_the_readers_would_get_wrong_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_mesh(tmp_path / name)

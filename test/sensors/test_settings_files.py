import pytest

from objrec_ros.errors import InputError
from objrec_ros.settings import Settings
from objrec_ros.settings.loading import declared, flatten, read_settings, updated

FILE = """# Größen in Metern
/**:
  ros__parameters:
    library: parts
    use_sim_time: true
    min_score: 0.6
/cell/depth_node:
  ros__parameters:
    method: [spin, sps]
    depth_scale: 1e-4
    gripper:
      opening: 0.1
    gripper.friction: 1
stereo_node:
  ros__parameters:
    min_score: 0.9
visualizer_node:
  ros__parameters:
    rate: 3.0
"""


def test_every_default_is_within_its_own_range_and_described():
    assert updated(Settings(), flatten(Settings())) == Settings()
    assert all(each.description for each in declared().values())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_nodes_file_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / "p.yaml").write_bytes(FILE.replace("\n", "\r\n").encode(encoding))
    settings = read_settings(tmp_path / "p.yaml")
    assert (settings.method, settings.min_score, settings.depth_scale) == (("spin", "sps"), 0.6, 1e-4)
    assert (settings.gripper.opening, settings.gripper.friction) == (0.1, 1.0)
    assert read_settings(tmp_path / "p.yaml", "stereo_node") == Settings(min_score=0.9)


@pytest.mark.parametrize(
    "text",
    [
        "min_score: 0.8",
        "wrist:\n  ros__parameters:\n    min_score: 0.8",
        "/**: {ros__parameters: {library: parts}}\nwrist_node: {ros__parameters: {min_score: 0.8}}",
        "camera: {ros__parameters: {fps: 30}}\nstereo_node: {ros__parameters: {min_score: 0.8}}",
        "/depth_node: {ros__parameters: {min_score: 0.8, start_type_description_service: true}}",  # `ros2 param dump`
    ],
)
def test_a_plain_file_or_a_renamed_node(tmp_path, text):
    (tmp_path / "p.yaml").write_text(text)
    assert read_settings(tmp_path / "p.yaml") == Settings(min_score=0.8)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"min_score: 1.5", "'min_score' is 1.5, but must be a number from 0 up to 1"),
        (b"min_score: 0,5", "'min_score' is '0,5'"),
        (b"min_score: .nan", "'min_score' is nan"),
        (b"min_score: true", "'min_score' is True"),
        (b"min_scor: 0.5", "did you mean 'min_score'"),
        (b"/**: {ros__parameters: {library: a}}\nb_node: {ros__parameters: {min_scor: 1}}", "did you mean"),
        (b"method: sift", "one of spin, sps"),
        (b"method: []", "one of spin, sps"),
        (b"gripper: {max_grasps: 2.5}", "a whole number"),
        (b"sps: {seed: 2147483648}", "from 0 up to 2147483647$"),
        (b"tracking: {enabled: 1}", "true or false"),
        (b"a:\n\tb: 1", "not YAML"),
        (FILE.encode("cp1252"), "UTF-8"),
        (b"a: {ros__parameters: {min_score: 1}}\nb: {ros__parameters: {min_score: 0}}", "none for depth_node"),
        (b"depth_node: {ros_parameters: {min_score: 1}}", "no parameter 'depth_node.ros_parameters.min_score'"),
    ],
)
def test_a_wrong_setting_is_named_with_what_is_allowed(tmp_path, content, cause):
    (tmp_path / "p.yaml").write_bytes(content)
    with pytest.raises(InputError, match=f"p.yaml: .*{cause}"):
        read_settings(tmp_path / "p.yaml")

import pytest

from tests.deploy.programs import DEPLOY, run

pytestmark = pytest.mark.slow


def test_hadolint_finds_nothing():
    run("hadolint", "--failure-threshold=style", DEPLOY / "Dockerfile")


def test_only_the_trainer_image_has_torch(images):
    has_torch = {name: any(image.prefix.glob("lib/*/site-packages/torch")) for name, image in images.items()}
    assert has_torch == {"dialog-nlu-server": False, "dialog-nlu-trainer": True}


def test_the_images_run_as_a_numbered_user_which_kubernetes_can_tell_is_not_root(images):
    assert {image.user for image in images.values()} == {"1000:1000"}


def test_the_server_image_will_not_serve_without_a_guard(images, tiny_model):
    image = images["dialog-nlu-server"]
    env = {"NLU_HOST": image.env["NLU_HOST"], "NLU_MODEL": str(tiny_model / "absent"), "NLU_TOKEN": ""}
    result = run(image.prefix / "bin" / "nlu-cli", *image.cmd, env=env, check=False)
    assert result.returncode == 2 and "--token" in result.stderr

"""Ctrl-C gives one line, whenever it comes."""

import subprocess
import sys

import pytest

LINE = "Interrupted. Finished work is kept."
# Sends the signal to the whole process group, as a terminal does, when a module is about to be imported.
AT_IMPORT = """
import os, signal, sys, time
from harness.cli import main

def press(event, arguments):
    if event == "import" and arguments[0] == {module!r}:
        os.killpg(0, signal.SIGINT)
        time.sleep(5)

sys.addaudithook(press)
main()
"""


def harness_run(toy, code):
    # Tests that a shell started in the background would pass on its deafness to the signal.
    as_in_a_terminal = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = [sys.executable, "-c", as_in_a_terminal + code, "run", "toy"]
    return subprocess.run(command, cwd=toy.workspace, capture_output=True, text=True, start_new_session=True)


@pytest.mark.parametrize("module", ["typer", "pydantic", "numpy._core._multiarray_umath"])
def test_during_the_imports(toy, module):
    done = harness_run(toy.create(), AT_IMPORT.format(module=module))
    assert (done.returncode, done.stderr.strip()) == (130, LINE)


@pytest.mark.parametrize("when", ["in_a_fit", "as_another_error", "in_a_finaliser"])
def test_inside_a_plugin(toy, when):
    toy.create(models=["own"]).plugin(f"""
        import os, signal, time
        from sklearn.linear_model import Ridge

        def press(*_):
            os.killpg(0, signal.SIGINT)
            time.sleep(5)

        def in_a_fit():
            return type("Own", (Ridge,), {{"fit": press}})()

        def as_another_error():
            try:
                press()
            except KeyboardInterrupt:
                raise ImportError("as an extension module would")

        def in_a_finaliser():
            type("Mortal", (), {{"__del__": press}})()

        @hookimpl
        def harness_models():
            return [Model("own", {when}())]
    """)
    toy.configure(cv={"holdout": 0.3})  # one fit, and so one signal
    done = harness_run(toy, "from harness.cli import main; main()")
    assert (done.returncode, done.stderr.strip()) == (130, LINE)
